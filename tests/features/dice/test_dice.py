import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.dice import roll
from qunyou.testing import call
from tests.talk import rare, results


def test_notation_is_read_as_people_type_it():
    assert roll("２Ｄ１ ＋ 3 - d1") == "2d1+3-d1：[1, 1]+3-[1] = 4"


def test_every_face_comes_up_and_no_other():
    faces = {face for _ in range(5) for face in re.search(r"\[(.*)]", roll("100d6"))[1].split(", ")}
    assert faces == set("123456")


@pytest.mark.parametrize("notation", ["", "6", "d", "0d6", "d0", "60d6+60d6", "d99999", "2d6*2"])
def test_bad_notation_is_refused(notation):
    with pytest.raises(UserError, match="骰子"):
        roll(notation)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("0129d+- ²", max_size=10))
def test_any_text_gives_a_true_sum_or_a_message(notation):
    try:
        shown, total = roll(notation).split("：")[1].split(" = ")
    except UserError:
        return
    terms = re.findall(r"(-?)(\[.*?]|\d+)", shown)
    sums = [int(f"{sign}1") * sum(map(int, re.findall(r"\d+", term))) for sign, term in terms]
    assert sum(sums) == int(total)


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
