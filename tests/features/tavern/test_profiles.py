import pytest

from qunyou.features.tavern.checklist import run_checklist
from tests.prompt.tavern import as_bytes, persona, preset, profile

FUNCTIONS = {"query_memory": True, "reply": True, "send_md_message": False, "send_message": True}
WHOLE = ("agentSystemPrompt", "main", "agentResults", "chatHistory")


def read(**keys):
    return persona(raw_profile=profile(**keys)).profile


async def imported(bot, **keys):
    """The Profile as it was stored, and what the owner is told of it."""
    report = await bot.upload("p.json", as_bytes(profile(**keys)))
    return bot.services.tavern.personas.profiles.get("writer"), report.lines


async def test_a_tavern_allow_list_narrows_only_counterparts_and_deny_wins(bot):
    own, notes = await imported(
        bot, tools={"allow": ["chat.search", "skill_read", "agent.list"], "deny": ["skill.read"]}
    )
    assert all(map(own.permits, ["query_memory", "search", "reply", "send_message"]))
    assert not any(map(own.permits, ["get_skill_content", "roll_dice", "write_persist"]))
    assert "没有对应的工具：agent.list" in notes


def test_a_list_of_our_own_names_is_strict_but_spares_the_core():
    own = read(tools={"allow": "query_memory，reply", "deny": ["stop_thinking"]})
    assert all(map(own.permits, ["query_memory", "reply", "stop_thinking", "send_message"]))
    assert not own.permits("search")


async def test_workspace_rights_and_skills(bot):
    own, notes = await imported(
        bot,
        workspace={"visibleRoots": ["persist", "plan"], "writableRoots": []},
        skills={"visible": ["a"], "maxReadCharsPerCall": "99"},
        delegation={"canDelegate": True},
    )
    assert (own.permits("read_persist"), own.permits("write_persist")) == (True, False)
    assert (own.narrowing.visible_skills, own.narrowing.read_chars_per_call) == ({"a"}, 99)
    assert notes[-1].endswith("plan/、delegation")


def says(text):
    return {"instructions": {"agentSystemPrompt": text}}


@pytest.mark.parametrize(
    ("prompts", "keys", "failed"),
    [
        (WHOLE, says("用query_memory查，用 send_message 说"), []),
        ((*WHOLE, {"content": "最后调用workspace.commit"}), {}, ["Agent Mode 关闭"]),
        (WHOLE[1:], {}, ["Agent System Prompt"]),
        (WHOLE[:2], {}, ["Agent Results"]),
        (({"identifier": WHOLE[0], "content": "正文"}, *WHOLE[1:]), {}, ["Profile"]),
        (WHOLE, says("长" * 5000), ["SKILLS"]),
        (WHOLE, {"skills": {"visible": ["没装"]}}, ["SKILLS"]),
        (WHOLE, says("用 query_memory") | {"tools": {"deny": ["chat.search"]}}, ["工具策略"]),
        (WHOLE, says("用 send_md_message"), ["工具策略"]),
        (WHOLE, says("用 chat.search"), ["工具策略"]),
    ],
)
def test_each_item_of_the_checklist_can_fail_alone(prompts, keys, failed):
    checks = run_checklist(persona(preset(*prompts)).preset, read(**keys), FUNCTIONS, ["已装"])
    assert [check.title for check in checks if not check.passed] == failed
