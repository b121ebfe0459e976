import pytest

from tests.features.lore.books import GROUP, add_book, entry, lit, select
from tests.harness import private


@pytest.mark.parametrize(
    ("key", "fields", "text", "fires"),
    [
        ("机票", {}, "帮我订一张机票吧", True),
        ("机票", {}, "2机票", False),
        ("AI", {}, "Maine", False),
        ("AI", {}, "Maine的ai很强", True),
        ("AI", {"matchWholeWords": False}, "Maine", True),
        ("AI", {"caseSensitive": True}, "ai", False),
        ("雾", {}, "起雾", True),
        ("悬崖村，外侧悬崖", {}, "去悬崖村", True),
        (" ", {}, "a b", False),
        ("", {}, "a", False),
        ("雾", {"probability": 0}, "雾", False),
        ("雾", {"probability": 0, "useProbability": False}, "雾", True),
        ("雾", {"disable": True, "constant": True}, "雾", False),
        ("雾", {"scanDepth": 0}, "雾", False),
        ("雾", {"triggers": ["swipe"]}, "雾", False),
        ("雾", {"characterFilter": {"names": ["别人"]}}, "雾", False),
        ("雾", {"characterFilter": {"names": ["别人"], "isExclude": True}}, "雾", True),
        ("雾", {"content": "@@dont_activate\n文"}, "雾", False),
        ("雾", {"content": "@@unknown\n@@@activate\n文"}, "晴", True),
        ("灯塔", {"matchCharacterDescription": True}, "晴", True),
        ("{{char}}", {}, "群友在吗", True),
        ("小明", {}, "@小明 你好", False),
        ("黛玉", {}, "你问@林黛玉 吧", False),
        ("黛玉", {}, "你问@林黛玉", False),
    ],
)
async def test_one_key(rig, key, fields, text, fires):
    assert bool(await lit(rig, await add_book(rig, entry(key, **fields)), text)) == fires


async def test_secondary_logic(rig):
    keys = {"keysecondary": ["风", "雨"]}
    rows = [entry("港", comment=str(n), selectiveLogic=n, **keys) for n in range(4)]
    books = await add_book(rig, *rows)
    assert await lit(rig, books, "港") == {"1", "2"}
    assert await lit(rig, books, "港风") == {"0", "1"}
    assert await lit(rig, books, "港风雨") == {"0", "3"}


async def test_patterns_are_javascripts_and_a_slow_one_is_stopped(rig):
    keys = [r"/(?<n>TEST)\d+/i", r"/\p{Script=Han}{3}/u", "/(/", "/(a+)+$/"]
    books = await add_book(rig, *map(entry, keys))
    assert await lit(rig, books, "test12 /(/") == {keys[0], keys[2]}
    outcome = (await select(rig, books, "a" * 60 + "三个字")).outcome
    assert [e.title for e in outcome.active] == [keys[1]]
    assert [(e.title, "已被停止" in why) for e, why in outcome.problems.items()] == [
        (keys[3], True)
    ]


async def test_a_group_scans_only_what_followed_the_bots_last_line(rig):
    books = await add_book(rig, *map(entry, "甲乙丙丁"), entry("甲", comment="深", scanDepth=3))
    talk = ("甲", "bot:乙", "丙", "闲聊", "闲聊", "丁")
    assert await lit(rig, books, *talk) == {"丙", "丁", "深"}
    assert await lit(rig, books, *talk, chat=private(7)) == {"乙", "丙", "丁", "深"}


async def test_recursion(rig):
    books = await add_book(
        rig,
        entry("甲", "乙 拒 迟"),
        entry("乙", "丙", preventRecursion=True),
        entry("丙"),
        entry("拒", excludeRecursion=True),
        entry("迟", delayUntilRecursion=True),
        entry("迟", comment="更迟", delayUntilRecursion=2),
    )
    assert await lit(rig, books, "甲") == {"甲", "乙", "迟", "更迟"}
    rig.config.update({"lore_scan_passes": 1})
    assert await lit(rig, books, "甲 迟") == {"甲"}


async def test_an_entry_refused_by_the_budget_triggers_nothing(rig):
    rig.config.update({"lore_budget_tokens": 50})
    books = await add_book(
        rig,
        entry("港", comment="先", order=3),
        entry("港", "乙" * 60, comment="大", order=2),
        entry("港", comment="小", order=1),
        entry("港", "长" * 99, comment="特", order=0, ignoreBudget=True),
        entry("乙", ignoreBudget=True),
    )
    assert await lit(rig, books, "港") == {"先", "特"}


async def test_groups(rig):
    books = await add_book(
        rig,
        entry("重", comment="轻", group="w", groupWeight=0),
        entry("重", group="w"),
        entry("序", comment="高", group="o", groupOverride=True, order=9),
        entry("序", comment="低", group="o", groupOverride=True, order=1),
        entry(["分", "多"], comment="多", group="s", useGroupScoring=True, groupWeight=0),
        entry("分", group="s", useGroupScoring=True),
        entry("先", "后", group="r"),
        entry("后", group="r"),
    )
    assert await lit(rig, books, "重 序 分 多 先") == {"重", "高", "多", "先"}


async def test_probability_is_rolled_each_turn(rig):
    books = await add_book(rig, entry("港", probability=50))
    assert {bool(await lit(rig, books, "港")) for _ in range(60)} == {True, False}


@pytest.mark.parametrize(
    ("fields", "said", "expected"),
    [
        ({"sticky": 3}, "港港..港.", "+++-++"),
        ({"cooldown": 3}, "港港港港港.", "+--+--"),
        ({"sticky": 2, "cooldown": 2}, "港港港港港港", "++--++"),
        ({"delay": 2}, "港港港.港.", "--+-+-"),
    ],
)
async def test_timers_count_the_bots_turns(rig, fields, said, expected):
    books, timers, seen = await add_book(rig, entry("港", **fields)), rig.lore.timers(GROUP), ""
    for text in said:
        active = (await select(rig, books, "闲聊", "闲聊", text, timers=timers)).outcome.active
        seen, timers = seen + "-+"[bool(active)], timers.after(active)
    assert seen == expected


async def test_placement(rig):
    books = await add_book(
        rig,
        entry("港", "{{char}}", order=9, constant=True),
        entry("港", "深", order=1, position=4, depth=2, role=2),
        entry("港", "{{random::雨::雨}}", order=5, constant=True, position=3),
    )
    placed = (await select(rig, books, "港")).insertions
    assert [(i.text, i.position, i.constant) for i in placed] == [
        ("深", "depth", False),
        ("雨", "after_note", False),
        ("群友", "before_char", True),
    ]
    assert (placed[0].depth, placed[0].role) == (2, "assistant")


async def test_minimum_activations_look_further_back(rig):
    rows = [entry("甲"), entry("乙", excludeRecursion=True), entry("丙", "甲乙"), entry("丁")]
    books, talk = await add_book(rig, *rows), ("丁", "bot:乙", "丙")
    assert await lit(rig, books, *talk) == {"丙", "甲"}
    rig.config.update({"lore_min_activations": 3})
    assert await lit(rig, books, *talk) == {"丙", "甲", "乙"}
