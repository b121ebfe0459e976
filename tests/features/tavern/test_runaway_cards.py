"""A card's macros are bounded together: their work, the prompt, and what they store."""

import json

import pytest

from tests.harness import OWNER, group, until
from tests.talk import APOLOGY

DOUBLED = "{{setvar::a::灯塔灯塔}}" + "{{setvar::a::{{getvar::a}}{{getvar::a}}}}" * 14


def copies(count, name="v"):
    return "".join(f"{{{{setvar::{name}{n}::{{{{getvar::a}}}}}}}}" for n in range(count))


async def play(bot, **fields):
    card = {"spec": "chara_card_v2", "data": {"name": "守塔人", **fields}}
    report = await bot.upload("守塔人.json", json.dumps(card).encode())
    bot.set(group(1), card="守塔人")
    return str(report)


def stored(bot):
    return bot.runtime.store.values(group(1), "variables").peek()


async def told_to_owner(bot):
    return await until(lambda: "\n".join(s.text for s in bot.qq.sent if s.user_id == OWNER))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"description": DOUBLED + copies(500)}, "工作量"),
        ({"description": DOUBLED + "{{getvar::a}}" * 5}, "多出了"),
        (
            {"description": DOUBLED}
            | dict.fromkeys(("personality", "scenario"), "{{getvar::a}}" * 2),
            "多出了",
        ),
        ({"description": "塔" * 600_000}, "提示词超过了"),
    ],
)
async def test_a_runaway_card_is_named_and_costs_nothing(bot, fields, cause):
    await play(bot, **fields)
    assert await bot.ask("在吗") == [APOLOGY]
    assert (bot.model.asked("think"), stored(bot)) == ([], {})
    told = await told_to_owner(bot)
    assert "角色卡“守塔人”" in told and cause in told
    assert await bot.ask("在吗", group=2) not in ([], [APOLOGY])


async def test_the_import_warns_of_it(bot):
    assert "工作量超过" in await play(bot, description=DOUBLED + copies(500))


async def test_variables_stop_growing_across_turns_and_small_ones_are_still_kept(bot):
    each_turn = "{{incvar::轮}}" + DOUBLED + "{{setvar::存{{getvar::轮}}::{{getvar::a}}}}"
    await play(bot, description=each_turn)
    for number in range(3):
        assert await bot.ask(f"第 {number} 问") not in ([], [APOLOGY])
    assert stored(bot)["轮"] == 3
    assert len(json.dumps(stored(bot), ensure_ascii=False)) <= 100_000
    assert "角色卡“守塔人”" in await told_to_owner(bot)


async def test_a_books_entries_share_one_limit_and_the_rest_of_the_book_is_used(bot):
    texts = [DOUBLED + copies(10, f"v{n}_") for n in range(40)] + ["塔顶有灯"]
    rows = [{"content": text, "constant": True, "order": n} for n, text in enumerate(texts)]
    await bot.upload("书.json", json.dumps({"entries": rows}).encode(), use=True)
    bot.set(lore_budget_percent=100)
    assert await bot.ask("在吗") not in ([], [APOLOGY])
    assert "塔顶有灯" in bot.model.asked("think")[-1].text
    assert len(json.dumps(stored(bot), ensure_ascii=False)) <= 100_000
    assert sum("工作量" in alert.text for alert in bot.runtime.alerts.active.values()) == 1
