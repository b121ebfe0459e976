"""The preset authors' pre-release checklist, run on a preset and a Profile."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from qunyou.prompt.preset import AGENT, HISTORY, RESULTS, Preset
from qunyou.prompt.profile import CORE, COUNTERPARTS, Profile, function_name

MAX_INSTRUCTION_CHARS = 4000
TOOL_WORD = re.compile(r"[a-z]+(?:[._][a-z]+)+", re.ASCII)


class Check(NamedTuple):
    title: str
    passed: bool
    detail: str


def run_checklist(
    preset: Preset, profile: Profile, functions: Mapping[str, bool], skills: Collection[str]
) -> list[Check]:
    """`functions` says of each whether the owner has it on; `skills` are those installed."""
    return [
        Check("Agent Mode 关闭", *_without_agent(preset, functions)),
        Check(
            "Agent System Prompt",
            AGENT in preset.active,
            _place(preset, AGENT) or _no_agent(preset),
        ),
        Check("Agent Results", *_results(preset)),
        Check("Profile", *_instructions(preset, profile)),
        Check("SKILLS", *_skills(profile, skills)),
        Check("工具策略", *_tools(profile, functions)),
    ]


def _mentioned(text: str, functions: Collection[str]) -> list[str]:
    words = dict.fromkeys(TOOL_WORD.findall(text))
    return [word for word in words if word in functions or function_name(word) != word]


def _without_agent(preset: Preset, functions: Collection[str]) -> tuple[bool, str]:
    for slot in preset.active.values():
        if not slot.is_marker and (tools := _mentioned(slot.content, functions)):
            return (
                False,
                f"“{slot.label}”提到了 {tools[0]}，而普通生成没有工具；请把这段移到 Profile",
            )
    return True, "Agent 专用块会被去掉，其余提示词不依赖工具"


def _place(preset: Preset, key: str) -> str:
    keys = list(preset.active)
    if key not in keys:
        return ""
    later = keys[keys.index(key) + 1 :]
    place = f"在“{preset.active[later[0]].label}”之前" if later else "在最后"
    return place if HISTORY in later else f"{place}；排在聊天记录之后，享受不到缓存"


def _no_agent(preset: Preset) -> str:
    listed = any(slot.identifier == AGENT for slot, _ in preset.rows)
    return f"位置{'被关闭' if listed else '被删除'}了，Agent 运行会失败"


def _results(preset: Preset) -> tuple[bool, str]:
    if any(slot.identifier == RESULTS for slot, _ in preset.rows):
        return True, _place(preset, RESULTS) or "已关闭：离开上下文的回复不再带入"
    return False, "位置被删除了；不想要的话，请补回来再关闭"


def _instructions(preset: Preset, profile: Profile) -> tuple[bool, str]:
    if any(slot.identifier == AGENT and slot.content.strip() for slot in preset.prompts):
        return False, "预设的 Agent System Prompt 里写了正文，它不会生效；请写到 Profile 里"
    own = profile.instructions.agent_system_prompt.strip()
    return True, "系统提示词来自 Profile" if own else "使用默认的系统提示词"


def _skills(profile: Profile, installed: Collection[str]) -> tuple[bool, str]:
    named = profile.narrowing.visible_skills or frozenset()
    if (size := len(profile.instructions.agent_system_prompt)) > MAX_INSTRUCTION_CHARS:
        return False, f"系统提示词有 {size} 字，每次回复都要付费；长素材请放进技能"
    if missing := sorted(name for name in named if name not in installed):
        return False, f"Profile 需要的技能还没有安装：{'、'.join(missing)}"
    if named and not profile.permits(COUNTERPARTS["skill.read"]):
        return False, "Profile 列出了技能，却不允许读取技能"
    return True, "系统提示词里没有堆长素材，列出的技能都已安装"


def _tools(profile: Profile, functions: Mapping[str, bool]) -> tuple[bool, str]:
    wanted = _mentioned(profile.instructions.agent_system_prompt, functions)
    for tool in (*wanted, *(("reply",) if profile.reply_only else ())):
        name = function_name(tool)
        if not profile.permits(name):
            return False, f"需要 {tool}，但 Profile 不允许它"
        if name not in CORE and not functions.get(name):
            return False, f"需要 {tool}，但 {name} 被关闭或不可用"
        if name != tool:
            return False, f"系统提示词提到 {tool}，它在这里叫 {name}，请改过来"
    return True, "系统提示词提到的工具都可以用"
