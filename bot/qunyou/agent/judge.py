"""The small model call that settles a doubt: is this a moment to speak?"""

from datetime import datetime
from typing import Literal

from qunyou.agent.parts import Parts
from qunyou.agent.room import Room
from qunyou.agent.staging import presentable
from qunyou.agent.trace import Trace
from qunyou.llm.parsing import json_object
from qunyou.llm.types import Message, Request
from qunyou.prompt.scene import Block, Scene
from qunyou.prompt.transcript import transcribe

LINES_SHOWN = 10
DEADLINE_SECONDS = 20

Action = Literal["continue", "wait", "no_reply"]


async def judge(parts: Parts, room: Room, trace: Trace, *, joining: bool) -> Action:
    """Raises `ModelError`. An answer that cannot be read means silence."""
    config, chat = parts.config, room.chat
    settings = config.settings.of(chat)
    name = parts.personas.of(chat, settings).name or config.names[0]
    history = presentable(settings, parts.store.lines.recent(chat, LINES_SHOWN, room.reset_at))
    trace.run.since = history[0].time if history else trace.run.time
    rules = config.prompt("judge_joining" if joining else "judge_follow_up", name=name)
    lines = transcribe(Scene(chat, datetime.now(settings.zone), name, "", history))
    trace.request("判断", [Block("判断规则", "system", rules, fixed=True), *lines])
    messages: list[Message] = [
        {"role": "system", "content": rules},
        {"role": "user", "content": "\n".join(line.text for line in lines)},
    ]
    answer = await parts.models.ask(
        Request("judge", "判断", messages, chat, background=joining, deadline=DEADLINE_SECONDS)
    )
    trace.answer(answer)
    action = str((json_object(answer.text) or {}).get("action", answer.text)).strip().lower()
    return "continue" if action == "continue" else "wait" if action == "wait" else "no_reply"
