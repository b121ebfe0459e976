"""The one router of all commands. They bypass the chat's worker."""

import asyncio
import logging
import re
import unicodedata

from qunyou.agent.basic_commands import commands
from qunyou.agent.commands import Command, Order
from qunyou.agent.gate import Heard
from qunyou.agent.quotas import CROWDED, TELL_AGAIN_SECONDS
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import SendError, Text
from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.config.blocked import blocked_word

log = logging.getLogger(__name__)

TYPED = re.compile(r"[/／](\S+)\s*(.*)", re.DOTALL)
MAX_ANSWER_CHARS = 1500
MAX_RUNNING = 10
FAILED = "这个命令出错了，详情在日志里"
NOT_REHEARSED = (
    "这是试聊，没有执行：这条命令管的是真实的机器人和群。请在 QQ 里发，或者到对应的页面操作"
)
WHO = {Access.ADMIN: "群管理员和主人", Access.OWNER: "主人"}


class Router:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._running: dict[asyncio.Task[None], Chat] = {}
        self._plugins_running: dict[asyncio.Task[None], Chat] = {}
        self.commands = {command.name: command for command in commands(runtime)}

    @property
    def busy(self) -> bool:
        return bool(self._running or self._plugins_running)

    def running(self, chat: Chat) -> list[asyncio.Task[None]]:
        tasks = self._running | self._plugins_running
        return [task for task, where in tasks.items() if where == chat]

    def track(self, chat: Chat, task: asyncio.Task[None]) -> None:
        """A plugin's work. It has bounds of its own, so it never crowds out our commands."""
        self._plugins_running[task] = chat
        task.add_done_callback(self._plugins_running.pop)

    def take(self, heard: Heard, sender: Sender) -> bool:
        """Start the command that the message is, if it is one of ours."""
        message = heard.message
        if not (typed := TYPED.match(message.words)):
            return False
        aliases = {} if message.foreign else self.aliases(message.chat)
        name, argument = self._name(typed[1], typed[2], aliases)
        if name is None:
            return False
        about = (message.mentions, heard.quoted, message.quote is not None)
        order = Order(message.chat, sender, argument, *about)
        command = self.commands.get(name)
        answered = self._is_heard(order, command)
        if answered or (command and command.is_wish and self._has_room(order.chat)):
            task = self._runtime.jobs.start(self._obey(order, command, answered))
            self._running[task] = message.chat
            task.add_done_callback(self._running.pop)
        return True

    def aliases(self, chat: Chat) -> dict[str, str]:
        """The name of the command that each means there."""
        owners = self._runtime.config.settings.command_aliases
        offered = (command for command in self.commands.values() if command.where(chat))
        own = ((alias, command.name) for command in offered for alias in command.aliases)
        return owners | {alias: name for alias, name in own if alias not in owners}

    def _name(self, word: str, rest: str, aliases: dict[str, str]) -> tuple[str | None, str]:
        """An alias gives way to another plugin's command of the same name."""
        word = unicodedata.normalize("NFKC", word).lower()
        if word == "agent":
            name, *argument = rest.split(maxsplit=1) or ["help"]
            return name.lower(), "".join(argument)
        if word.startswith(("agent.", "agent。")):
            return word[len("agent.") :], rest
        for alias, name in aliases.items():
            if joined := re.fullmatch(
                rf"{re.escape(alias)}([\d一二两三四五六七八九十半永]\S*)?", word
            ):
                return name, f"{joined[1] or ''} {rest}".strip()
        return None, ""

    def _is_heard(self, order: Order, command: Command | None) -> bool:
        """Nobody but the owner can make a quiet bot talk, or any bot flood, by typing commands."""
        runtime, chat, sender = self._runtime, order.chat, order.sender
        if sender.access == Access.OWNER:
            return True
        mutes, settings = runtime.silence.mutes, runtime.config.settings.of(chat)
        if runtime.silence.unserved(chat) or sender.id in settings.ignored_users:
            return False
        if command and command.access == Access.ADMIN and sender.access == Access.ADMIN:
            return True
        own = command and command.own_chat and not chat.is_group
        quiet = not settings.enabled or (mutes.holds(chat, "mute") and not own)
        if (quiet or mutes.holds(chat, "block", sender.id)) and not (command and command.always):
            return False
        return not self.over_limit(chat, sender, quiet=quiet)

    def over_limit(self, chat: Chat, sender: Sender, *, quiet: bool = False) -> str:
        """Count one command of the sender's, or say why there may be none; they are told once."""
        runtime = self._runtime
        if sender.access != Access.OWNER and self._is_crowded(chat):
            if not quiet and runtime.agent.state(chat).may_tell("full", TELL_AGAIN_SECONDS):
                runtime.jobs.start(runtime.outbox.notify(chat, Text(CROWDED)))
            return "这个会话一分钟内的发送次数用完了"
        exceeded = runtime.agent.quotas.spend(chat, sender, daily=False)
        if exceeded and exceeded.notice and not quiet:
            runtime.jobs.start(runtime.outbox.notify(chat, Text(exceeded.notice)))
        return exceeded.reason if exceeded else ""

    def _is_crowded(self, chat: Chat) -> bool:
        """Answers are notices, which the outbox does not hold to the minute's limit."""
        running = sum(where == chat for where in self._running.values())
        return self._runtime.outbox.is_full(chat) or running >= MAX_RUNNING

    def _has_room(self, chat: Chat) -> bool:
        running = sum(where == chat for where in self._running.values())
        return running < MAX_RUNNING and not self._runtime.silence.unserved(chat)

    async def _obey(self, order: Order, command: Command | None, answered: bool) -> None:
        runtime = self._runtime
        try:
            if not command:
                raise UserError("没有这个命令，发 /agent.help 看看有哪些")
            if not command.allows(order.chat, order.sender):
                raise UserError(f"只有{WHO[command.access]}能用 /agent.{command.name}")
            if order.chat.is_rehearsal and command.access == Access.OWNER:
                raise UserError(NOT_REHEARSED)  # Only the owner's commands reach past their chat.
            answer = await command.run(order)
        except (UserError, SendError) as error:
            answer = str(error)
        if not answered:
            return
        answer = runtime.models.scrub(FAILED if answer is None else answer)
        if blocked_word(runtime.config.settings, answer):
            answer = "命令已执行，但结果含有屏蔽词，不能发在这里"
        if len(answer) > MAX_ANSWER_CHARS:
            answer = f"{answer[:MAX_ANSWER_CHARS]}…（太长，后面的略去）"
        # An admin is obeyed even in a crowd, but answered only within their own quota.
        crowding = order.sender.access == Access.ADMIN and self._is_crowded(order.chat)
        if answer and not (
            crowding and runtime.agent.quotas.spend(order.chat, order.sender, daily=False)
        ):
            await runtime.outbox.notify(
                order.chat, Text(answer), kept=command.kept if command else ""
            )
