"""The small model call that settles a doubt: is this a moment to speak?"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from qunyou.agent.chat_state import ChatState
from qunyou.agent.core import Core
from qunyou.agent.trace import Trace
from qunyou.agent.turn import Trigger, hidden_from
from qunyou.agent.turn_setup import presentable
from qunyou.chat.types import Line
from qunyou.llm.parsing import json_object
from qunyou.llm.types import Message, Request
from qunyou.prompt.scene import Block
from qunyou.prompt.transcript import LABEL, Speakers, as_data, as_name

LEAST_CONTEXT = 10
"""The lines before a batch grow to twice this and are then cut back, so the prefix is cached."""
MOST_LINES = 60
MAX_LINE_CHARS = 200
LONG_PAUSE_SECONDS = 300
DEADLINE_SECONDS = 20
NEW_LINES = "【新消息】"

Action = Literal["continue", "wait", "no_reply"]


async def judge(
    core: Core, state: ChatState, trace: Trace, doubts: Sequence[Trigger], *, joining: bool
) -> Action | None:
    """Raises `ModelError`. None for an answer that cannot be read."""
    config, chat = core.config, state.chat
    settings = config.settings.of(chat)
    name, *others = core.names(chat)
    recent = presentable(settings, core.store.lines.recent(chat, MOST_LINES, state.reset_at))
    left_out = hidden_from(doubts, recent)
    history = _from_anchor(state, [x for x in recent if x.id not in left_out], doubts[0].line)
    trace.shows(history)
    rules = config.prompt("judge_joining" if joining else "judge_follow_up", name=name)
    blocks = [Block("判断规则", "system", rules, fixed=True)]
    if others:
        also = "、".join(map(as_name, others))
        blocks.append(Block("别名", "system", f"{name}也叫：{also}。"))
    quoted = core.store.lines.get(line.quote_id for line in history if line.quote_id)
    known = {line.id: line for line in presentable(settings, quoted.values())}
    blocks += _who_said_what(history, known, name, doubts[0].line)
    trace.request("判断", blocks)
    messages: list[Message] = [
        {"role": role, "content": "\n".join(block.text for block in blocks if block.role == role)}
        for role in ("system", "user")
    ]
    answer = await core.models.ask(
        Request("judge", "判断", messages, chat, background=joining, deadline=DEADLINE_SECONDS)
    )
    trace.answer(answer)
    said = str((json_object(answer.text) or {}).get("action", answer.text)).lower()
    named: list[Action] = [a for a in get_args(Action) if re.search(rf"(?a)\b{a}\b", said)]
    return named[0] if len(named) == 1 else None


def _from_anchor(state: ChatState, lines: list[Line], first_new: Line) -> list[Line]:
    before = sum(line.position < first_new.position for line in lines)
    start = sum(line.position < state.judge_anchor for line in lines)
    if not LEAST_CONTEXT <= before - start <= LEAST_CONTEXT * 2:
        start = max(0, before - LEAST_CONTEXT)
    state.judge_anchor = lines[start].position if lines[start:] else 0
    return lines[start:]


def _who_said_what(
    history: Sequence[Line], quoted: dict[int, Line], name: str, first_new: Line
) -> Iterator[Block]:
    """Each line names its speaker and, where that is known, whom it was said to."""
    speakers = Speakers(name)

    def who(line: Line) -> str:
        return name if line.bot else speakers[line.user_id, line.name]

    askers: dict[int | None, list[str]] = {}
    marked = False
    for last, line in zip([*history[:1], *history], history, strict=False):
        if (pause := line.time - last.time) > LONG_PAUSE_SECONDS:
            yield Block("间隔", "user", f"【{pause / 60:.0f} 分钟后】")
        if not marked and line.position >= first_new.position:
            marked = True
            yield Block("分界", "user", NEW_LINES, fixed=True)
        hearers = askers.get(line.run_id, []) if line.bot and line.run_id else []
        if line.quote_id in quoted:
            hearers = [who(quoted[line.quote_id])]
        if not line.bot:
            askers.setdefault(line.run_id, []).append(who(line))
        to = f"（对 {'、'.join(dict.fromkeys(hearers))}）" if hearers else ""
        text = line.text[:MAX_LINE_CHARS] + "…" * (len(line.text) > MAX_LINE_CHARS)
        yield Block(LABEL, "user", f"{who(line)}{to}: {as_data(text)}", line=line.id)
