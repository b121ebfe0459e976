"""What was understood of an imported file, and what has no effect here."""

from collections.abc import Iterable, Iterator

from qunyou.chat.types import UserError
from qunyou.features.tavern.scripts import compile_script, needs_browser
from qunyou.prompt.card import Card
from qunyou.prompt.document import Extensions
from qunyou.prompt.personas import blank_macros, unknown_macros
from qunyou.prompt.preset import AGENT, Preset
from qunyou.prompt.profile import Profile, function_name, is_tavern_name

CARD_PARTS = {
    "description": "描述",
    "personality": "性格",
    "scenario": "场景",
    "first_mes": "开场白",
    "mes_example": "对话示例",
    "system_prompt": "主提示词",
    "post_history_instructions": "历史后指令",
}


def of_card(card: Card) -> Iterator[str]:
    parts = [label for key, label in CARD_PARTS.items() if getattr(card, key).strip()]
    yield f"角色名：{card.called or '（没有，沿用机器人的名字）'}；含有：{'、'.join(parts) or '无'}"
    texts = [getattr(card, key) for key in CARD_PARTS]
    yield from _runaway(texts)
    texts += (*card.alternate_greetings, *card.group_only_greetings)
    yield from unknown_macros((*texts, card.extensions.depth_prompt.prompt))
    yield from _of_extensions(card.extensions)


def of_preset(preset: Preset) -> Iterator[str]:
    yield f"{len(preset.rows)} 条提示词，启用 {len(preset.active)} 条"
    if sampling := preset.sampling("replyer"):
        yield "采样参数：" + "，".join(f"{key}={value:g}" for key, value in sampling.items())
    if AGENT not in preset.active:
        yield "Agent System Prompt 是关闭的：打开它之前，Agent 模式无法运行"
    yield "预设里的连接设置（接口、模型、密钥、上下文长度）一律不采用"
    if preset.prefill:
        yield "预填充只用在回复模型写的话上；想每次都用，请关闭 Agent 模式"
    yield from _runaway(slot.content for slot in preset.active.values())
    yield from unknown_macros((preset.prefill, *(slot.content for slot, _ in preset.rows)))
    yield from _of_extensions(preset.extensions)


def of_profile(profile: Profile) -> Iterator[str]:
    own = profile.instructions.agent_system_prompt.strip()
    yield "系统提示词：" + ("用 Profile 自己的，完整替换默认" if own else "默认")
    tools = dict.fromkeys(
        filter(is_tavern_name, (*(profile.tools.allow or ()), *profile.tools.deny))
    )
    if mapped := [
        f"{tool} → {function_name(tool)}" for tool in tools if function_name(tool) != tool
    ]:
        yield "工具对应：" + "，".join(mapped)
    if lost := [tool for tool in tools if function_name(tool) == tool]:
        yield "没有对应的工具：" + "、".join(lost)
    workspace = profile.workspace
    roots = dict.fromkeys((*workspace.visible_roots, *workspace.writable_roots))
    unused = [f"{root}/" for root in roots if root != "persist"] + list(profile.unknown)
    for key in ("instructions", "tools", "skills", "workspace", "context", "output"):
        unused += [f"{key}.{name}" for name in getattr(profile, key).unknown]
    if unused:
        yield "没有对应、保留但不生效的设置：" + "、".join(unused)


def _runaway(texts: Iterable[str]) -> Iterator[str]:
    macros = blank_macros()
    try:
        for text in texts:
            macros.expand(text)
    except UserError as error:
        yield f"用它的会话会无法回答：{error}"


def _of_extensions(extensions: Extensions) -> Iterator[str]:
    if scripts := extensions.scripts:
        live = [script for script in scripts if script.live]
        shown = sum(script.display_only for script in live)
        yield f"{len(scripts)} 个正则脚本：启用 {len(live)} 个，其中 {shown} 个只改发到聊天里的样子"
        for script in live:
            if needs_browser(script):
                yield f"正则脚本“{script.script_name}”画的界面要靠浏览器，改发它匹配到的文字"
            try:
                compile_script(script)
            except UserError as error:
                yield f"正则脚本“{script.script_name}”不会运行：{error}"
    if extensions.unknown.get("tavern_helper"):
        yield "酒馆助手（tavern_helper）的脚本不会运行"
