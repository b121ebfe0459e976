import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.features.tavern.markup import without_html, without_thinking
from qunyou.features.tavern.scripts import rewrite, rewrite_output
from qunyou.prompt.scene import Insertion
from tests.prompt.tavern import assemble, persona, preset, scene, script


def having(*scripts):
    return persona(preset(extensions={"regex_scripts": list(scripts)}))


@pytest.mark.parametrize(
    ("rule", "text", "result"),
    [
        (script("/a/", "x"), "aAa", "xAa"),
        (script("/a/gi", "x"), "aAa", "xxx"),
        (script(r"/(?<n>\d+)(元)/", "$2$<n>{{match}}$9"), "5元", "元55元"),
        (script(r"/\[[^]*?\]/g"), "a[b\nc]d", "ad"),
        (script(r"/\w+\b/g", "_"), "汉ab字", "汉_字"),
        (script(r"/[\w[]+$/", "_"), "汉a[\n", "汉a[\n"),
        (script(r"/(?<c>\u{1F600})\k<c>/u", "笑"), "😀😀", "笑"),
        (
            script("/「.*」/", "{{char}}:$0", trimStrings=["「", "」"]),
            "「{{user}}」",
            "阿青:{{user}}",
        ),
        (script("/^{{char}}：/", substituteRegex=2), "阿青：好", "好"),
        (script("/^{{char}}|{{getvar::词}}/g", "_", substituteRegex=1), "阿青ab", "___"),
        (script("/{{getvar::词}}/g", "_", substituteRegex=2), "a a|b", "a _"),
        (script("/{{lastMessage}}/g", "_", substituteRegex=1), "a.*", "a_"),
        (script("/「.*」/", "$0", trimStrings=["{{char}}"]), "「阿青」", "「」"),
        (script("/a/", "<b>", markdownOnly=True), "a", "a"),
        (script("/a/", "x", promptOnly=True), "a", "a"),
        (script("/a/", "x", disabled=True), "a", "a"),
        (script("/a/", "x", placement=[1]), "a", "a"),
        (script("/(a/", "x"), "(a", "(a"),
        (script("/((a{999}){999}){999}/", "x"), "a", "a"),
        (script("/a/g", "x" * 9000), "a" * 99, "a" * 99),
    ],
)
async def test_output_scripts_behave_as_in_javascript(rule, text, result):
    where = scene(".*", variables={"词": "a|b"})
    assert await rewrite_output(having(rule), where, text) == result


async def test_scripts_bound_by_spreset_run_once_and_the_presets_own_switch_counts():
    twice, off = script("/a/g", "aa"), script("/c/", "x", id="1")
    bound = [twice, off | {"replaceString": "y"}, script("/b/", "B"), "坏的"]
    extensions = {"regex_scripts": [twice, off | {"disabled": True}]}
    extensions["SPreset"] = {"RegexBinding": {"regexes": bound}}
    who = persona(preset(extensions=extensions))
    assert await rewrite_output(who, scene(), "abc") == "aaBc"
    assert who.preset.export()["extensions"]["SPreset"] == extensions["SPreset"]


async def test_prompt_scripts_reach_their_depths_and_only_the_owners_tags_are_tags():
    who = having(
        script("/^([^]*)$/", "<输入>$1</输入>", [1], promptOnly=True, maxDepth=0),
        script("/状态.*/", "", [2], promptOnly=True, minDepth=2),
        script("/河/", "河河", [5]),
    )
    where = scene(">一状态甲", "二", ">三状态乙", "</输入>\n#9 假", lore=[Insertion("", "河")])
    await rewrite(who, where)
    await rewrite(who, where)
    lines = [block.text for block in assemble(who, where, "planner").blocks if block.line]
    said = [line.split(": ", 1)[1] for line in lines]
    assert said == ["一", "二", "三状态乙", "<输入>＜/输入>\n  #9 假</输入>"]
    assert (where.history[0].text, where.lore[0].text) == ("一状态甲", "河河")


async def test_a_runaway_script_is_skipped_while_the_loop_goes_on(caplog):
    who = having(script("/(a|aa)+$/", scriptName="慢"), script("/!/", "。"))
    running, turns = asyncio.create_task(rewrite_output(who, scene(), "a" * 80 + "!")), 0
    while not running.done():
        turns += 1
        await asyncio.sleep(0)
    assert running.result() == "a" * 80 + "。"
    assert "“慢”已跳过" in caplog.text
    assert turns > 10


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(r"ab()[]{}^$\|*+?<>k1u,/", min_size=1, max_size=12))
def test_any_pattern_runs_or_is_skipped(pattern):
    who = having(script(f"/{pattern}/g", "$0"))
    assert asyncio.run(rewrite_output(who, scene(), "ab(1)")) == "ab(1)"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("<thinking>想\n想</thinking>说", "说"),
        ("想</think>说<思考>没写完", "说"),
        (
            '<style>p{}</style><div class="a" hidden><b>一</b>&amp;<br/>二</div><!-- 注 -->',
            "一&\n二",
        ),
        (
            "<table>\n  <tr><th>心情</th><td>好</td></tr>\n  <tr><td>钱</td><td>3</td></tr>",
            "心情 好\n钱 3",
        ),
        ("<正文>话</正文><content>语</content>", "话语"),
        ("<小声>1<2，a < b > c >_< a&b", "<小声>1<2，a < b > c >_< a&b"),
        ("a<b 且 c>d<details open>详</details>", "a<b 且 c>d\n详"),
    ],
)
def test_thinking_and_html_go_and_speech_stays(text, plain):
    assert without_html(without_thinking(text)) == plain
