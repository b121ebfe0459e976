"""How functions and embedded skills appear in the prompt."""

from dataclasses import dataclass
from typing import Any

from qunyou.llm.decoding import Dispatcher
from qunyou.tools.availability import CALL
from qunyou.tools.plugin import Function, Skill, first_line
from qunyou.tools.signature import brief


@dataclass(frozen=True)
class Offer:
    """Shared between runs: read it, never change it."""

    tools: tuple[dict[str, Any], ...]
    text: str
    """The embedded skills, then the index of rare functions."""
    names: frozenset[str]


def render(functions: tuple[Function, ...], skills: tuple[Skill, ...]) -> Offer:
    blocks = [skill_block(skill) for skill in skills]
    if rare := [index_line(function) for function in functions if function.rare]:
        blocks.append("\n".join(["可用 call 调用的功能：", *rare]))
    tools = {function.name: tool(function) for function in functions if not function.rare}
    if CALL in tools:
        reached = {f.name: [*f.signature.schema["properties"]] for f in functions if f.rare}
        tools[CALL] = Dispatcher(tools[CALL], reached)
    return Offer(tuple(tools.values()), "\n\n".join(blocks), frozenset(f.name for f in functions))


def tool(function: Function) -> dict[str, Any]:
    signature = function.signature
    return {
        "type": "function",
        "function": {
            "name": function.name,
            "description": signature.description or function.name,
            "parameters": signature.schema,
        },
    }


def index_line(function: Function) -> str:
    signature = function.signature
    return f"{function.name}({brief(signature.schema)}) {first_line(signature.description)}".strip()


def skill_block(skill: Skill) -> str:
    return f"【技能 {skill.name}】\n{skill.body}"
