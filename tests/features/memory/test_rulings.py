"""What the owner deleted stays deleted, and a correction outranks its lines."""

import pytest

from qunyou.testing.model import call
from tests.features.memory.history import GROUP, MODES, add, bury, digest, fact, found
from tests.harness import stored_text
from tests.trash import bring_back, in_trash

CHAT = "group:1"
EPISODE = {"episodes": [{"title": "住处", "text": "聊各自的住处", "lines": [1, 3]}]}
LONG = "其实住在余杭，" + "每天坐很久的地铁上班，" * 24 + "周末才回德清"


async def facts(bot):
    return [note.text for note in await bot.services.memory.notes(GROUP, "fact")]


async def learn(bot):
    """A fact, and an episode through which recalling the last line has the first read again."""
    lines = add(bot, "阿青: 我住杭州边上", "老周: 挺远", "小满: 发错了")
    await digest(bot, fact("阿青", "住址", "住在杭州", 1, 2) | EPISODE)
    return lines, (await bot.services.memory.notes(GROUP, "fact"))[0]


async def told(bot, function="query_memory", **arguments):
    bot.model.queue(call(function, **arguments))
    await bot.ask("查一下")
    return bot.model.requests[-1].results[-1]


def unmarked(text, said="阿青: 我住杭州边上"):
    return text.count(said) - text.count(f"）{said}")


@pytest.mark.parametrize("recalled", [1, 2])
async def test_a_deleted_fact_is_not_found_again_in_its_line(bot, web, recalled):
    lines, note = await learn(bot)
    await web.post("/webui/memory/delete", chat=CHAT, id=note.id)
    await bot.runtime.store.lines.forget([lines[recalled].id], "recall")
    await digest(bot, fact("阿青", "居所", "定居于浙江省会", 1))
    assert "我住杭州边上" in bot.model.requests[-1].text
    assert await facts(bot) == []


async def test_a_deleted_fact_is_not_learned_from_new_lines_but_a_change_is(bot, web):
    _, note = await learn(bot)
    await web.post("/webui/memory/delete", chat=CHAT, id=note.id)
    await bot.restart()
    for topic, text in [("住址", "阿青目前家住杭州"), ("城市", "家住杭州"), ("", "住在杭州。")]:
        add(bot, "阿青: 说了我在杭州")
        await digest(bot, fact("阿青", topic, text, 1))
        assert "不要再记：\n阿青: 住在杭州" in bot.model.requests[-1].text
    assert await facts(bot) == []
    assert unmarked(await told(bot, query="杭州"), "阿青: 说了我在杭州") == 0
    bot.model.queue(call("call", function="remember", args={"content": "我住在杭州"}))
    await bot.ask("记住", user=21)
    assert "不能再记" in bot.model.requests[-1].results[-1]

    for topic, text in [("住址", "住在苏州"), ("住址", "不住杭州"), ("学校", "在杭州读的大学")]:
        add(bot, "阿青: 更新一下")
        await bot.runtime.store.database.flush()
        waiting = (await bot.services.memory.census(GROUP)).waiting
        await digest(bot, fact("阿青", topic, text, waiting))
        assert text in await facts(bot)


async def test_the_line_of_a_deleted_fact_reaches_the_model_only_marked(bot, web):
    _, note = await learn(bot)
    await web.post("/webui/memory/delete", chat=CHAT, id=note.id)
    await bot.ask("你好")
    assert "不要采信）阿青: 我住杭州边上" in bot.model.requests[-1].text
    answers = [await told(bot, query="杭州边上", mode=mode) for mode in MODES]
    answers += [await told(bot, query="挺远"), await told(bot, "query_jargon", words=["边上"])]
    await bury(bot)
    await bot.ask("还记得谁住杭州边上吗")
    for answer in [*answers, bot.model.requests[-1].text]:
        assert "不要采信）阿青: 我住杭州边上" in answer
        assert unmarked(answer) == 0
        assert "住在杭州" not in answer

    await bring_back(web, "住在杭州")
    assert await facts(bot) == ["住在杭州"]
    assert "主人" not in await told(bot, query="杭州")


async def test_a_deleted_episode_and_a_deleted_term_stay_deleted(bot, web):
    memory, slang = bot.services.memory, {"jargon": [{"word": "上山", "meaning": "去图书馆"}]}
    lines = add(bot, "阿青: 上山", "老周: 上山吧", "小满: 也上山", "阿青: 我住杭州")
    await digest(bot, EPISODE | slang | fact("阿青", "住址", "住在杭州", 4, 1, 2, 3))
    (episode,) = await memory.notes(GROUP, "episode")
    await web.post("/webui/memory/delete", chat=CHAT, id=episode.id)
    assert "总结有误）阿青: 上山" in await told(bot, query="上山")
    await bot.runtime.store.lines.forget([lines[3].id], "recall")
    await digest(bot, {"episodes": [{"title": "另一个标题", "text": "别的说法", "lines": [1, 3]}]})
    assert await memory.notes(GROUP, "episode") == []

    add(bot, "阿青: 下海", "老周: 下海吧", "小满: 也下海")
    slang["jargon"][0]["word"] = "下海"
    await digest(bot, slang)
    for action in ("approve", "delete"):
        await web.post(f"/webui/jargon/{action}", chat=CHAT, word="下海")
    add(bot, "阿青: 又下海")
    await digest(bot, slang)
    answer = await told(bot, "query_jargon", words=["下海"])
    assert ("图书馆" in answer, "词义有误）老周: 下海吧" in answer) == (False, True)
    await bring_back(web, "下海")
    assert await told(bot, "query_jargon", words=["下海"]) == "下海：去图书馆"


async def test_a_correction_is_whole_comes_first_and_is_never_replaced(bot, web):
    _, note = await learn(bot)
    await web.post("/webui/memory/correct", chat=CHAT, id=note.id, text=LONG)
    assert (await found(bot, "杭州边上"))[:2] == [LONG, "我住杭州边上"]
    assert await found(bot, "杭州边上", limit=1) == [LONG]
    for number in range(6):
        add(bot, "阿青: 近况")
        await digest(bot, fact("阿青", "住址" if number else "", f"新消息{number}", 1))
    answer = await told(bot, query="杭州边上")
    assert answer.index(LONG) < answer.index("以更正为准）阿青: 我住杭州边上")
    await bury(bot)
    await bot.ask("你好", user=21)
    assert f"（主人更正，以此为准） 关于阿青：{LONG}" in bot.model.requests[-1].text

    await bring_back(web, "住在杭州")
    assert await in_trash(web) == [LONG]
    await bring_back(web, LONG)
    assert (await found(bot, "杭州边上"))[0] == LONG


@pytest.mark.parametrize("how", ["deleted", "recalled", "read again"])
async def test_a_replaced_fact_does_not_come_back(bot, web, how):
    lines, _ = await learn(bot)
    (moved,) = add(bot, "阿青: 搬到成都了")
    await digest(bot, fact("阿青", "住址", "住在成都", 1))
    if how == "deleted":
        newer = (await bot.services.memory.notes(GROUP, "fact"))[0]
        await web.post("/webui/memory/delete", chat=CHAT, id=newer.id)
    else:
        await bot.runtime.store.lines.forget([moved.id], "recall")
    for line in lines[:0:-1] if how == "read again" else ():
        await bot.runtime.store.lines.forget([line.id], "recall")
        await digest(bot, fact("阿青", "居所", "住在杭州", 1))
    assert "住在杭州" not in await found(bot, "住在杭州")
    await bot.ask("你好", user=21)
    assert "住在杭州" not in bot.model.requests[-1].text


@pytest.mark.parametrize("command", ["recall", "/agent.forget", "/agent.optout"])
@pytest.mark.parametrize("ruling", ["delete", "correct"])
async def test_what_a_member_has_forgotten_leaves_no_copy_and_no_ruling(bot, web, command, ruling):
    lines, note = await learn(bot)
    await web.post(f"/webui/memory/{ruling}", chat=CHAT, id=note.id, text="住在余杭")
    (episode,) = await bot.services.memory.notes(GROUP, "episode")
    await web.post("/webui/memory/correct", chat=CHAT, id=episode.id, text="都在余杭")
    assert len(await in_trash(web)) == 2
    if command == "recall":
        await bot.runtime.store.lines.forget([lines[0].id], "recall")
    else:
        await bot.qq.group(1, 21, command)
    await bot.idle()
    assert await in_trash(web) == []
    assert "杭州" not in stored_text(bot.data)
    assert ("余杭" in stored_text(bot.data)) == (command == "recall")
