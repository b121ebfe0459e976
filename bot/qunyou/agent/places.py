"""Where the bot is: each group's name, and the name that it goes by there."""

import asyncio
import contextlib
import re
import time

from qunyou.agent.accounts import Accounts
from qunyou.agent.turn import Turn
from qunyou.chat.jobs import Jobs
from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Chat
from qunyou.config.blocked import blocked_word
from qunyou.prompt.scene import Block
from qunyou.prompt.transcript import as_data
from qunyou.store.chats import Chats

STALE_SECONDS = 3600
"""Not every client reports a changed name, so a busy group is asked about this often."""
PATIENCE_SECONDS = 0.5


class Places:
    def __init__(self, chats: Chats, accounts: Accounts, jobs: Jobs) -> None:
        self._chats, self._accounts, self._jobs = chats, accounts, jobs
        self._own_names: dict[Chat, str] = {}
        self._asked: dict[Chat, float] = {}
        self._asking: dict[Chat, asyncio.Task[None]] = {}
        accounts.listeners.append(lambda _: self._asked.clear())

    def own_name(self, chat: Chat) -> str:
        """Its group card, else its account's nickname; "" until known."""
        return self._own_names.get(chat, "")

    def note_own_name(self, chat: Chat, name: str) -> None:
        """One character, or mere punctuation, would be found in every other line."""
        self._own_names[chat] = name if re.search(r"\w.*\w", name) else ""

    def refresh(self, chat: Chat, *, now: bool = False) -> None:
        """Ask the platform in the background, unless that was done lately."""
        due = now or chat not in self._asked or time.monotonic() - self._asked[chat] > STALE_SECONDS
        if due and chat.is_group and (transport := self._accounts.transport(chat)):
            self._asked[chat] = time.monotonic()
            task = self._asking[chat] = self._jobs.start(self._ask(transport, chat))
            task.add_done_callback(lambda _: self._asking.pop(chat, None))

    async def describe(self, turn: Turn) -> None:
        """Tell the model. Admins choose both names, so they are quoted as data."""
        chat = turn.chat
        if chat in self._asking and chat not in self._own_names:
            await asyncio.wait([self._asking[chat]], timeout=PATIENCE_SECONDS)
        known, own = self._chats.get(chat), self.own_name(chat)
        facts = {
            "这个群叫": known.title if known and chat.is_group else "",
            "你在群里显示的名字是": own if own != turn.scene.bot_name else "",
        }
        said = [
            f"{label}「{' '.join(as_data(name).replace('」', '').split())}」。"
            for label, name in facts.items()
            if name and not blocked_word(turn.settings, name)
        ]
        if said:
            turn.scene.standing.insert(0, Block("所在的群", "system", "".join(said)))

    async def _ask(self, transport: Transport, chat: Chat) -> None:
        with contextlib.suppress(SendError):
            self.note_own_name(chat, await transport.own_name(chat))
        with contextlib.suppress(SendError):
            if title := await transport.title(chat):
                self._chats.put(chat, title=title)
