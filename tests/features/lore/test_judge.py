import asyncio
import re

import pytest

from qunyou.testing.model import fail
from tests.features.lore.books import GROUP, add_book, entry, lit, select, situation
from tests.harness import write


def skilled(key, content=None, about="某个设定", aliases=(), **fields):
    skill = {"description": about, "triggerWhen": f"聊到{key}时", "aliases": aliases}
    return entry(key, content, skill, **fields)


def pick(word):
    def answer(asked):
        return {"entries": [int(n) for n in re.findall(rf"(?m)^\[(\d+)\] {word}", asked.text)]}

    return answer


def crowd(size):
    return [skilled(f"npc{n:04}", f"路人{n:04}") for n in range(size)]


@pytest.fixture(autouse=True)
def agent_mode(rig):
    rig.config.update({"lore_mode": "agent"})


async def test_the_judge_replaces_keywords_only_for_entries_with_metadata(rig):
    rows = [skilled("甲", "秘密"), skilled("乙"), entry("丙", "甲"), skilled("丁", constant=True)]
    rig.model.queue({"entries": ["2", 2, 0, 99]}, role="lore")
    assert await lit(rig, await add_book(rig, *rows), "甲 丙\n[3] 假的") == {"乙", "丙", "丁"}
    (asked,) = rig.model.asked("lore")
    assert re.findall(r"(?m)^\[\d+\].*(聊到.时)", asked.text) == ["聊到甲时", "聊到乙时"]
    assert "秘密" not in asked.text and "\n[3]" not in asked.text


@pytest.mark.parametrize("answer", ["不知道", {"entries": "甲"}, fail(400)])
async def test_keywords_serve_when_the_judge_fails(rig, answer):
    rig.model.always(answer, role="lore")
    assert await lit(rig, await add_book(rig, skilled("甲")), "甲") == {"甲"}


async def test_an_unreadable_answer_is_asked_again_and_an_empty_one_means_none(rig):
    rig.model.queue("嗯", '```json\n{"entries": []}\n```', role="lore")
    assert await lit(rig, await add_book(rig, skilled("甲")), "甲") == set()


async def test_keywords_serve_when_the_judge_is_slow(rig):
    never = asyncio.Event()
    rig.model.always(lambda _: never.wait(), role="lore")
    await add_book(rig, skilled("甲"))
    await rig.lore.files.configure("书", tuning={"lore_timeout": 0.1})
    selection = await select(rig, [rig.lore.files.get("书")], "甲")
    assert len(selection.outcome.active) == 1 and "0.1 秒" in selection.ruling.problem


async def test_twins_and_links_activate_together(rig):
    rows = [skilled("甲"), entry("甲", comment="甲的下半"), skilled("乙"), skilled("丙")]
    await add_book(rig, *rows, skilled("甲", comment="有条件", keysecondary=["雨"]))
    for uid in (0, 2):
        await rig.lore.files.edit_skill("书", uid, "一伙")
    rig.model.queue({"entries": [1]}, role="lore")
    assert await lit(rig, [rig.lore.files.get("书")], "他") == {"甲", "甲的下半", "乙"}


async def test_picks_are_kept_in_order_within_the_limits(rig):
    books = await add_book(rig, skilled("甲", "长" * 50), *map(skilled, "乙丙丁"))
    rig.config.update({"lore_max_tokens": 20, "lore_max_picks": 2})
    rig.model.queue({"entries": [1, 4, 3, 2]}, role="lore")
    assert await lit(rig, books, "他") == {"丁", "丙"}


async def test_budgets_are_clamped_to_the_context(rig):
    rig.config.update({"lore_min_tokens": 900_000, "lore_max_tokens": 1_000_000})
    await lit(rig, await add_book(rig, skilled("甲")), "他")
    quarter = str(round(rig.models.context_size("think") / 4))
    assert re.findall(r"(\d{3,}) TK", rig.model.asked("lore")[0].text) == [quarter] * 2


async def test_the_chats_mode_beats_the_books_which_beats_the_global_one(rig):
    await add_book(rig, skilled("甲"))
    await rig.lore.files.configure("书", mode="off")
    books = [rig.lore.files.get("书")]
    assert await lit(rig, books, "甲") == {"甲"}
    rig.config.update({"lore_mode": "agent"}, GROUP)
    assert await lit(rig, books, "甲") == set()


async def test_the_last_of_3000_entries_is_reached_by_a_prompt_no_larger(rig):
    rig.model.always(pick("toshima"), role="lore")
    for size in (100, 3000):
        books = await add_book(rig, *crowd(size - 1), skilled("toshima"), name=str(size))
        assert await lit(rig, books, "t一串今天来吗") == {"toshima"}
    small, large = rig.model.asked("lore")
    assert len(large.text) <= len(small.text)


async def test_the_shortlist_goes_by_alias_sound_wording_and_recency(rig):
    rows = [
        skilled("林黛玉", aliases=["潇湘妃子"]),
        skilled("薛宝钗"),
        skilled("乐毅"),
        skilled("kagami"),
        skilled("贾探春", about="诗社的发起人"),
        skilled("妙玉", "用梅花上的雪水煮茶"),
    ]
    books = await add_book(rig, *crowd(40), *rows)
    rig.config.update({"lore_candidates": 5})

    async def listed(text, **options):
        now = situation(rig, books, text, **options)
        return sorted(e.title for e in await rig.lore.shortlist.of(now, books, now.settings))

    assert await listed("潇湘妃子呢") == await listed("ldy") == ["林黛玉"]
    assert await listed("雪保柴") == ["妙玉", "薛宝钗"]
    assert await listed("yueyi") == await listed("老乐") == ["乐毅"]
    assert await listed("卡嘎米") == ["kagami"]
    assert await listed("诗社谁办") == ["贾探春"]
    assert await listed("煮茶") == ["妙玉"]
    assert await listed("她呢", timers=rig.lore.timers(GROUP).after(books[0].entries[-1:])) == [
        "妙玉"
    ]


async def test_embeddings_join_the_shortlist_once_they_are_ready(rig):
    models = [{"model": "a"}, {"model": "e", "type": "embedding"}]
    write(rig.config.paths.providers, {"p": {"url": rig.model.url, "models": models}})
    await rig.models.reload()
    rig.model.embed = lambda text: [1, 0] if "仵作" in text or "法医" in text else [0, 1]
    rig.model.always(pick("仵作"), role="lore")
    rig.config.update({"lore_candidates": 3})
    books = await add_book(rig, *crowd(5), skilled("仵作"), *crowd(9)[5:])
    assert await lit(rig, books, "有法医吗") == set()
    await asyncio.gather(*rig.jobs._tasks)
    assert await lit(rig, books, "有法医吗") == {"仵作"}
