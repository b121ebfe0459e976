"""What a chat and the owner are told when something fails, and how a refused line is got rid of."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from qunyou.agent.chat_state import ChatState
from qunyou.agent.core import Core
from qunyou.agent.turn import Turn
from qunyou.chat.alerts import Alert
from qunyou.chat.outgoing import Text
from qunyou.chat.refusal import find_refused
from qunyou.chat.types import Chat, Line, UserError
from qunyou.llm.types import ModelError, Request, Role
from qunyou.prompt.transcript import MAX_LINE_CHARS, MAX_STORY_CHARS, as_data, as_name

NOTICE_SECONDS = 300
NOTICE = "我这会儿有点卡，等一下再叫我吧"
OUT_FOR_TODAY = "今天的额度用完了，明天再聊吧"
ALERT = "run"
SPEAKING: tuple[Role, ...] = ("chat", "think")
QUIET_SECONDS = 1800
"""A trouble that comes and goes is told once in this time."""


class Notices:
    """Tells the owner of alerts in private. One waits for a connection as long as it stands."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._told: dict[str, float] = {}
        self._untold: set[str] = {alert.key for alert in core.alerts.active.values() if alert.tell}
        core.alerts.listeners.append(self._reported)
        # After the other listeners, which may withdraw what the new connection has cured.
        core.accounts.listeners.append(
            lambda _: asyncio.get_running_loop().call_soon(self._deliver)
        )

    def _reported(self, alert: Alert) -> None:
        if alert.tell and (
            alert.anew or time.time() - self._told.get(alert.key, 0) > QUIET_SECONDS
        ):
            self._untold.add(alert.key)
            self._deliver()

    def _deliver(self) -> None:
        core = self._core
        if not any(map(core.accounts.is_up, core.accounts.connected)):
            return
        untold, self._untold = self._untold, set()
        for alert in filter(None, map(core.alerts.active.get, sorted(untold))):
            self._told[alert.key] = time.time()
            core.jobs.start(self._tell(alert.key, core.models.scrub(alert.text)))

    async def _tell(self, key: str, text: str) -> None:
        """What QQ would not take goes with the next alert, or on the next connection."""
        if not await self._core.outbox.tell_owners(text) and self._core.config.owners:
            self._untold.add(key)


async def report(core: Core, state: ChatState, error: BaseException, *, tell_chat: bool) -> None:
    """The model client tells the owner of keys, balances and caps itself."""
    kind = error.kind if isinstance(error, ModelError) else ""
    if kind not in ("auth", "balance", "cap") and not state.chat.is_simulated:
        models = _speakers(core)
        core.alerts.report(
            ALERT,
            f"没能回答 {state.chat}：{cause_of(core, error)}",
            lasts=lambda: not kind or _speakers(core) == models,
        )
    if not tell_chat:
        return
    if state.chat.is_simulated:
        await core.outbox.notify(state.chat, Text(f"没能回答：{cause_of(core, error)}"))
    elif kind == "cap":
        day = datetime.now(core.config.settings.zone).date()
        spent = [cap.limit for cap in core.models.ledger.caps(state.chat) if cap.share >= 1]
        if state.may_tell(f"cap {day} {spent}", 24 * 3600):
            await core.outbox.notify(state.chat, Text(OUT_FOR_TODAY))
    elif state.may_tell("failure", NOTICE_SECONDS):
        await core.outbox.notify(state.chat, Text(NOTICE))


def report_failing_sends(core: Core, chat: Chat) -> None:
    """One group's failures do not make the account count as offline."""
    if chat.is_group and core.accounts.is_failing(chat):
        text = (
            f"发往 {chat} 的消息连续失败，已暂停一阵。机器人可能被禁言、被移出，或者被 QQ 限制了。"
        )
        core.alerts.report(f"sends {chat}", text, lasts=partial(core.accounts.is_failing, chat))


def _speakers(core: Core) -> list[object]:
    return [core.models.catalog.models.get(core.models.name(role)) for role in SPEAKING]


def cause_of(core: Core, error: BaseException) -> str:
    if isinstance(error, UserError):
        return core.models.scrub(str(error))
    if isinstance(error, TimeoutError):
        return "超过了回答时限"
    return f"程序出错（{type(error).__name__}），详见日志"


async def hide_refused(core: Core, turn: Turn) -> set[int]:
    """Find the lines that the provider objects to, hide them, and return their ids."""
    longest = MAX_STORY_CHARS if turn.scene.roleplay else MAX_LINE_CHARS

    async def is_refused(role: Role, lines: Sequence[Line]) -> bool:
        text = "\n".join(f"{as_name(x.name)}: {as_data(x.text[:longest])}" for x in lines)
        messages = [{"role": "user", "content": core.config.prompt("refusal_probe", lines=text)}]
        request = Request(role, "排查拒答", messages, turn.chat, sampling={"max_tokens": 16})
        try:
            await core.models.ask(request)
        except ModelError as error:
            if error.kind != "refused":
                raise
            return True
        return False

    recalled = core.store.lines.get(turn.trace.run.sources).values()
    suspects = {
        line.id: line for line in (*recalled, *turn.scene.quoted.values(), *turn.scene.history)
    }
    for role in {core.models.name(role): role for role in SPEAKING}.values():
        # A probe that merely fails says nothing about its lines.
        with suppress(ModelError):
            if found := await find_refused([*suspects.values()], partial(is_refused, role)):
                await core.store.lines.forget((line.id for line in found), "refusal")
                return {line.id for line in found}
    return set()
