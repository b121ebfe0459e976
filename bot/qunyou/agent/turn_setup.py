"""Setting the scene for a run."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from qunyou.agent.chat_state import ChatState
from qunyou.agent.core import Core
from qunyou.agent.intake import stand_in
from qunyou.agent.trace import Trace
from qunyou.agent.turn import Trigger, Turn, hidden_from
from qunyou.chat.outgoing import Transport
from qunyou.chat.types import Line
from qunyou.config.blocked import blocked_word
from qunyou.config.settings import Settings
from qunyou.prompt.scene import Block, Scene
from qunyou.prompt.transcript import MAX_STORY_CHARS
from qunyou.tools.availability import Scope

HISTORY_GROWTH = 2
RESUMED = "你刚才答到一半被打断了。已经发出的话不要重复，只补上没答完的。已经执行过的功能：{}。"


def begin_turn(
    core: Core, state: ChatState, transport: Transport, trace: Trace, triggers: list[Trigger]
) -> Turn:
    config, chat = core.config, state.chat
    settings = config.settings.of(chat)
    persona = core.personas.of(chat, settings)
    name = persona.name or config.names[0]
    history = _history(core, state, settings, triggers)
    left_out = hidden_from(triggers, history)
    history = [line for line in history if line.id not in left_out]
    other = next((line.name for line in reversed(history) if line.user_id == chat.id), "对方")
    asker = triggers[-1].sender.name if triggers else "大家" if chat.is_group else other
    scene = Scene(chat, datetime.now(settings.zone), name, asker, history)
    rules = config.prompt("attention_group" if chat.is_group else "attention_private", name=name)
    scene.instructions = {
        "planner": config.prompt("planner", name=name, attention=rules),
        "replyer": config.prompt("replyer", name=name),
        "plain": config.prompt("replyer", name=name),
    }
    wishes = [settings.planner_note.strip()]
    if settings.reply_length:
        wishes.append(f"每次发言不超过 {settings.reply_length} 字。")
    scene.standing = [Block("主人的叮嘱", "system", wish, fixed=True) for wish in wishes if wish]
    scope = Scope(chat, transport.onebot, persona.narrowing, persona.card_name)
    offer = core.tools.offer(scope)
    scene.offered = offer.names
    trace.shows(history)
    turn = Turn(
        chat,
        settings,
        transport,
        persona,
        scope,
        scene,
        trace,
        triggers,
        state.reset_at,
        offer=offer,
    )
    turn.whole, turn.left_out = persona.roleplay, left_out
    turn.errand = state.errand
    find_quoted(core, turn)
    if any(deeds.sent or deeds.written for deeds in turn.earlier):
        names = "、".join(sorted({name for deeds in turn.earlier for name, _ in deeds.written}))
        scene.notes.append(Block("被打断", "system", RESUMED.format(names or "无")))
    return turn


def find_quoted(core: Core, turn: Turn) -> None:
    scene = turn.scene
    known = {line.id for line in scene.history} | scene.quoted.keys()
    wanted = {line.quote_id for line in scene.history if line.quote_id} - known
    found = presentable(turn.settings, core.store.lines.get(wanted).values())
    turn.left_out |= hidden_from(turn.triggers, found)
    scene.quoted.update((line.id, line) for line in found if line.id not in turn.left_out)
    turn.trace.saw(scene.quoted)


def presentable(settings: Settings, lines: Iterable[Line]) -> list[Line]:
    """Words may have been blocked since the lines were stored."""
    if not settings.blocked_words:
        return [line for line in lines if not line.hidden]
    return [
        replace(line, name=stand_in(line.user_id)) if blocked_word(settings, line.name) else line
        for line in lines
        if not line.hidden and not blocked_word(settings, line.text)
    ]


def _history(
    core: Core, state: ChatState, settings: Settings, triggers: list[Trigger]
) -> list[Line]:
    """It grows at the end, and is cut back to `max_history` lines when it has grown too long."""
    least, cuts = settings.max_history, [(state.anchor, HISTORY_GROWTH)]
    if (chosen := core.hooks.history_start(state.chat)) is not None:
        cuts.insert(0, (chosen, HISTORY_GROWTH + 1))
    recent = core.store.lines.recent(state.chat, least * cuts[0][1] + 1, state.reset_at)
    tails = (([line for line in recent if line.position >= at], growth) for at, growth in cuts)
    fitting = (tail for tail, growth in tails if least <= len(tail) <= least * growth)
    lines = next(fitting, recent[-least:])
    state.anchor = lines[0].position if lines else 0
    shown = {line.id for line in lines}
    older = [trigger.line for trigger in triggers if trigger.line.id not in shown]
    return [_as_written(settings, line) for line in presentable(settings, [*older, *lines])]


def _as_written(settings: Settings, line: Line) -> Line:
    """Of a whole web page, the model had better read the words than the first styles."""
    if (text := line.written) is None or len(text) > max(MAX_STORY_CHARS, 2 * len(line.text)):
        return line
    return line if blocked_word(settings, text) else replace(line, text=text)
