"""Which of the plugins' handlers a line, a notice or the clock calls."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from qunyou.adapters.segments import first_name
from qunyou.agent.commands import Order
from qunyou.agent.feature import Host
from qunyou.agent.gate import Heard
from qunyou.agent.hooks import Notice
from qunyou.agent.intake import stand_in
from qunyou.agent.router import WHO
from qunyou.chat.outgoing import Part, SendError
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.plugins.arguments import read_arguments, summary, usage
from qunyou.features.plugins.call import Call, is_refusal
from qunyou.features.plugins.composing import compose
from qunyou.features.plugins.faults import Faults
from qunyou.features.plugins.index import Index
from qunyou.features.plugins.lanes import MAX_WAITING, Lanes, Work
from qunyou.features.plugins.loop_guard import LoopGuard
from qunyou.features.plugins.schedules import Schedules
from qunyou.features.plugins.settings import PluginSettings, SavedSettings
from qunyou.llm.types import Answer, Request
from qunyou.tools.availability import Scope
from qunyou.tools.plugin import Function, Handler

MOVES = {"joined": "member_joined", "left": "member_left"}
NAME_SECONDS = 3
BACKLOG = f"处理得太慢，已经有 {MAX_WAITING} 次在排队，新来的被丢掉了"

Found = tuple[Handler, dict[str, Any] | UserError]
"""A command, with its arguments or with what to say instead of running it."""


class Plugins:
    def __init__(self, bot: Host[PluginSettings]) -> None:
        self.bot = bot
        self.saved = SavedSettings(bot.config, bot.tools.catalog, bot.models.conceal)
        self.faults = Faults(bot.tools.catalog, self.scrub)
        self.schedules, self.loop_guard = Schedules(bot), LoopGuard()
        self._lanes, self._index = Lanes(bot), Index({})

    @property
    def index(self) -> Index:
        if self._index.plugins is not (loaded := self.bot.tools.catalog.plugins):
            self._index = Index(loaded)
        return self._index

    def runs(self, handler: Handler, chat: Chat | None = None) -> bool:
        return self.bot.tools.availability(chat and Scope(chat)).runs(handler)

    def is_command(self, heard: Heard, sender: Sender) -> bool:
        return bool(self._command_in(heard, sender))

    def hear(self, heard: Heard, sender: Sender, line: Line, recorded: bool) -> str:
        bot, message, chat = self.bot, heard.message, line.chat
        found = self._command_in(heard, sender)
        listeners = self.index.of["poke" if message.pokes else "message"]
        if not (found or listeners) or message.late:
            return ""
        if sender.id in bot.config.settings.of(chat).ignored_users:
            return ""
        with bot.accounts.answering(chat, message.account):
            if found:
                return self._obey(*found, sender, message.words, line)
            for handler in listeners if recorded or message.pokes else ():
                if self.runs(handler, chat):
                    call = Call(
                        self, handler, chat, sender, message.words, line, bool(heard.address)
                    )
                    self._queue(handler, chat, partial(call.run, {}))
        return ""

    async def notice(self, notice: Notice) -> None:
        bot, chat = self.bot, notice.chat
        handlers = self.index.of[MOVES[notice.kind]] if notice.kind in MOVES else []
        if not (handlers := [handler for handler in handlers if self.runs(handler, chat)]):
            return
        ignored = (*bot.config.settings.of(chat).ignored_users, *bot.accounts.connected)
        if notice.user_id not in ignored and bot.silence.attends(chat, notice.account):
            if chat.is_group:
                bot.store.chats.put(chat, account=notice.account)
            for handler in handlers:
                self._queue(handler, chat, partial(self._tell_of_member, handler, notice))

    async def start_due(self) -> None:
        def skipped(handler: Handler, chat: Chat, reason: str) -> None:
            self.faults.report(handler.function, chat, f"错过了一次：{reason}")

        for handler, chat in await self.schedules.take_due(self.index, skipped):
            self._start_schedule(handler, chat)

    async def try_schedules(self, order: Order) -> str:
        schedules = self.index.schedules
        if not (handlers := schedules.get(order.argument.strip())):
            raise UserError(f"请写上插件名。有定时任务的插件：{'、'.join(schedules) or '没有'}")
        if not self.runs(handlers[0], order.chat):
            raise UserError("这个插件在这里是关着的")
        if reason := self.bot.silence.why(order.chat, "message"):
            raise UserError(f"现在不能在这里说话：{reason}")
        for handler in handlers:
            self._start_schedule(handler, order.chat)
        return ""

    def usages(self, chat: Chat, sender: Sender) -> list[str]:
        return [
            "：".join(filter(None, (usage(command), summary(command))))
            for command in self.index.of["command"]
            if sender.access >= command.function.access
            and not self.taken_by(command, chat)
            and self.runs(command, chat)
        ]

    def taken_by(self, command: Handler, chat: Chat | None = None) -> str:
        """What else answers to its name first, if anything does."""
        name = command.names[0]
        if target := self.bot.config.settings.command_aliases.get(name):
            return f"/agent.{target} 的别名"
        first = next((one for one in self.index.named[name] if self.runs(one, chat)), command)
        outranked = command.function.built_in and first is not command
        return f"插件 {first.function.plugin}" if outranked else ""

    def settings_of(self, plugin: str) -> Any:
        bundle = self.bot.tools.catalog.plugins.get(plugin)
        return self.saved.in_force(plugin) if bundle and bundle.settings else None

    def compose(self, chat: Chat, sender: Sender, given: Sequence[object]) -> list[Part]:
        def name_of(user_id: str) -> str:
            return sender.name if user_id == sender.id else self._name(chat, user_id)

        return compose(chat, given, name_of)

    async def ask(
        self, plugin: str, chat: Chat, payer: Sender | None, prompt: str, *, counted: bool = False
    ) -> Answer:
        """Without a `payer` it is background work. A command is `counted` for its minute."""
        if not isinstance(prompt, str) or not prompt.strip():
            raise TypeError("ctx.ask 要的是一段不为空的文字")
        if payer and (exceeded := self.bot.quotas.spend(chat, payer, minute=not counted)):
            raise UserError(exceeded.reason)
        messages = [{"role": "user", "content": prompt.encode(errors="replace").decode()}]
        request = Request("chat", f"插件 {plugin}", messages, chat, background=not payer)
        return await self.bot.models.ask(request)

    def failed(self, function: Function, chat: Chat, error: BaseException) -> None:
        if function.plugin and not is_refusal(error):
            self.faults.note(function, chat, error)

    def scrub(self, plugin: str, text: str) -> str:
        return self.saved.without_secrets(plugin, self.bot.models.scrub(text))

    def _command_in(self, heard: Heard, sender: Sender) -> Found | None:
        message = heard.message
        for command, arguments, bare in self.index.commands_in(message.chat, message.words):
            for_others = message.mentions and not message.to_me and message.text.startswith("@")
            if for_others or message.foreign or not self.runs(command, message.chat):
                continue
            if sender.access < (access := command.function.access):
                if bare:
                    continue
                return command, UserError(f"只有{WHO[access]}能用 /{command.names[0]}")
            try:
                return command, read_arguments(command, arguments)
            except UserError as error:
                if not (bare and arguments):
                    return command, error
        return None

    def _obey(
        self,
        command: Handler,
        keywords: dict[str, Any] | UserError,
        sender: Sender,
        text: str,
        line: Line,
    ) -> str:
        bot, chat = self.bot, line.chat
        reason = bot.silence.why(chat, "message") or bot.router.over_limit(chat, sender)
        call = Call(self, command, chat, sender, text, line, True)
        if not reason and not self._queue(command, chat, partial(call.run, keywords)):
            reason = BACKLOG
        verdict = f"是插件 {command.function.plugin} 的命令"
        return f"{verdict}，但没有执行：{reason}" if reason else verdict

    def _queue(self, handler: Handler, chat: Chat, work: Work) -> bool:
        """A plugin's commands never wait behind its backlog of messages."""
        lane = handler.function.plugin, handler.trigger == "message"
        if not (queued := self._lanes.add(chat, lane, work)):
            self.faults.report(handler.function, chat, BACKLOG)
        return queued

    def _start_schedule(self, handler: Handler, chat: Chat) -> None:
        way = self.bot.accounts.transport(chat)
        itself = Sender(way.account if way else "", self.bot.config.names[0])
        self._queue(handler, chat, partial(Call(self, handler, chat, itself).run, {}))

    async def _tell_of_member(self, handler: Handler, notice: Notice) -> None:
        """QQ's notice holds no name."""
        chat, user_id, found = notice.chat, notice.user_id, None
        if notice.kind == "joined" and (way := self.bot.accounts.transport(chat)):
            with suppress(SendError, TimeoutError, ValueError):
                who = {"group_id": int(chat.id), "user_id": int(user_id), "no_cache": True}
                async with asyncio.timeout(NAME_SECONDS):
                    found = await way.call("get_group_member_info", **who)
        name = self._name(chat, user_id, first_name(found, "card", "nickname"))
        access = Access.OWNER if user_id in self.bot.config.owners else Access.MEMBER
        await Call(self, handler, chat, Sender(user_id, name, access)).run({})

    def _name(self, chat: Chat, user_id: str, told: str = "") -> str:
        name = told or self.bot.store.chats.name_of(chat, user_id) or user_id
        return stand_in(user_id) if blocked_word(self.bot.config.settings, name) else name
