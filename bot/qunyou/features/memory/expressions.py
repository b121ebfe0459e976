"""The owner, or an importer, adds to a chat's expressions or rules on them."""

import time
from collections.abc import Sequence
from zlib import crc32

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.trash import DISPLACED, Copy, Restorer
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import expression_rows as rows
from qunyou.features.memory import notes
from qunyou.features.memory.expression_learning import MAX_CHARS, MAX_IN_FORCE
from qunyou.features.memory.expression_rows import IN_FORCE, Expression, Status
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import is_kept


class Expressions:
    """What the owner approved or wrote cites no line, and so outlives them all."""

    def __init__(self, bot: Host[MemorySettings]) -> None:
        self._bot, self._database = bot, bot.store.database
        bot.trash.kinds["expression"] = Restorer("说话方式", self._restore)

    async def of(self, chat: Chat) -> list[Expression]:
        """Those that the owner has yet to look at, then the newest."""
        known = await self._database.read(lambda c: rows.of_chat(c, chat.key))
        shown = (one for one in known.values() if one.status != "deleted")
        return sorted(shown, key=lambda one: one.status != "learned")

    async def add(
        self, chat: Chat, situation: str, style: str, status: Status = "learned", dry: bool = False
    ) -> bool:
        """False, and nothing changes, if the chat has it already or the owner ruled it out.

        Raises `UserError` if it is empty, too long or blocked, or if the chat has too many.
        """
        new = self._new(chat, situation, style, status)

        def change(connection: Connection) -> bool:
            known = rows.of_chat(connection, chat.key)
            if new.key in known or (
                status in IN_FORCE and rows.is_ruled_out(known.values(), new.key)
            ):
                return False
            if not dry:
                _save(connection, new)
            return True

        return await (self._database.read(change) if dry else self._database.write(change))

    async def write(self, chat: Chat, situation: str, style: str, key: str = "") -> None:
        """The owner's own wording: a new one, or one in place of that under `key`."""
        new = self._new(chat, situation, style, "owner")

        def change(connection: Connection) -> None:
            known = rows.of_chat(connection, chat.key)
            if new.key != key and (same := known.get(new.key)) and same.status == "owner":
                raise UserError(f"“{same.style}”已经有了，请在列表里修改那一条")
            if old := known.get(key):
                self._put_away(connection, old, "修改前的样子")
            _save(connection, new)

        await self._database.write(change)

    async def judge(self, chat: Chat, key: str, status: Status | None, seen: str) -> None:
        """Approve, reject or delete. None takes a rejection back. `seen` is its `fingerprint`."""

        def change(connection: Connection) -> None:
            if not (old := rows.of_chat(connection, chat.key).get(key)):
                raise UserError("这一条已经不在了，可能随原来的消息删除了")
            if seen != fingerprint(old):
                raise UserError(f"“{old.style}”刚在别处改过，请看过现在的样子再决定")
            if status == "owner" and not old.situation:
                raise UserError("它的场合已经随原来的消息删除了，请点“修改”写一个")
            if status == "deleted":
                self._put_away(connection, old, "删除")
            elif status == "rejected":
                rows.save(connection, old._replace(status=status))
            elif status:
                _save(connection, old._replace(status=status))
            else:
                rows.drop(connection, [old.id])

        await self._database.write(change)

    async def clear(self, chat: Chat) -> None:
        await self._database.write(lambda c: rows.clear(c, chat.key, rulings=True))

    def _new(self, chat: Chat, situation: str, style: str, status: Status) -> Expression:
        situation, style = (" ".join(text.split()) for text in (situation, style))
        if not (situation and rows.key_of(style)):
            raise UserError("场合和说法都不能空着")
        if max(len(situation), len(style)) > MAX_CHARS:
            raise UserError(f"场合和说法各最多 {MAX_CHARS} 个字")
        if blocked_word(self._bot.config.settings, f"{situation} {style}"):
            raise UserError("内容含有屏蔽词")
        id_, key = self._bot.store.new_id(), rows.key_of(style)
        return Expression(id_, chat.key, key, style, situation, status, time.time())

    def _put_away(self, connection: Connection, old: Expression, why: str) -> None:
        """Its words stay, so that it is not learned again."""
        if old.situation:
            lines, chat = notes.cited_by(connection, [old.id])[old.id], Chat.parse(old.chat)
            copy = Copy("expression", old.style, why, old.situation, old, chat=chat, lines=lines)
            self._bot.trash.add(connection, copy)
        _save(connection, old._replace(style="", situation="", status="deleted"))

    async def _restore(self, copy: Copy) -> str:
        kept = Expression(*copy.data)._replace(id=self._bot.store.new_id())

        def change(connection: Connection) -> None:
            if not all(is_kept(connection, line) for line in copy.lines):
                raise UserError("它来自已经删除的消息，无法找回")
            if old := rows.of_chat(connection, kept.chat).get(kept.key):
                self._put_away(connection, old, DISPLACED)
            _save(connection, kept, [*copy.lines])

        await self._database.write(change)
        return f"已找回“{kept.style}”"


def fingerprint(expression: Expression) -> str:
    said = f"{expression.status} {expression.style} {expression.situation}"
    return f"{crc32(said.encode(errors='replace')):x}"


def _save(connection: Connection, new: Expression, lines: Sequence[int] = ()) -> None:
    """In place of whatever has its key."""
    known = rows.of_chat(connection, new.chat)
    old = known.pop(new.key, None)
    count = sum(one.status in IN_FORCE for one in known.values())
    if new.status in IN_FORCE and count >= MAX_IN_FORCE:
        raise UserError(f"一个会话最多 {MAX_IN_FORCE} 条说话方式，请先拒绝或删除一些")
    rows.drop(connection, [old.id] if old else [])
    rows.save(connection, new)
    notes.cite(connection, new.id, lines)
