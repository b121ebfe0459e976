"""An admin's order in words: done at once if it is plain, and else confirmed by command."""

import asyncio
import contextlib
import secrets
import time
import unicodedata
from typing import NamedTuple

from qunyou.agent.commands import Order
from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Part, Quote, Text
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.group.actions import Actions
from qunyou.features.group.asking import Asking
from qunyou.features.group.records import LABELS, Action, Kind
from qunyou.features.group.settings import LONGEST_MUTE_MINUTES, GroupSettings
from qunyou.tools.plugin import Builtins

CONFIRM_SECONDS = 120
FINISH_SECONDS = 10
MAX_RECALLED = 10


class Proposal(NamedTuple):
    steps: dict[Action, str]
    """Each with its description."""
    until: float


class Orders:
    def __init__(self, bot: Host[GroupSettings], actions: Actions) -> None:
        self._bot, self._actions = bot, actions
        self._proposals: dict[tuple[Chat, str, str], Proposal] = {}
        """By chat, asker and code."""

    def why_not(self, chat: Chat) -> str:
        if not chat.is_group:
            return "只能在群里用"
        on = self._bot.config.settings.of(chat).group_admin
        return "" if on else "主人没有在这个群打开“替管理员办事”"

    def in_use(self, order: Order) -> bool:
        return not self.why_not(order.chat)

    def declare(self, plugin: Builtins) -> None:
        function = plugin.function(rare=True, access="admin", where=self.why_not, onebot=True)

        @function
        async def mute_member(ctx: RunContext, name: str, minutes: int) -> str:
            """禁言群友，minutes 为 0 是解除"""
            if not 0 <= minutes <= LONGEST_MUTE_MINUTES:
                raise UserError(f"没有执行：最长禁言 30 天（{LONGEST_MUTE_MINUTES} 分钟）")
            return await self._on_person(ctx, "mute" if minutes else "unmute", name, minutes)

        @function
        async def kick_member(ctx: RunContext, name: str) -> str:
            """把群友踢出群"""
            return await self._on_person(ctx, "kick", name)

        @function
        async def recall_messages(ctx: RunContext, numbers: list[int] | None = None) -> str:
            """撤回这些编号的消息，不填是对方引用的那条"""
            if len(numbers or ()) > MAX_RECALLED:
                raise UserError(f"没有执行：一次最多撤回 {MAX_RECALLED} 条")
            return await self._on_messages(ctx, "recall", numbers or [])

        @function
        async def mark_essence(ctx: RunContext, number: int = 0, undo: bool = False) -> str:
            """把消息设为精华或取消，不填编号是对方引用的那条"""
            return await self._on_messages(
                ctx, "unmark" if undo else "mark", [number] * bool(number)
            )

    async def confirm(self, order: Order) -> str:
        if reason := self._bot.silence.unheard(order.chat) or self.why_not(order.chat):
            raise UserError(f"没有执行：{reason}")
        code = unicodedata.normalize("NFKC", order.argument).strip()
        proposal = self._proposals.pop((order.chat, order.sender.id, code), None)
        if not proposal or proposal.until < time.time():
            raise UserError("没有执行：要带上确认码，由提出要求的人在两分钟内发")
        return await self._carry_out(proposal.steps, "命令确认")

    async def _on_person(self, ctx: RunContext, kind: Kind, name: str, minutes: int = 0) -> str:
        asking = Asking(ctx, self._actions, kind, name)
        action = Action(ctx.chat, kind, await asking.person(name), ctx.sender.id, minutes=minutes)
        return await self._obey(ctx, asking, [action])

    async def _on_messages(self, ctx: RunContext, kind: Kind, numbers: list[int]) -> str:
        asking = Asking(ctx, self._actions, kind)
        wanted = [
            Action(ctx.chat, kind, author, ctx.sender.id, messages=aliases)
            for author, aliases in (await asking.messages(numbers)).items()
        ]
        return await self._obey(ctx, asking, wanted)

    async def _obey(self, ctx: RunContext, asking: Asking, wanted: list[Action]) -> str:
        steps = {action: self._describe(action, asking) for action in wanted}
        if not all(action.kind != "kick" and asking.is_plain(action) for action in wanted):
            return await self._propose(ctx, steps)
        doing = self._bot.jobs.start(self._attempt(steps))
        try:
            failure = await asyncio.shield(doing)
        except asyncio.CancelledError:
            # Each recalled line cancels the run that read it. It is to start again only once.
            self._bot.jobs.start(self._tell_of_failure(ctx.chat, doing))
            until = time.monotonic() + FINISH_SECONDS
            while not doing.done() and (left := until - time.monotonic()) > 0:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait([doing], timeout=left)
            raise
        if failure:
            raise UserError(failure)
        return f"已{'；'.join(steps.values())}"

    async def _attempt(self, steps: dict[Action, str]) -> str:
        try:
            await self._carry_out(steps, "口头要求")
        except UserError as error:
            return str(error)
        return ""

    async def _tell_of_failure(self, chat: Chat, doing: asyncio.Task[str]) -> None:
        if failure := await doing:
            await self._bot.outbox.notify(chat, Text(failure))

    async def _carry_out(self, steps: dict[Action, str], reason: str) -> str:
        done = list[str]()
        for action, description in steps.items():
            try:
                await self._actions.do(action._replace(reason=reason))
            except UserError as error:
                raise UserError("；".join([*done, str(error)])) from error
            done.append(f"已{description}")
        return "；".join(done)

    async def _propose(self, ctx: RunContext, steps: dict[Action, str]) -> str:
        """No model sees the code, so none can pass it off as something else."""
        question, now = f"要{'；'.join(steps.values())}吗？", time.time()
        if ctx.claim(f"（还没有执行）{question}"):
            code = str(100_000 + secrets.randbelow(900_000))
            self._proposals = {key: p for key, p in self._proposals.items() if p.until > now}
            self._proposals[ctx.chat, ctx.sender.id, code] = Proposal(steps, now + CONFIRM_SECONDS)
            parts: list[Part] = [Quote(alias) for alias in next(iter(steps)).messages[:1]]
            parts.append(Text(f"{question}还没有执行，确认请在两分钟内发 /agent.confirm {code}"))
            line = await self._bot.outbox.send(ctx.chat, parts, ctx.turn.trace.run.id, notice=True)
            ctx.turn.trace.add("sent", "已请管理员确认", lines=[line.id])
        ctx.turn.trace.run.outcome, ctx.turn.stopped = "replied", True
        return "还没有执行，已请管理员发命令确认"

    def _describe(self, action: Action, asking: Asking) -> str:
        whom = asking.describe(action.user_id)
        if blocked_word(self._bot.config.settings, whom):
            whom = action.user_id
        if action.kind in ("mark", "unmark"):
            return f"把 {whom} 的消息{LABELS[action.kind]}"
        what = f"的 {action.detail}消息" if action.messages else action.detail
        return f"{LABELS[action.kind]} {whom}{'' if whom.endswith('）') else ' '}{what}".strip()
