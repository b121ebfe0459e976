import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.lore.scripting.ejs import compile_template
from qunyou.features.lore.scripting.variables import (
    read_object,
    read_updates,
    split_blocks,
    updated,
)

START = {"好感": 10, "心情": ["平静", "说明"], "背包": ["伞"], "人": {"甲": 1}}


def after(block):
    variables = {"stat_data": START}
    updates, problems = read_updates(block)
    for update in updates:
        variables = updated(variables, update)
    return {k: v for k, v in variables["stat_data"].items() if START.get(k) != v}, problems


@pytest.mark.parametrize(
    ("block", "changes"),
    [
        ("_.set('好感', 10, 35); // 她's 笑了\n_.add(\"好感\", -5);", {"好感": 30}),
        ("_.set('stat_data.好感', '12')", {"好感": 12}),
        ("_.set('心情', '平静', '开心 :)')", {"心情": ["开心 :)", "说明"]}),
        ("_.set('心情[0]', '怒')", {"心情": ["怒", "说明"]}),
        ("_.insert('背包', '剑'); _.remove('背包', '伞')", {"背包": ["剑"]}),
        ("_.assign('人', '乙', {岁: 3}); _.remove('人.甲')", {"人": {"乙": {"岁": 3}}}),
        ("<Analysis>_.set('好感', 0)</Analysis>_.set('新.深', true)", {"新": {"深": True}}),
        ('[{"op":"move","from":"/人/甲","to":"/仓库/甲"}]', {"人": {}, "仓库": {"甲": 1}}),
        (
            '[{"op":"move","from":"背包/0","path":"/人/物"}]',
            {"背包": [], "人": {"甲": 1, "物": "伞"}},
        ),
        ('[{"op":"copy","from":"/好感","path":"/背包/-"}]', {"背包": ["伞", 10]}),
        ("_.move('人.甲', '人.乙')", {"人": {"乙": 1}}),
        (
            '<JSONPatch>[{"op": "replace", "path": "/好感", "value": 1},'
            '{"op": "add", "path": "/背包/-", "value": "剑"}, {"op": "remove", "path": "/人/甲"},'
            '{"op": "delta", "path": "/好感", "value": 2}]</JSONPatch>',
            {"好感": 3, "背包": ["伞", "剑"], "人": {}},
        ),
    ],
)
def test_updates(block, changes):
    assert after(block) == (changes, [])


def test_one_bad_command_spares_the_others():
    changes, problems = after("_.set('好感', open('x')); _.set('人.甲', 2); _.set('好感', ")
    assert (changes, len(problems)) == ({"人": {"甲": 2}}, 2)
    changes, problems = after('[{"op":"飞","path":"/人"},{"op":"delta","path":"/好感","value":1}]')
    assert (changes, len(problems)) == ({"好感": 11}, 1)
    with pytest.raises(UserError, match="没法这样修改"):
        after('[{"op":"move","from":"/人/丙","to":"/好感"}]')
    with pytest.raises(UserError, match="没法这样修改"):
        after("_.add('人', 1)")


@pytest.mark.parametrize(
    "text",
    [
        "好<UpdateVariable>x</UpdateVariable>",
        "<updatevariable>\nx\n</updatevariable>\n好",
        "好\n```xml\n<UpdateVariable>x</UpdateVariable>\n```",
        "好<UpdateVariable>x",
        "好<JSONPatch>x</JSONPatch>",
        "<json_patch>x</json_patch>好",
    ],
)
def test_blocks_are_cut_out(text):
    left, (block,) = split_blocks(text)
    assert (left, block.strip()) == ("好", "x")


@pytest.mark.parametrize(
    "text", ['{"a": {"$b": -1}}', "{a: {$b: -1,}, /* 注 */}", "```yaml\na:\n  $b: -1\n```"]
)
def test_seeds(text):
    assert read_object(text, "初始变量") == {"a": {"$b": -1}}


def test_a_seed_that_unfolds_endlessly_is_refused():
    rows = [f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]" for n in range(12)]
    with pytest.raises(UserError, match="太大"):
        read_object("\n".join(["k0: &k0 x", *rows]), "初始变量")


PIECES = """
_.set( _.add( _.remove( _.insert( ) [ ] { } , : ' " 好感 '背包' '人' '心情.0' 1 - null "op"
<UpdateVariable> </UpdateVariable> <% %> _%> <%= <%% //"""


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=10).map("".join))
def test_any_text_is_read_or_refused(text):
    assert "<UpdateVariable>" not in split_blocks(text)[0]
    for read in (after, compile_template, lambda text: read_object(text, "变量")):
        with contextlib.suppress(UserError):
            read(text)
