"""Pictures that members asked for. Each is drawn outside its run, which goes on at once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from qunyou.agent.context import RunContext
from qunyou.agent.daily_count import DailyCount
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Image, Mention, Part, SendFailedError, SendUnconfirmedError, Text
from qunyou.chat.types import Chat, Sender, UserError
from qunyou.features.drawing.captions import caption
from qunyou.features.drawing.painter import Painter, checked
from qunyou.features.drawing.settings import DrawingSettings
from qunyou.llm.types import ModelError
from qunyou.tools.availability import Scope

AT_ONCE = 3
"""In one chat. Each member has one."""
ALERT = "drawing"
EXCUSES = {"refused": "这张图没通过审核，画不了", "cap": "今天的额度用完了，画不了"}
EXCUSE = "这张图没画出来，等会儿再试试吧"


@dataclass(frozen=True)
class Order:
    scope: Scope
    sender: Sender
    prompt: str
    causes: Sequence[int]
    """The lines that asked for it."""
    asked: bool
    run_id: int


class Orders:
    def __init__(self, bot: Host[DrawingSettings]) -> None:
        self._bot, self.painter = bot, Painter(bot.models, bot.http)
        self._count = DailyCount(bot.config, bot.store, "drawing", "画图")
        self._under_way: dict[tuple[Chat, str], asyncio.Task[None]] = {}

    def take(self, ctx: RunContext, prompt: str) -> None:
        """Raises `UserError`, or `SendError` for a blocked word."""
        chat, sender, turn, prompt = ctx.chat, ctx.sender, ctx.turn, checked(prompt)
        self._bot.outbox.check(prompt, chat)
        if (key := (chat, sender.id)) in self._under_way:
            raise UserError("这个人的上一张还在画，画完才能再画")
        if sum(where == chat for where, _ in self._under_way) >= AT_ONCE:
            raise UserError(f"这里已经有 {AT_ONCE} 张在画了，等一会儿再来")
        limits = self._bot.settings_of(turn)
        member, whole = limits.draw_daily_per_member, limits.draw_daily_per_chat
        self._count.take(chat, sender, per_member=member, per_chat=whole)
        causes = [t.line.id for t in turn.triggers if t.sender.id == sender.id] or turn.causes
        order = Order(turn.scope, sender, prompt, causes, bool(ctx.trigger), turn.trace.run.id)
        task = self._under_way[key] = self._bot.jobs.start(self._fill(order))
        task.add_done_callback(lambda _: self._under_way.pop(key))

    async def cancel(self, chat: Chat) -> None:
        if tasks := [task for (where, _), task in self._under_way.items() if where == chat]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _fill(self, order: Order) -> None:
        bot, chat = self._bot, order.scope.chat
        try:
            data, _ = await self.painter.paint(order.prompt, chat)
            await self._deliver(order, Image(data, caption(order.prompt)))
            bot.alerts.clear(ALERT)
        except (UserError, SendFailedError) as error:
            kind = error.kind if isinstance(error, ModelError) else ""
            if kind:  # Otherwise it was paid for.
                self._count.give_back(chat, order.sender)
            if kind not in EXCUSES and not chat.is_simulated:
                self._report(f"{chat} 要的图没画成：{error}")
            excuse = f"没能画出来：{error}" if chat.is_simulated else EXCUSES.get(kind, EXCUSE)
            if order.asked:
                with suppress(SendFailedError):
                    await self._deliver(order, Text(excuse))

    async def _deliver(self, order: Order, part: Part) -> None:
        """Unless the request was taken back, or the bot is no longer to answer it."""
        bot, chat, sender = self._bot, order.scope.chat, order.sender
        standing = [line for line in bot.store.lines.get(order.causes).values() if not line.hidden]
        if (
            len(standing) < len(order.causes)
            or bot.silence.why(chat, "message")
            or bot.silence.mutes.holds(chat, "block", sender.id)
            or not bot.tools.offers(order.scope, "draw")
        ):
            return
        whom = [Mention(sender.id, sender.name)] * (chat.is_group and order.asked)
        # Its run may have been started again, and an answer is forgotten by its question's run.
        run_id = max([order.run_id, *(line.run_id or 0 for line in standing)])
        with suppress(SendUnconfirmedError):
            await bot.outbox.send(chat, [*whom, part], run_id)

    def _report(self, text: str) -> None:
        """It lasts until a picture arrives, or the owner changes the model."""
        models = self._bot.models
        then = models.able("draw")
        self._bot.alerts.report(ALERT, text, tell=False, lasts=lambda: models.able("draw") == then)
