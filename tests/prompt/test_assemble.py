import itertools
import re

import pytest

from qunyou.chat.types import Chat, UserError
from qunyou.prompt.layout import cacheable
from qunyou.prompt.scene import Block, Insertion
from tests.prompt.tavern import USUAL, assemble, card, persona, preset, profile, scene, script


def texts(who, where=None, stage="planner"):
    return [block.text for block in assemble(who, where or scene(), stage).blocks]


def deep(text, depth, **keys):
    return {"content": text, "injection_position": 1, "injection_depth": depth} | keys


def test_only_the_live_lists_order_and_switches_count():
    raw = preset("agentSystemPrompt", "b", {"content": "关", "enabled": True, "on": False}, "a")
    raw["prompts"] += [{"identifier": "unlisted", "content": "没列出"}]
    raw["prompts"][1]["enabled"] = False
    raw["prompt_order"].append({"character_id": 100000, "order": [{"identifier": "a"}]})
    assert texts(persona(raw))[:-1] == ["〔planner〕", "【b】", "【a】"]


def test_one_system_message_leads_and_later_ones_are_delimited():
    raw = preset(
        {"role": "assistant", "content": "好"}, "agentSystemPrompt", "chatHistory", "后", "再"
    )
    messages = assemble(persona(raw), scene(), "planner").messages
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "user", "user", "user"]
    assert messages[-1]["content"] == "<system>\n【后】\n【再】\n</system>"


def test_injections_go_by_depth_then_order_then_role_with_lore_last():
    raw = preset(
        *USUAL,
        deep("S", 1),
        deep("A", 1, role="assistant"),
        deep("早", 1, injection_order=5),
        deep("底", 0),
        deep("顶", 99),
    )
    lore = [Insertion("书", "L", "depth", depth=1)]
    found = texts(persona(raw), scene("一", "二", lore=lore))[3:]
    assert re.findall("[顶一早ASL二底]", "".join(found)) == list("顶一早ASL二底")


def test_a_prompt_can_be_glued_to_a_line():
    glued = {"content": "附", "injection_position": 2, "attach_index": 1, "attach_side": "start"}
    assert texts(persona(preset(*USUAL, glued)), scene("一", "二"))[-2].startswith("附\n#1 ")


def test_the_card_overrides_main_and_post_history_unless_forbidden():
    own = card(system_prompt="先{{original}}", post_history_instructions="卡的")
    kept = {"identifier": "jailbreak", "content": "预设的", "forbid_overrides": True}
    found = texts(persona(preset(*USUAL, kept), own))
    assert found[1] == "先【main】"
    assert "预设的" in found[-1]


def test_wrappers_examples_and_outlets():
    raw = preset(
        *("agentSystemPrompt", "worldInfoBefore", "charPersonality", "scenario"),
        *("dialogueExamples", {"content": "口：{{outlet::门}}"}, "chatHistory"),
        wi_format="[{0}]",
        personality_format="性格 {{personality}}",
        scenario_format="场景 {{scenario}}",
        new_example_chat_prompt="例",
    )
    own = card(personality="{{char}}爽快", mes_example="<START>\n<BOT>: 一\n<start>\n<USER>: 二")
    lore = [Insertion("", "{{char}}"), Insertion("", "出", "outlet", outlet="门")]
    assert texts(persona(raw, own), scene(lore=lore))[1:-1] == [
        "[{{char}}]",
        "性格 阿青爽快",
        "例\n阿青: 一\n例\n对方: 二",
        "口：出",
    ]


def test_user_is_a_fixed_word_before_a_groups_history_and_the_asker_after_it():
    raw = preset("agentSystemPrompt", {"content": "{{user}}"}, "chatHistory", {"content": "<user>"})
    _, before, _, after = assemble(persona(raw), scene(asker="{{char}}"), "planner").blocks
    assert (before.text, before.fixed) == ("对方", True)
    assert (after.text, after.fixed) == ("<system>\n{{char}}\n</system>", False)
    private = assemble(persona(raw), scene(chat=Chat("private", "7")), "planner").blocks[1]
    assert (private.text, private.fixed, private.varies) == ("小王", False, False)


def test_the_profiles_prompt_replaces_the_default_and_the_markers_own_text_is_ignored():
    raw = preset({"identifier": "agentSystemPrompt", "content": "写错了地方"}, "chatHistory")
    own = profile(instructions={"agentSystemPrompt": "替{{char}}想"})
    assert texts(persona(raw))[0] == "〔planner〕"
    assert texts(persona(raw, raw_profile=own))[:-1] == ["替阿青想"]
    assert texts(persona(raw, raw_profile=own), stage="replyer")[0] == "〔replyer〕"


@pytest.mark.parametrize("first", ["main", {"identifier": "agentSystemPrompt", "on": False}])
def test_a_run_without_the_agents_position_fails_clearly(first):
    with pytest.raises(UserError, match="Agent System Prompt"):
        texts(persona(preset(first, "chatHistory")))


def test_agent_blocks_leave_no_trace_in_an_ordinary_generation():
    where = scene(results="早先", abilities="技能")
    own = profile(instructions={"agentSystemPrompt": "代理"})
    with_blocks = preset("main", "agentResults", "chatHistory", "agentSystemPrompt", "agentTask")
    found = texts(persona(with_blocks, raw_profile=own), where, "plain")
    assert found == texts(persona(preset("main", "chatHistory")), where, "plain")


def test_samplers_are_passed_and_the_connection_is_dropped():
    keys = {"temperature": "0.7", "top_p": 1, "top_k": 40, "seed": -1, "openai_max_tokens": 10**6}
    who = persona(preset(**keys, proxy_password="密", custom_url="密", openai_model="密"))
    assert assemble(who, scene(), "planner").sampling == {"temperature": 0.7, "top_k": 40}
    assert assemble(who, scene(), "replyer").sampling["max_tokens"] == 8192
    assert "密" not in str(who.preset.export())


def test_a_profile_cuts_history_and_lore_but_never_the_question():
    own = profile(context={"initialChatHistoryMessages": 0, "includeActivatedWorldInfo": False})
    who = persona(preset("agentSystemPrompt", "worldInfoBefore", "chatHistory"), raw_profile=own)
    where = scene("旧", "问", "新", asked={2}, lore=[Insertion("", "书")])
    assert [text[-1] for text in texts(who, where)[1:]] == ["问", "新"]


def test_role_play_names_players_and_gives_the_replyer_its_own_turns():
    players = {"7": "剑客"}
    who = persona(preset(*USUAL, {"content": "{{user}}"}), roleplay=True, players=players)
    messages = assemble(who, scene("来了", ">坐\n请", "走", players=players), "replyer").messages
    assert messages[1]["content"].endswith("剑客: 来了")
    assert messages[2] == {"role": "assistant", "content": "坐\n请"}
    assert "剑客" in messages[-1]["content"]


def test_assembling_twice_counts_once():
    who, where = persona(preset(*USUAL, {"content": "{{incvar::n}}"})), scene(variables={"n": 1})
    assert texts(who, where) == texts(who, where)
    assert where.changed_variables == {"n": 2}


@pytest.mark.parametrize(
    ("extra", "cached"), [({"content": "定"}, 5), ({"content": "{{time}}"}, 1), (deep("深", 1), 3)]
)
def test_the_cacheable_prefix_ends_at_the_first_thing_that_changes(extra, cached):
    who = persona(preset("agentSystemPrompt", extra, "chatHistory"))
    where = scene("一", "二", "三", notes=[Block("时间", "system", "七点")])
    assert cacheable(assemble(who, where, "planner").blocks) == cached


def test_a_script_with_a_depth_or_a_sliding_history_ends_it_too():
    scripts = {"regex_scripts": [script("/a/", placement=[1], maxDepth=1)]}
    sliding = profile(context={"initialChatHistoryMessages": 2})
    personas = persona(), persona(preset(extensions=scripts)), persona(raw_profile=sliding)
    prompts = [assemble(who, scene("一", "二", "三"), "planner") for who in personas]
    assert [cacheable(prompt.blocks) for prompt in prompts] == [6, 4, 3]


@pytest.mark.parametrize(
    "own", ["{{char}}", "{{user}}", "{{outlet::门}}", "{{getvar::n}}", "{{pick::1::2::3::4::5::6}}"]
)
def test_an_opening_that_was_made_before_is_never_stale(own):
    raw = preset(
        "agentSystemPrompt", {"content": own}, "worldInfoBefore", "agentResults", *USUAL[1:]
    )
    lore = [Insertion("", "书"), Insertion("", "出", "outlet", outlet="门")]
    scenes = [
        scene(),
        scene(lore=lore),
        scene(results="早先"),
        scene(variables={"n": 1}),
        scene(abilities="技能"),
        *(scene(chat=Chat("private", str(n)), asker=f"第{n}人") for n in range(4)),
        scene(),
    ]
    used = persona(raw)
    for where, stage in itertools.product(scenes, ("planner", "replyer")):
        assert texts(used, where, stage) == texts(persona(raw), where, stage)
