"""Whether a message is served at all, and the line that it becomes."""

import hashlib
import time
from collections.abc import Callable

from qunyou.agent.gate import is_stale
from qunyou.agent.incoming import Incoming
from qunyou.agent.parts import Parts
from qunyou.chat.identity import Access, Chat, Sender
from qunyou.chat.line import Line
from qunyou.config.blocked import blocked_word

MAX_STORED_CHARS = 20_000
REMEMBERED = 10_000


class Intake:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._seen = set(parts.store.lines.fingerprints(REMEMBERED // 5))
        self._seen_before: set[int] = set()
        self._names: dict[tuple[Chat, str], str] = {}
        self.on_waiting: list[Callable[[Chat], None]] = []
        parts.store.lines.on_forget.append(lambda _: self._names.clear())

    def admits(self, message: Incoming) -> bool:
        """False for echoes, groups off the whitelist, and groups that another account serves."""
        parts, chat = self._parts, message.chat
        if message.user_id in parts.accounts.connected:
            return False
        whitelist = parts.config.settings.agent_chat_whitelist
        if whitelist and chat.is_group and not chat.is_pretend and chat.id not in whitelist:
            return False
        known = parts.store.chats.get(chat)
        title = message.title or (known.title if known else "")
        if not known:
            self._meet(message)
        elif (known.account, known.title) != (message.account, title):
            other = known.account != message.account
            if other and chat.is_group and parts.accounts.is_up(known.account):
                return False
            parts.store.chats.put(chat, account=message.account, title=title)
        return True

    def is_served(self, chat: Chat) -> bool:
        known = self._parts.store.chats.get(chat)
        owners = (
            not chat.is_group and chat.platform == "qq" and chat.id in self._parts.config.owners
        )
        return owners or bool(known and known.standing == "served")

    def sender(self, message: Incoming) -> Sender:
        """An owner's bare id means QQ; elsewhere it is written `platform:id`."""
        platform, name = message.chat.platform, message.name
        key = message.user_id if platform == "qq" else f"{platform}:{message.user_id}"
        if blocked_word(self._parts.config.settings, name):
            name = stand_in(message.user_id)
        access = Access.OWNER if key in self._parts.config.owners else message.role
        return Sender(message.user_id, name, access)

    def name_of(self, chat: Chat, user_id: str) -> str | None:
        name = self._parts.store.chats.name_of(chat, user_id)
        blocked = name and blocked_word(self._parts.config.settings, name)
        return stand_in(user_id) if blocked else name

    def line(self, message: Incoming, sender: Sender) -> Line | None:
        """None for a message that was delivered before."""
        store, stale = self._parts.store, is_stale(message)
        mark = _fingerprint(message) if message.alias else None
        if mark and self._is_repeat(mark, message, stale):
            return None
        text = message.text
        if len(text) > MAX_STORED_CHARS:
            text = f"{text[:MAX_STORED_CHARS]}[超过 {MAX_STORED_CHARS} 字的部分没有保存]"
        when = message.time if stale else time.time()
        line = Line(store.new_id(), message.chat, when, sender.id, sender.name, text)
        line.alias, line.media, line.fingerprint = message.alias, message.media, mark
        return line

    def note_names(self, message: Incoming, line: Line) -> None:
        key = (line.chat, line.user_id)
        if self._names.get(key) == line.name:
            return
        if len(self._names) >= REMEMBERED:
            self._names.clear()
        self._names[key] = line.name
        chats, nickname = self._parts.store.chats, message.nickname
        if nickname not in ("", line.name) and not blocked_word(
            self._parts.config.settings, nickname
        ):
            chats.note_name(line.chat, line.user_id, nickname, line.time - 0.001)
        chats.note_name(line.chat, line.user_id, line.name, line.time)

    def _meet(self, message: Incoming) -> None:
        chat, settings = message.chat, self._parts.config.settings
        chosen = chat.is_group and chat.id in settings.agent_chat_whitelist
        waits = settings.new_chats == "ask" and not (
            chosen or chat.is_pretend or self.is_served(chat)
        )
        standing = "waiting" if waits else "served"
        self._parts.store.chats.put(
            chat, title=message.title, account=message.account, standing=standing
        )
        for listener in self.on_waiting if waits else ():
            listener(chat)

    def _is_repeat(self, mark: int, message: Incoming, stale: bool) -> bool:
        if mark in self._seen or mark in self._seen_before:
            return True
        if len(self._seen) >= REMEMBERED:
            self._seen, self._seen_before = set(), self._seen
        self._seen.add(mark)
        stored = self._parts.store.lines.by_alias(message.chat, message.alias) if stale else []
        return any(line.fingerprint == mark for line in stored)


def stand_in(user_id: str) -> str:
    """A name for someone whose own holds a blocked word."""
    return f"成员{user_id[-4:]}"


def _fingerprint(message: Incoming) -> int:
    """Platform ids can collide, so the speaker and the words count too."""
    facts = f"{message.chat.key}\0{message.alias}\0{message.user_id}\0{message.words}"
    return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=7).digest())
