"""Telling the owner, by a way other than QQ, when an account goes offline and comes back."""

import asyncio
import contextlib
import time
from datetime import datetime

from qunyou.agent.accounts import Link
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat, UserError
from qunyou.features.outages.webhook import Notice, OutageSettings, UnreachableError, deliver
from qunyou.store.values import everywhere

SPACE = "outage"
RETRY_SECONDS = (1, 10, 60, 300)
FIRST_CONNECTION_SECONDS = 180


class Outages:
    def __init__(self, bot: Host[OutageSettings]) -> None:
        self._bot = bot
        self._ends: dict[str, asyncio.Event] = {}
        self._seen: set[str] = set()
        self._latest: dict[str, float] = {}
        self._in_order = asyncio.Lock()
        kept = everywhere(bot.store.database, SPACE)
        self._before_start = {chat.id: began for chat, _, began in kept if began}
        """When each outage began that was reported, and had not ended, before this start."""
        bot.on_link(self._changed)
        bot.every(FIRST_CONNECTION_SECONDS, self.check_connected)

    @property
    def trouble(self) -> str:
        """Why the last notice could not be sent."""
        alert = self._bot.alerts.active.get("webhook")
        return alert.text if alert else ""

    async def test(self, typed: OutageSettings | None = None) -> None:
        """Send a test notice, with settings that need not be saved. Raises `UserError`."""
        saved = self._bot.config.settings
        notice = Notice("test", "", "群友：测试通知", "收到这一条，说明这个地址可以用。")
        await deliver(self._bot.http, typed or saved, notice)
        if webhook_of(typed or saved) == webhook_of(saved):
            self._bot.alerts.clear("webhook")

    async def check_connected(self) -> None:
        """An account that never comes back after a restart is an outage too."""
        if not self._seen:
            chats = self._bot.store.chats.all()
            for account in {known.account for known in chats if not known.chat.is_simulated} - {""}:
                self._begin(account, "机器人启动后一直没有等到它连上")

    def _changed(self, link: Link) -> None:
        account = link.transport.account
        self._seen.add(account)
        if link.trouble or account in self._before_start:
            self._begin(account, link.trouble)
        if not link.trouble and (end := self._ends.pop(account, None)):
            self._bot.alerts.clear(f"offline {account}")
            end.set()

    def _begin(self, account: str, cause: str) -> None:
        if account not in self._ends:
            end = self._ends[account] = asyncio.Event()
            reported = self._before_start.pop(account, 0)
            self._bot.jobs.start(self._follow(account, cause, end, reported))

    async def _follow(self, account: str, cause: str, end: asyncio.Event, reported: float) -> None:
        bot = self._bot
        began, settings = reported or time.time(), bot.config.settings
        if settings.outage_grace and not reported:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(end.wait(), settings.outage_grace)
                return
        clock = f"{datetime.fromtimestamp(began, settings.zone):%m-%d %H:%M}"
        kept = bot.store.values(Chat("private", account), SPACE)
        if not end.is_set():
            bot.alerts.report(f"offline {account}", f"账号 {account} 掉线了：{cause}")
        if not reported:
            self._latest[account] = began
            kept.set_later("began", began)
            title = f"群友：{account} 掉线了"
            await self._send(Notice("offline", account, title, f"{clock} {cause}"))
        await end.wait()
        text = f"从 {clock} 起，掉线约 {max(1, round((time.time() - began) / 60))} 分钟。"
        await self._send(Notice("online", account, f"群友：{account} 恢复了", text))
        if self._latest.get(account, began) == began:
            kept.set_later("began", 0)

    async def _send(self, notice: Notice) -> None:
        bot = self._bot
        if not bot.config.settings.webhook_url:
            return
        async with self._in_order:
            for pause in (0, *RETRY_SECONDS):
                await asyncio.sleep(pause)
                try:
                    await deliver(bot.http, settings := bot.config.settings, notice)
                except UserError as error:
                    self._report(error, webhook_of(settings))
                    if not isinstance(error, UnreachableError):
                        return
                else:
                    bot.alerts.clear("webhook")
                    return

    def _report(self, error: UserError, webhook: tuple[str, ...]) -> None:
        def unchanged() -> bool:
            return webhook_of(self._bot.config.settings) == webhook

        self._bot.alerts.report(
            "webhook", f"掉线通知没能发出：{error}", tell=False, lasts=unchanged
        )


def webhook_of(settings: OutageSettings) -> tuple[str, ...]:
    return settings.webhook_url, settings.webhook_form, settings.webhook_secret


FEATURE = Feature("outages", Outages, settings=OutageSettings, pages=(f"{__name__}.pages",))
