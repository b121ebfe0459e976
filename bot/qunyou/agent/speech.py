"""From a model's words to messages in the chat."""

import re
from collections.abc import Sequence

from qunyou.agent.bubbles import MAX_CHARS, pages, split
from qunyou.agent.copies import without_lines, without_marks
from qunyou.agent.core import Core
from qunyou.agent.intake import account_of
from qunyou.agent.outbox import WithheldError
from qunyou.agent.turn import Turn
from qunyou.chat.outgoing import (
    Forward,
    Mention,
    Part,
    Quote,
    Said,
    SendError,
    SendFailedError,
    SendUnconfirmedError,
    Text,
    as_text,
)
from qunyou.chat.types import UserError
from qunyou.llm.decoding import functions_of, words
from qunyou.prompt.transcript import as_name

MAX_SAID_CHARS = 15_000
LINES_BEFORE_QUOTING = 2


class NothingToSayError(UserError):
    pass


async def rewrite(core: Core, turn: Turn, text: str) -> Said:
    """What a model meant to say. The hooks see a card's own tags before any is dropped."""
    functions = functions_of(turn.offer.tools)
    text = words(text, functions, asides=False)
    for hook in core.hooks.reply:
        if (rewritten := await hook(turn, text)) is not None:
            text = rewritten
    text = written = without_marks(without_lines(words(text, functions), turn.scene), turn.scene)
    for hook in core.hooks.display:
        if (shown := await hook(turn, text)) is not None:
            text = shown
    return Said(text, None if text.strip() == written.strip() else written)


async def say(core: Core, turn: Turn, text: str, quote: int | None = None) -> None:
    """Raises `UserError` if the model must do something else, `SendError` if QQ is the cause."""
    text, written = await rewrite(core, turn, text)
    if len(text) > MAX_SAID_CHARS:
        raise UserError(f"内容太长，一次最多 {MAX_SAID_CHARS} 字")
    bubbles = split(text, whole=turn.whole or len(text) > MAX_CHARS, story=turn.scene.roleplay)
    if not bubbles:
        raise NothingToSayError("没有可以发出的内容：思考、标记和照抄的聊天记录都不会发出")
    if not claim(core, turn, "\n".join(bubbles)):
        return
    lead = _quote(core, turn, quote)
    for bubble in bubbles:
        if len(bubble) > MAX_CHARS:
            await send_long(core, turn, bubble, written)
        else:
            await send(core, turn, [*lead, *_with_mentions(turn, bubble)], written)
        lead, written = [], written and ""


def claim(core: Core, turn: Turn, text: str) -> bool:
    """Count `text` as said, unless it has been. A blocked word cannot be spread over sends."""
    if text in turn.said:
        return False
    if len(turn.said) >= turn.settings.max_sends_per_run:
        turn.stopped = True
        raise UserError("这一轮已经说得够多了")
    turn.said.append(text)
    turn.owes = False
    try:
        core.outbox.check("\n".join(turn.said), turn.chat)
    except WithheldError:
        turn.trace.add("error", "含有屏蔽词，已拦下", text=text)
        turn.trace.run.outcome, turn.stopped = "withheld", True
        raise
    return True


async def send(core: Core, turn: Turn, message: Sequence[Part], written: str | None = None) -> None:
    """A message that may have arrived counts as sent, so that nobody is invited to try again."""
    run = turn.trace.run
    if any(as_text(message) in deeds.sent for deeds in turn.earlier):
        return
    try:
        line = await core.outbox.send(
            turn.chat, message, run.id, sent=turn.deeds.sent, written=written
        )
    except SendUnconfirmedError as error:
        turn.trace.add("sent", f"未确认送达：{error}", text=as_text(message))
    except SendError as error:
        turn.trace.add("error", f"没有发出：{error}", text=as_text(message))
        if run.outcome == "running":
            run.outcome = "withheld" if isinstance(error, WithheldError) else "failed"
        raise
    else:
        turn.trace.add("sent", "已发送", lines=[line.id])
    run.outcome = "replied"


async def send_long(core: Core, turn: Turn, text: str, written: str | None = None) -> None:
    """As one forwarded message where the platform takes it, else page by page."""
    if len(text) > MAX_CHARS and turn.transport.onebot:
        try:
            return await send(core, turn, [Forward(tuple(pages(text)))], written)
        except SendFailedError:
            turn.trace.add("note", "合并转发失败，改发普通消息")
    for page in pages(text):
        await send(core, turn, [Text(page)], written)
        written = written and ""
    return None


def _quote(core: Core, turn: Turn, number: int | None) -> list[Part]:
    """The line that the model chose; else the question, if the group has moved on from it."""
    line = turn.line(number)
    if not line and turn.chat.is_group and len(turn.triggers) == len(turn.said) == 1:
        asked = turn.triggers[0].line
        later = [x for x in (*turn.scene.history, *turn.arrived) if x.time > asked.time]
        line = asked if len(later) >= LINES_BEFORE_QUOTING else None
    way = core.accounts.transport(turn.chat)
    if line and line.alias and way and way.onebot and account_of(line) in ("", way.account):
        return [Quote(line.alias.partition("@")[0])]
    return []


def _with_mentions(turn: Turn, text: str) -> list[Part]:
    """`@name` becomes a real mention only for someone in the history, so never for everyone."""
    if "@" not in text or not turn.chat.is_group or not turn.transport.onebot:
        return [Text(text)]
    ids: dict[str, set[str]] = {}
    for line in turn.scene.history:
        if not line.bot and line.user_id.isdecimal() and int(line.user_id):
            for name in (line.name, turn.scene.players.get(line.user_id, line.name)):
                ids.setdefault(as_name(name), set()).add(line.user_id)
    names = sorted((name for name in ids if len(ids[name]) == 1), key=len, reverse=True)
    if not names:
        return [Text(text)]
    pattern = rf"(?<![A-Za-z0-9/])@({'|'.join(map(re.escape, names))})(?![A-Za-z0-9]) ?"
    return [
        Mention(min(ids[piece]), piece) if place % 2 else Text(piece)
        for place, piece in enumerate(re.split(pattern, text))
        if piece
    ]
