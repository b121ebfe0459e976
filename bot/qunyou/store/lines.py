"""Every line of every served chat."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from qunyou.chat.types import Chat, Line, Media
from qunyou.store.database import Database, StoreError
from qunyou.store.sqlite import Prepared, upsert
from qunyou.store.tables import activity, lines

CHUNK = 500
STEP = 1e-5
"""The least by which one position follows another."""

IN_CHAT = select(lines).where(lines.c.chat == bindparam("chat"))
NEWEST_FIRST = (lines.c.position.desc(), lines.c.id.desc())
RECENT = Prepared(
    IN_CHAT.where(lines.c.position >= bindparam("since"), lines.c.hidden == "")
    .order_by(*NEWEST_FIRST)
    .limit(bindparam("limit"))
)
LAST = Prepared(select(func.max(lines.c.position)).where(lines.c.chat == bindparam("chat")))
BY_ALIAS = Prepared(IN_CHAT.where(lines.c.alias == bindparam("alias")))
BY_IDS = select(lines).where(lines.c.id.in_(bindparam("ids", expanding=True)))
AMEND = update(lines).where(lines.c.id == bindparam("line"))


Reason = Literal["recall", "retention", "opt-out", "refusal", "owner"]
"""Why lines are forgotten: their author took them back, they grew old, their author does not want
to be remembered, the provider refuses them, or the owner or an admin said so."""
REFUSED = "被模型服务商拒绝"
ASIDE = "不在现在的故事里"
"""Why a line is hidden that was taken back, or belongs to a conversation that may be resumed."""


class Lines:
    """Reads here see lines that are still waiting to be written."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._new = database.batch(self.insert)
        self._amended = database.batch(_amend)
        self.going: set[int] = set()
        """Forgotten, but still in the database. Whoever reads it directly must pass them over."""
        self._last: dict[Chat, float] = {}
        self.on_insert: list[Callable[[Connection, Sequence[Line]], None]] = []
        self.on_reword: list[Callable[[Connection, Line, Line], None]] = []
        self.on_remove: list[Callable[[Connection, Sequence[Line], Reason], None]] = []
        """Given at most `CHUNK` lines at a time, some of which may be hidden already."""
        self.on_forget: list[Callable[[set[int]], None]] = []
        """Told on the event loop, as soon as lines are to be forgotten."""

    def when_saved(self, listener: Callable[[set[int]], None]) -> None:
        self._new.on_saved = lambda saved: listener({line.id for line in saved})

    def unsaved(self, chat: Chat) -> list[Line]:
        return [line for line in self._new.rows if line.chat == chat and line.id not in self.going]

    def last_position(self, chat: Chat) -> float:
        if chat not in self._last:
            ((last,),) = self._database.peek(lambda c: LAST.rows(c, chat=chat.key))
            self._last[chat] = last or 0
        return self._last[chat]

    def next_position(self, chat: Chat) -> float:
        """For what happens now: after all that the chat has had, whatever the clock says."""
        position = self._last[chat] = max(time.time(), self.last_position(chat) + STEP)
        return position

    def add(self, line: Line) -> None:
        self._last[line.chat] = max(self.last_position(line.chat), line.position)
        self._new.add(line)

    def amend(self, line: Line) -> None:
        """Save the line's changed `verdict` and `run_id`."""
        self._amended.add(line)

    async def reword(self, line: Line) -> None:
        """Save the line's new `text` and `media`, unless it is gone or hidden."""
        await self._database.write(lambda c: self.reword_in(c, line))

    def reword_in(self, connection: Connection, line: Line) -> None:
        """For a caller with its own transaction."""
        found = as_lines(connection.execute(BY_IDS, {"ids": [line.id]}))
        for old in (old for old in found if not old.hidden):
            media = _row(line)["media"]
            connection.execute(AMEND, {"line": line.id, "text": line.text, "media": media})
            for hook in self.on_reword:
                hook(connection, old, line)

    def insert(self, connection: Connection, new: Sequence[Line]) -> None:
        """For a caller with its own transaction, such as an import."""
        if not new:
            return
        connection.execute(insert(lines), [_row(line) for line in new])
        # A notice is no reply, and neither is what failed to send.
        counted = (line for line in new if not (line.bot and line.hidden))
        counts = Counter((int(line.time // 3600), line.chat, line.bot) for line in counted)
        hours = [
            {"hour": hour, "chat": chat.key, "heard": count * (not bot), "said": count * bot}
            for (hour, chat, bot), count in counts.items()
        ]
        upsert(connection, activity, hours, add=True)
        visible = [line for line in new if not line.hidden]
        for hook in self.on_insert:
            hook(connection, visible)

    def recent(self, chat: Chat, limit: int, since: float = 0) -> list[Line]:
        """The newest visible lines from the position `since` on, oldest first."""
        found = self._find(RECENT, chat, since=since, limit=limit)
        visible = [line for line in found if line.position >= since and not line.hidden]
        return sorted(visible, key=lambda line: (line.position, line.id))[-limit:]

    def by_alias(self, chat: Chat, alias: str) -> list[Line]:
        """Platform ids can collide, so there may be several: newest first."""
        found = self._find(BY_ALIAS, chat, alias=alias)
        matching = [line for line in found if line.alias == alias]
        return sorted(matching, key=lambda line: line.position, reverse=True)

    def get(self, ids: Iterable[int]) -> dict[int, Line]:
        """Those of the lines that still exist, hidden ones included."""
        if not (wanted := set(ids) - self.going):
            return {}
        rows = self._database.peek(lambda c: c.execute(BY_IDS, {"ids": list(wanted)}).all())
        waiting = [line for line in self._new.rows if line.id in wanted]
        return {line.id: line for line in (*as_lines(rows), *waiting)}

    async def page(
        self, chat: Chat, limit: int, before: float | None = None, *, aside: bool = True
    ) -> list[Line]:
        """For the owner: hidden lines too, newest first. `before` is a position."""
        query = IN_CHAT.order_by(*NEWEST_FIRST).limit(limit)
        if not aside:
            query = query.where(lines.c.hidden != ASIDE)
        if before is not None:
            query = query.where(lines.c.position < before)
        return await self._database.read_fresh(
            lambda c: as_lines(c.execute(query, {"chat": chat.key}))
        )

    async def forget(self, ids: Iterable[int], reason: Reason) -> int:
        """Delete lines and all that was derived from them; return how many there were.

        After a refusal the lines themselves stay, hidden, for the owner. If the disk refuses,
        they leave history now and the database when it recovers.
        """

        def remove(chunk: list[int], connection: Connection) -> int:
            going = as_lines(connection.execute(BY_IDS, {"ids": chunk}))
            for hook in self.on_remove if going else ():
                hook(connection, going, reason)
            hide = reason == "refusal"
            statement = update(lines).values(hidden=REFUSED) if hide else delete(lines)
            connection.execute(statement.where(lines.c.id.in_(chunk)))
            return len(going)

        wanted, count = list(ids), 0
        chunks = [wanted[start : start + CHUNK] for start in range(0, len(wanted), CHUNK)]
        self.going.update(wanted)
        try:
            for listener in self.on_forget:
                listener(set(wanted))
            while chunks:
                count += await self._database.write(partial(remove, chunks[0]))
                del chunks[0]
        except StoreError:
            for chunk in chunks:
                self._database.defer(partial(remove, chunk))
            count, wanted = count + sum(map(len, chunks)), []
        finally:
            self.going.difference_update(wanted)
        return count

    def fingerprints(self, limit: int) -> list[int]:
        """Those of the lines that arrived last, oldest first."""
        newest = select(lines.c.fingerprint).order_by(lines.c.id.desc()).limit(limit)
        return [mark for mark in self._database.peek(lambda c: [*c.scalars(newest)])[::-1] if mark]

    def _find(self, query: Prepared, chat: Chat, **values: object) -> Iterable[Line]:
        rows = self._database.peek(lambda c: query.rows(c, chat=chat.key, **values))
        found = {line.id: line for line in as_lines(rows, chat)}
        found.update((line.id, line) for line in self.unsaved(chat))
        return [line for line in found.values() if line.id not in self.going]


def is_visible(connection: Connection, line_id: int) -> bool:
    """A line may be recalled while something is being made from it."""
    query = select(lines.c.id).where(lines.c.id == line_id, lines.c.hidden == "")
    return connection.scalar(query) is not None


def is_kept(connection: Connection, line_id: int) -> bool:
    """Visible or set aside: nobody has had it forgotten."""
    query = select(lines.c.id).where(lines.c.id == line_id, lines.c.hidden.in_(("", ASIDE)))
    return connection.scalar(query) is not None


def as_lines(rows: Iterable[Sequence[Any]], chat: Chat | None = None) -> list[Line]:
    """Lines from rows of `select(lines)`. Naming their `chat` saves parsing it."""
    found = []
    for id_, key, when, user, name, text, bot, alias, quote, media, *rest in rows:
        attached = tuple(Media(*item) for item in json.loads(media)) if media else ()
        where, bot = chat or Chat.parse(key), bool(bot)
        found.append(Line(id_, where, when, user, name, text, bot, alias, quote, attached, *rest))
    return found


def _row(line: Line) -> dict[str, Any]:
    row = {name: getattr(line, name) for name in Line.__slots__}
    return row | {"chat": line.chat.key, "media": json.dumps(line.media) if line.media else ""}


def _amend(connection: Connection, amended: Sequence[Line]) -> None:
    changes = [
        {"line": line.id, "verdict": line.verdict, "run_id": line.run_id} for line in amended
    ]
    connection.execute(AMEND, changes)
