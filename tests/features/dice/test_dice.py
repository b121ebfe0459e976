import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.dice import roll
from qunyou.features.dice.tabletop import check, level, throw
from qunyou.testing import call
from tests.features.plugins.support import say
from tests.harness import group, private
from tests.talk import rare, results


def test_notation_is_read_as_people_type_it():
    assert roll("２Ｄ１ ＋ 3 - d1") == "2d1+3-d1：[1, 1]+3-[1] = 4"


def test_every_face_comes_up_and_no_other():
    faces = {face for _ in range(5) for face in re.search(r"\[(.*)]", roll("100d6"))[1].split(", ")}
    assert faces == set("123456")


@pytest.mark.parametrize("notation", ["", "6", "d", "0d6", "d0", "60d6+60d6", "d99999", "2d6/2"])
def test_bad_notation_is_refused(notation):
    with pytest.raises(UserError, match="骰子"):
        roll(notation)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("0129d+- ²*()kl", max_size=10))
def test_any_text_gives_a_true_sum_or_a_message(notation):
    try:
        shown, total = roll(notation).split("：")[1].split(" = ")
    except UserError:
        return
    arithmetic = re.sub(r"\[(.*?)( 舍 .*?)?]", r"sum([\1])", re.sub(r"\b0+(?=\d)", "", shown))
    assert eval(arithmetic) == int(total)


def test_the_highest_or_the_lowest_are_kept():
    for notation, order in (("4d6kh3", -1), ("4d6k3", -1), ("4d6kl3", 1)) * 20:
        *faces, total = map(int, re.findall(r"\d+", roll(notation).partition("：")[2]))
        assert (len(faces), total) == (4, sum(sorted(faces)[::order][:3]))


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [
        ("", r"甲 掷 1d100：\[\d+] = \d+"),
        ("3d1+2 力量", r"甲 掷 力量 3d1\+2：\[1, 1, 1]\+2 = 5"),
        ("（２Ｄ１ + 6）×5体型", r"甲 掷 体型 \(2d1\+6\)\*5：.* = 40"),
        ("d 侦查", r"甲 掷 侦查 d100：.*"),
        ("damage", r"甲 掷 damage 1d100：.*"),
        ("2#d1", r"甲 掷\nd1：\[1] = 1\nd1：\[1] = 1"),
    ],
)
def test_what_follows_r(typed, pattern):
    assert re.fullmatch(pattern, throw("甲", typed))


@pytest.mark.parametrize(
    "typed", ["3d6/2", "3d6+", "4d6dl1", "4d6kh5", "(d6", "99#d6", "60", "d6!"]
)
def test_what_is_not_understood_is_never_taken_for_the_reason(typed):
    with pytest.raises(UserError, match="骰子"):
        throw("甲", typed)


@pytest.mark.parametrize(
    ("skill", "divisor", "counts"),
    [
        (60, 1, (1, 11, 18, 30, 39, 1)),
        (50, 1, (1, 9, 15, 25, 49, 1)),
        (49, 1, (1, 8, 15, 25, 46, 5)),
        (120, 1, (1, 23, 36, 39, 0, 1)),
        (60, 2, (1, 11, 18, 0, 65, 5)),
    ],
)
def test_levels_of_success_are_the_rulebooks(skill, divisor, counts):
    names = ("大成功", "极难成功", "困难成功", "成功", "失败", "大失败")
    expected = Counter(dict(zip(names, counts, strict=True))).elements()
    assert [level(rolled, skill, divisor) for rolled in range(1, 101)] == list(expected)


def test_what_follows_ra():
    for typed in ("侦查 60", "侦查６０", "60 侦查"):
        rolled, said = re.fullmatch(
            r"甲 的侦查检定：D100=(\d+)/60 (.+)", check("甲", typed)
        ).groups()
        assert said == level(int(rolled), 60)
    for typed in ("侦查", "侦查 60+10", "侦查 -5", "侦查 6000"):
        with pytest.raises(UserError, match="技能值"):
            check("甲", typed)


async def test_dot_commands_wait_for_the_chats_switch_and_call_no_model(bot):
    assert await say(bot, ".r") == []
    assert await say(bot, "/r 2d1", name="甲") == ["甲 掷 2d1：[1, 1] = 2"]
    bot.set(group(1), dice_dot_commands=True)
    for typed in (".r", "。r3d6", ".Rd20", ".ra 侦查 60", ".ra侦查60", ".rc 60"):
        assert (await say(bot, typed))[0].startswith("甲 "), typed
    assert await say(bot, ".random") == await say(bot, ".r", group=2) == []

    assert await say(bot, ".rh 7d1 心理学") == ["甲 掷了一次暗骰"]
    assert (bot.qq.sent[-2].user_id, bot.qq.sent[-2].text[-3:]) == (20001, "= 7")
    assert not any("7d1" in line.text and line.bot for line in await bot.lines(group(1)))
    bot.qq.fail("send_private_msg")
    assert await say(bot, ".rh") == ["没能私聊你，这次暗骰不算。请先加我好友"]
    bot.set(private(20001), enabled=False)
    assert await say(bot, ".rh") == ["我不能私聊你，这次暗骰不算"]
    assert not bot.model.requests


def repeat_result(asked):
    return call("send_message", content=asked.results[-1])


async def test_dice_and_lots(bot):
    bot.model.queue(rare("roll_dice", dice="3d1+2"), repeat_result)
    assert await bot.ask("掷骰子") == ["3d1+2：[1, 1, 1]+2 = 5"]
    both, fortune, too_many = await results(
        bot,
        rare("draw_lots", options=["甲", "乙", "甲"], count=2)
        + rare("draw_lots")
        + rare("draw_lots", options=["甲"], count=2),
    )
    assert both in ("抽中：甲、乙", "抽中：乙、甲")
    assert fortune.endswith(("吉", "凶"))
    assert "候选数（1）" in too_many
