import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import Chat, Line
from qunyou.features.memory.batch import Batch
from qunyou.features.memory.query import People
from qunyou.llm.types import ModelError
from qunyou.testing.model import call, fail
from tests.features.memory.history import GROUP, add, bury, digest, fact, found
from tests.harness import group, stored_text


async def tick(bot):
    await bot.runtime.store.database.flush()
    await bot.services.memory.digester.tick()
    return bot.model.asked("memory")


def chatter(count, mark="闲聊"):
    return [f"老周: {mark}{n}号" for n in range(count)]


async def test_batches_are_due_by_size_or_quiet_and_paid_for_once(bot):
    add(bot, *chatter(79))
    add(bot, *chatter(9), chat=group(2), ago=1900)
    assert await tick(bot) == []
    add(bot, "阿青: 第八十句")
    add(bot, "阿青: 第十句", chat=group(2), ago=1850)
    assert len(await tick(bot)) == 2
    await bot.restart()
    add(bot, *chatter(80, "新话"))
    assert "闲聊" not in (await tick(bot))[2].text
    assert len(await tick(bot)) == 3


async def test_stories_and_simulated_chats_are_never_digested(bot):
    bot.set(GROUP, roleplay=True)
    add(bot, *chatter(80))
    add(bot, *chatter(80), chat=Chat("private", "1", "terminal"))
    assert await tick(bot) == []
    bot.set(GROUP, roleplay=False)
    assert await tick(bot) == []


async def test_a_newer_fact_supersedes_but_hearsay_does_not(bot):
    add(bot, "阿青: 我住杭州")
    await digest(bot, fact("阿青", "住址", "住在杭州", 1))
    add(bot, "阿青: 搬到成都了")
    await digest(bot, fact("阿青", "住址", "住在成都", 1))
    assert "阿青: 住址" in bot.model.requests[-1].text
    add(bot, "老周: 阿青其实住火星", "阿青: 哈哈")
    await digest(bot, fact("阿青", "住址", "住在火星", 1, 2))

    known = [text for text in await found(bot, "住址", person="阿青") if "住在" in text]
    assert sorted(known) == ["住在成都", "住在火星"]
    await bury(bot)
    await bot.ask("你好", user=21)
    assert "住在成都；住在火星（老周说的，本人没有证实）" in bot.model.requests[-1].text
    assert "杭州" not in bot.model.requests[-1].text


async def test_forwards_the_bot_and_made_up_lines_are_no_evidence(bot):
    forward = {"type": "forward", "data": {"id": "1"}}
    await bot.qq.group(1, 21, forward, " 我是医生", name="阿青")
    await bot.idle()
    add(bot, "阿青: 我是律师", bot=True)
    add(bot, "阿青: 我是老师")
    claims = [("阿青", "医生", 1), ("阿青", "律师", 2), ("阿青", "厨师", 9), ("路人", "司机", 3)]
    facts = [{"who": who, "text": text, "lines": [n]} for who, text, n in claims]
    await digest(bot, {"facts": [*facts, {"who": "阿青", "text": "老师", "lines": [3]}]})
    assert [note.text for note in await bot.services.memory.notes(GROUP, "fact")] == ["老师"]


async def test_a_failure_loses_no_line_and_nonsense_is_not_paid_for_again(bot):
    add(bot, "阿青: 我住杭州")
    with pytest.raises(ModelError):
        await digest(bot, fail(400))
    assert (await bot.services.memory.census(GROUP)).waiting == 1
    await digest(bot, "这不是 JSON")
    assert (await bot.services.memory.census(GROUP)).waiting == 0


async def test_after_a_refusal_the_next_digest_succeeds(bot):
    bot.model.always(fail(400, "Content Exists Risk"), role="memory", when="犯忌")
    add(bot, "阿青: 我住杭州", *chatter(5), "小满: 犯忌的话", *chatter(5), ago=1900)
    await tick(bot)
    await digest(bot, fact("阿青", "住址", "住在杭州", 1))
    assert (await found(bot, "住址"))[0] == "住在杭州"
    assert await found(bot, "犯忌") == []
    assert [line.text for line in await bot.lines(GROUP) if line.hidden] == ["犯忌的话"]


async def test_a_line_forgotten_while_the_model_reads_it_leaves_nothing(bot):
    lines, release = add(bot, "阿青: 密语是斑马", "老周: 好的"), asyncio.Event()

    async def slowly(_):
        await release.wait()
        return fact("老周", "密语", "知道密语是斑马", 2)

    digesting = asyncio.create_task(digest(bot, slowly))
    await bot.model.wait(1, "memory")
    await bot.runtime.store.lines.forget([lines[0].id], "recall")
    release.set()
    await digesting
    assert "斑马" not in stored_text(bot.data)
    assert (await bot.services.memory.census(GROUP)).waiting == 1


async def test_lines_that_expire_one_by_one_are_not_digested_again(bot):
    add(bot, "阿青: 开场", ago=86400 + 60)
    add(bot, *chatter(20), ago=86400 - 600)
    await digest(bot, {"episodes": [{"title": "闲聊", "text": "聊了一阵", "lines": [1, 21]}]})
    bot.set(memory_retention_days=1)
    await bot.services.memory.forget.tick()
    assert await bot.services.memory.notes(GROUP, "episode") == []
    assert len(await tick(bot)) == 1


async def test_the_owners_correction_outlasts_a_second_digest(bot):
    lines = add(bot, "阿青: 我住杭州边上", "老周: 发错了")
    answer = fact("阿青", "住址", "住在杭州", 1)
    await digest(bot, answer | {"episodes": [{"text": "聊住处", "lines": [1, 2]}]})
    (note,) = await bot.services.memory.notes(GROUP, "fact")
    await bot.services.memory.correct(GROUP, note.id, "住在德清")
    await bot.runtime.store.lines.forget([lines[1].id], "recall")
    await digest(bot, answer)
    assert len(bot.model.asked("memory")) == 2
    assert await found(bot, "住址") == ["住在德清"]


async def test_remember(bot):
    for content in ("对花生过敏", "对虾过敏"):
        bot.model.queue(
            call("call", function="remember", args={"content": content, "topic": "过敏"})
        )
        await bot.ask("记一下")
    assert await found(bot, "过敏") == ["对虾过敏"]


VALUES = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["阿青", "", "1", "你好"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["who", "text", "lines", "word", "meaning"]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES)
def test_whatever_the_model_answers_cites_only_real_lines(value):
    batch = Batch([Line(7, GROUP, 1, "21", "阿青", "你好")], People([("21", "阿青")]))
    answer = dict.fromkeys(("facts", "episodes", "jargon"), value)
    for finding in (*batch.notes(answer, lambda: 1), *batch.slang(answer)):
        assert set(finding.lines) == {7}
