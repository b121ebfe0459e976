"""Blocks into the history, and blocks into messages that every provider accepts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from qunyou.llm.types import Message
from qunyou.prompt.preset import Slot
from qunyou.prompt.scene import Block, Scene

ROLE_ORDER = ("assistant", "user", "system")


class Injection(NamedTuple):
    depth: int
    """How many lines follow it."""
    order: int
    block: Block


def inject(history: list[Block], injections: list[Injection]) -> list[Block]:
    """An injected block moves with every new line, so it ends the cacheable prefix."""
    if not injections:
        return history
    places: list[list[Block]] = [[] for _ in range(len(history) + 1)]
    ranked = sorted(injections, key=lambda i: (-i.depth, i.order, ROLE_ORDER.index(i.block.role)))
    for depth, _, block in ranked:
        places[max(0, len(history) - max(0, depth))].append(replace(block, varies=True))
    for place, line in zip(places, history, strict=False):
        place.append(line)
    return [block for place in places for block in place]


def attach(history: list[Block], attached: list[tuple[Slot, Block]]) -> list[Block]:
    """Glue each block to the line that its prompt names, if there is such a line."""
    for slot, block in attached:
        lines = [at for at, line in enumerate(history) if line.role == (slot.attach_role or "user")]
        number = slot.attach_index or -1
        if abs(number) <= len(lines):
            at = lines[number - (number > 0)]
            texts = [history[at].text, block.text]
            text = "\n".join(reversed(texts) if slot.attach_side == "start" else texts)
            history[at] = replace(history[at], text=text, varies=True)
    return history


def take_prefill(blocks: list[Block]) -> list[Block]:
    """Remove the owner's assistant blocks from the end, and return them as one, if any."""
    texts: list[str] = []
    while blocks and blocks[-1].role == "assistant" and blocks[-1].line is None:
        texts.insert(0, blocks.pop().text)
    return [Block("预填充", "assistant", "\n".join(texts), varies=True)] if texts else []


def lead_with_system(blocks: list[Block], scene: Scene) -> list[Block]:
    """The leading system blocks stay so. Each later run of them is one delimited user message."""
    leading = list(takewhile(lambda block: block.role == "system", blocks))
    rest = _delimited(blocks[len(leading) :])
    rest += [block for note in scene.notes for block in _delimited([note])]
    leading += [replace(block, role="system") for block in scene.standing]
    if not leading:
        leading = [Block("身份", "system", f"你是{scene.bot_name}。", fixed=True)]
    if not rest or rest[0].role != "user":
        rest.insert(0, Block("对话开始", "user", "（对话开始）", fixed=True))
    return [*leading, *rest]


def _delimited(blocks: list[Block]) -> list[Block]:
    found: list[Block] = []
    for role, group in groupby(blocks, attrgetter("role")):
        if role != "system":
            found += group
            continue
        run = list(group)
        label = "、".join(dict.fromkeys(block.label for block in run))
        text = "\n".join(["<system>", *(block.text for block in run), "</system>"])
        fixed, varies = all(block.fixed for block in run), any(block.varies for block in run)
        found.append(Block(label, "user", text, fixed, varies=varies))
    return found


def as_messages(blocks: Sequence[Block]) -> list[Message]:
    system = "\n\n".join([block.text for block in blocks if block.role == "system"])
    rest = [
        {"role": block.role, "content": block.text} for block in blocks if block.role != "system"
    ]
    return [{"role": "system", "content": system}, *rest]


def cacheable(blocks: Sequence[Block]) -> int:
    """How many of the blocks the chat's next request will begin with too."""
    last = max((at for at, block in enumerate(blocks) if block.line is not None), default=None)
    ends = (at for at, block in enumerate(blocks) if block.varies)
    return min([*ends, len(blocks) if last is None else last + 1])


def stable_chars(blocks: Sequence[Block]) -> int:
    """The length of those blocks as messages."""
    return sum(len(message["content"]) for message in as_messages(blocks[: cacheable(blocks)]))
