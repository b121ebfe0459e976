from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.prompt.macros import Macros

TYPED = "{{setvar::x::1}}a::b,<user>"


def macros(**more):
    known = {
        "values": {"char": "阿青", "user": "对方"},
        "passing": {"lastmessage": TYPED},
        "fields": {"description": "{{char}}撑船{{description}}"},
        "variables": {"n": 2, "stat": {"好感": [5, "说明"]}},
    }
    return Macros(datetime(2030, 5, 6, 19, 8), **known | more)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{Char}}、<BOT>、<user>、{{ user }}", "阿青、阿青、对方、对方"),
        ("{{description}}", "阿青撑船"),
        ("{{nobody}} {{char::x}} {{}} }} {{", "{{nobody}} {{char::x}} {{}} }} {{"),
        ('{"a":{{{char}}}}', '{"a":{阿青}}'),
        (
            "a \n\n{{trim}}\n b{{newline}}{{noop}}{{// 注\n{{setvar::k::1}} }}{{getvar::k}}",
            "a  b\n",
        ),
        ("{{setvar::k::{{char}}::\n二}}{{getvar::k}}", "阿青::\n二"),
        ("{{incvar::n}} {{addvar::n::1.5}}{{getglobalvar::n}} {{decvar::new}}", "3 4.5 -1"),
        ("{{addvar::n::天}}{{getvar::n}}", "2天"),
        ('{{setvar::k::["a"]}}{{addvar::k::b}}{{getvar::k}}', '["a", "b"]'),
        ("{{get_message_variable::stat.好感[0]}}", "5"),
        ("{{format_message_variable::stat}}", "好感:\n- 5\n- 说明"),
        ("{{random: a\\,b }}{{random::c,d}}{{roll:3d1+2}}{{roll 1}}{{roll:x}}", "a,bc,d51"),
        ("{{isodate}} {{time}} {{weekday}}", "2030-05-06 19:08 星期一"),
        ("{{datetimeformat [at] A h:mm}}", "at 下午 7:08"),
        ("{{if .n}}甲{{if !.n}}乙{{else}}丙{{/if}}{{else}}丁{{/if}}{{if .no}}戊{{/if}}", "甲丙"),
        ("{{outlet::none}}", ""),
        ("{{.心情 = 晴}}{{.心情}}{{ $my-x = {{char}}! }}{{$my-x}}", "晴阿青!"),
        ("{{.n++}} {{.n += 4}}{{.n -= 0.5}}{{.n -= 多}}{{.n--}} {{.stat.好感[0]}}", "3 5.5 5"),
        (
            "{{.z = 0}}{{.z || 甲}}{{.z ?? 乙}}{{.y ?? 丙}}{{.y ??= 丁}}{{.y ||= {{.n++}}}}{{.n}}",
            "甲0丙丁丁2",
        ),
        (
            "{{.n == 2}} {{.n != 2}} {{.n < 10}} {{if {{.n >= 3}} }}多{{else}}少{{/if}}",
            "true false true 少",
        ),
        ("{{hasvar::n}}{{deletevar::n}}{{hasvar::n}} {{.5}} {{.a b}}", "truefalse {{.5}} {{.a b}}"),
        ("{{setvar k}}\n 一{{char}}\n{{/setvar}}{{//}}{{.k = 注}}{{///}}{{.k}}", "一阿青"),
        ("{{#if no}}甲{{/if}}{{space::2}}{{reverse::ab}}\\{\\{char\\}\\}", "  ba{{char}}"),
    ],
)
def test_expands(source, text):
    assert macros().expand(source) == text


@pytest.mark.parametrize(
    "source",
    [
        "{{lastMessage}}",
        "{{random::{{lastMessage}}}}",
        "{{.k = {{lastMessage}}}}{{.k}}",
        "{{setvar::k::{{lastMessage}}}}{{getvar::k}}",
    ],
)
def test_what_a_member_typed_stays_text(source):
    turn = macros()
    assert turn.render(source) == (TYPED, True, True)
    assert "x" not in turn.changed


def test_a_switch_set_from_fixed_text_stays_cacheable_and_a_stored_variable_does_not():
    turn = macros()
    turn.expand("{{setvar::tone::冷淡}}")
    assert turn.render("{{getvar::tone}}") == ("冷淡", False, False)
    assert turn.render("{{incvar::n}}").varies
    assert (turn.variables["n"], turn.changed) == (2, {"tone": "冷淡", "n": 3})


def test_pick_is_steady_within_a_chat_and_random_is_not():
    items = "::".join(map(str, range(1000)))
    assert len({macros(seed="a").expand(f"{{{{pick::{items}}}}}") for _ in range(5)}) == 1
    assert len({macros(seed=seed).expand(f"{{{{pick::{items}}}}}") for seed in "abcde"}) > 1
    assert len({macros().expand(f"{{{{random::{items}}}}}") for _ in range(5)}) > 1


def test_time_is_told_in_the_zone_that_is_asked_for():
    turn = Macros(datetime(2030, 5, 6, 19, 8, tzinfo=timezone(timedelta(hours=8))))
    told = turn.expand("{{time::UTC+0}} {{time_UTC-5}} {{time::UTC+5:30}} {{time::UTC+99}}")
    assert told == "11:08 06:08 16:38 19:08"


def test_unknown_macros_are_found_wherever_they_stand():
    source = "{{if .no}}{{one}}{{/if}}{{.k = {{Two::x}}}}{{// {{three}} }}{{getglobalvar::a}}"
    assert macros().unknown(source) == {"one", "two"}


def test_guard_sees_only_what_the_owner_did_not_write():
    assert macros(guard=lambda _: "*").expand("{{char}}{{lastMessage}}{{getvar::n}}") == "阿青**"


@pytest.mark.parametrize(
    "source",
    [
        "{{setvar::a::x}}" + "{{addvar::a::{{getvar::a}}}}" * 60,
        "{{roll::999d6}}" * 500,
        "{{description}}" * 20_000,
        "{{datetimeformat::" + "H" * 200_000 + "}}",
        "{{setvar::a::[]}}" + "{{addvar::a::一件东西}}" * 5000,
    ],
    ids=range(5),
)
def test_every_kind_of_work_counts(source):
    with pytest.raises(UserError, match="工作量"):
        macros().expand(source)


def test_deep_nesting_ends():
    assert "x" in macros().expand("{{random::" * 3000 + "x" + "}}" * 3000)
    assert "x" in macros().expand("{{if 1}}" * 500 + "x")


PIECES = ["{{", "}}", "::", ":", ",", " ", "\n", "n", "1", "[", "if ", "/if", "else", "trim", "//"]
PIECES += ["setvar", "addvar", "getvar", "incvar", "pick", "roll", "description", "datetimeformat"]
PIECES += [".n", "=", "-=", "??=", "<", "/setvar", "///", "time"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_expands_and_one_without_macros_is_unchanged(source):
    text = macros().expand(source)
    assert text == source or ("{{" in source and "}}" in source)
