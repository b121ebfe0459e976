"""Private lines that were heard, but whose answer a stop or a lost connection prevented."""

import time

from qunyou.agent.chat_state import MAX_WAITING
from qunyou.agent.core import Core
from qunyou.agent.gate import LATE, PRIVATE, Verdict
from qunyou.agent.intake import account_of
from qunyou.agent.silence import NO_CONNECTION
from qunyou.agent.turn import Trigger
from qunyou.chat.identity import Access, Chat, Sender
from qunyou.chat.line import Line

OLDEST_SECONDS = 86400
"""What was missed longer ago than this is neither fetched nor answered."""


async def unanswered(
    core: Core, chat: Chat, account: str, reset_at: float
) -> list[tuple[Verdict, Trigger]]:
    """The lines at the end of the chat that this account was to answer, and never did."""
    access = Access.OWNER if chat.id in core.config.owners else Access.MEMBER
    owed: list[tuple[Verdict, Trigger]] = []
    for line in reversed(core.store.lines.recent(chat, MAX_WAITING, reset_at)):
        if account_of(line) not in ("", account):
            continue
        if line.bot or line.time < time.time() - OLDEST_SECONDS or not await _waits(core, line):
            break
        line.verdict = LATE
        trigger = Trigger(line, Sender(line.user_id, line.name, access), late=True, account=account)
        owed.insert(0, (Verdict("run", LATE), trigger))
    return owed


async def _waits(core: Core, line: Line) -> bool:
    if not line.run_id:
        return line.verdict.startswith((PRIVATE, LATE, NO_CONNECTION))
    run = await core.store.runs.get(line.run_id)
    if not run:
        return False
    cut_off = any(NO_CONNECTION in event["label"] for event in run.events)
    return run.outcome == "cancelled" or (run.outcome == "failed" and cut_off)
