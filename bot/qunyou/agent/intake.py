"""Whether a message is served at all, and the line that it becomes."""

import hashlib
import time
from collections import deque
from dataclasses import dataclass

from qunyou.agent.core import Core
from qunyou.agent.silence import NOT_LISTED
from qunyou.chat.types import Access, Chat, Line, Media, Sender
from qunyou.config.blocked import blocked_word

MAX_STORED_CHARS = 20_000
REMEMBERED = 10_000


@dataclass(slots=True)
class Incoming:
    """A message as an adapter hands it over."""

    chat: Chat
    account: str
    user_id: str
    name: str
    text: str
    """The whole message, with mentions and attachments as marks."""
    words: str
    """Only what was typed."""
    alias: str = ""
    time: float = 0
    """When the platform says that it was sent; 0 for now."""
    late: bool = False
    """It was missed when it was sent: it comes from a backlog, or from catching up."""
    position: float = 0
    """Where a missed message belongs in history; 0 for the end."""
    role: Access = Access.MEMBER
    rank: str = ""
    """群主 or 管理员, if the sender is one."""
    nickname: str = ""
    """The account's own name, where `name` is a group card."""
    title: str = ""
    to_me: bool = False
    """It mentions or pokes the bot."""
    mentions: tuple[str, ...] = ()
    """The ids of the others that it mentions."""
    quote: str | None = None
    media: tuple[Media, ...] = ()
    bare: bool = False
    """It is nothing but a mention of the bot."""
    invites: bool = False
    """It is a card that invites the bot to a group."""
    pokes: bool = False
    """It is no message, but a poke of the bot."""
    foreign: bool = False
    """It is a command of another plugin in this process."""


class Intake:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._seen = set(core.store.lines.fingerprints(REMEMBERED // 5))
        self._seen_before: set[int] = set()
        self.recalled: deque[tuple[Chat, str, str]] = deque(maxlen=200)
        """(chat, account, id) of messages that were recalled before they reached us."""
        self._names: dict[tuple[Chat, str], str] = {}
        core.store.lines.on_forget.append(lambda _: self._names.clear())

    def admits(self, message: Incoming) -> bool:
        """False for echoes, groups off the whitelist, and groups that another account serves."""
        core, chat = self._core, message.chat
        if message.user_id in core.accounts.connected:
            return False
        known = core.store.chats.get(chat)
        other = known and known.account != message.account
        if known and other and chat.is_group and core.accounts.is_up(known.account):
            return False
        if core.store.health.owner_only and core.silence.unserved(chat):
            return False
        listed = core.silence.unserved(chat) != NOT_LISTED
        if not chat.is_group and core.silence.unheard(chat):
            core.store.bookmarks.skip(chat)  # An account that is away is not to fetch this time.
        if message.alias and message.time and (listed or known):
            core.store.bookmarks.passed(chat, message.account, message.alias, message.time)
        if not listed:
            return False
        if not known:
            self._meet(message)
        elif other or message.title not in ("", known.title):
            core.store.chats.put(chat, account=message.account, title=message.title or known.title)
        return True

    def sender(self, message: Incoming) -> Sender:
        """An owner's bare id means QQ; elsewhere it is written `platform:id`."""
        platform, name = message.chat.platform, message.name
        key = message.user_id if platform == "qq" else f"{platform}:{message.user_id}"
        if blocked_word(self._core.config.settings, name):
            name = stand_in(message.user_id)
        access = Access.OWNER if key in self._core.config.owners else message.role
        return Sender(message.user_id, name, access)

    def name_of(self, chat: Chat, user_id: str) -> str | None:
        name = self._core.store.chats.name_of(chat, user_id)
        blocked = name and blocked_word(self._core.config.settings, name)
        return stand_in(user_id) if blocked else name

    def line(self, message: Incoming, sender: Sender) -> Line | None:
        """None for a message that was delivered before."""
        store, alias = self._core.store, alias_of(message.chat, message.account, message.alias)
        mark = _fingerprint(message, alias) if alias else None
        if mark and self._is_repeat(mark, message):
            return None
        text = message.text
        if len(text) > MAX_STORED_CHARS:
            text = f"{text[:MAX_STORED_CHARS]}[超过 {MAX_STORED_CHARS} 字的部分没有保存]"
        when = message.time if message.late else time.time()
        line = Line(store.new_id(), message.chat, when, sender.id, sender.name, text)
        line.alias, line.media, line.fingerprint = alias, message.media, mark
        line.position = message.position or store.lines.next_position(message.chat)
        return line

    def note_command(self, message: Incoming, line: Line) -> None:
        if line.fingerprint:
            self._core.store.sends.note_command(_timed(line.fingerprint, message))

    def find(self, chat: Chat, account: str, message_id: str) -> list[Line]:
        """The lines that an account knows by this id, likeliest first."""
        aliases = dict.fromkeys((alias_of(chat, account, message_id), message_id))
        found = [line for key in aliases for line in self._core.store.lines.by_alias(chat, key)]
        return [line for line in found if account_of(line) in ("", account)]

    def note_names(self, message: Incoming, line: Line) -> None:
        key = (line.chat, line.user_id)
        if self._names.get(key) == line.name:
            return
        if len(self._names) >= REMEMBERED:
            self._names.clear()
        self._names[key] = line.name
        chats, nickname = self._core.store.chats, message.nickname
        if nickname not in ("", line.name) and not blocked_word(
            self._core.config.settings, nickname
        ):
            chats.note_name(line.chat, line.user_id, nickname, line.time - 0.001)
        chats.note_name(line.chat, line.user_id, line.name, line.time)

    def _meet(self, message: Incoming) -> None:
        core, chat, settings = self._core, message.chat, self._core.config.settings
        chosen = chat.is_group and chat.id in settings.agent_chat_whitelist
        welcome = chosen or chat.is_simulated or core.silence.is_owners(chat)
        approver = core.hooks.approver if settings.new_chats == "ask" and not welcome else None
        standing = "waiting" if approver else "served"
        core.store.chats.put(chat, title=message.title, account=message.account, standing=standing)
        if approver:
            approver.waiting(chat)

    def _is_repeat(self, mark: int, message: Incoming) -> bool:
        store = self._core.store
        if mark in self._seen or mark in self._seen_before:
            return True
        if mark in store.sends.earlier or _timed(mark, message) in store.sends.earlier:
            return True
        if len(self._seen) >= REMEMBERED:
            self._seen, self._seen_before = set(), self._seen
        self._seen.add(mark)
        if not message.late and not 0 < message.time <= store.bookmarks.at_start:
            return False
        stored = self.find(message.chat, message.account, message.alias)
        recalled = (message.chat, message.account, message.alias) in self.recalled
        return recalled or any(line.fingerprint == mark for line in stored)


def alias_of(chat: Chat, account: str, message_id: str) -> str:
    """Each account numbers messages by itself, and a person may write to several."""
    return f"{message_id}@{account}" if message_id and not chat.is_group else message_id


def account_of(line: Line) -> str:
    """The account that heard or said a private line, if that is known."""
    if line.chat.is_group:
        return ""
    return line.user_id if line.bot else line.alias.partition("@")[2]


def stand_in(user_id: str) -> str:
    """A name for someone whose own holds a blocked word."""
    return f"成员{user_id[-4:]}"


def _timed(mark: int, message: Incoming) -> int:
    """People repeat their commands word for word, and a client may start its ids again."""
    return mark ^ int(message.time)


def _fingerprint(message: Incoming, alias: str) -> int:
    """Platform ids can collide, so the speaker and the words count too."""
    facts = f"{message.chat.key}\0{alias}\0{message.user_id}\0{message.words}"
    return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=7).digest())
