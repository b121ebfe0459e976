"""Which lines are a chat's present story. The others are hidden from prompts and lookups."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, select, update

from qunyou.chat.types import IMPORTED, Chat, Line
from qunyou.config.current import Config
from qunyou.features.memory.memory import Memory
from qunyou.features.stories.tables import played
from qunyou.store.lines import ASIDE, BY_IDS, CHUNK, NEWEST_FIRST, as_lines, is_visible
from qunyou.store.sqlite import insert_new
from qunyou.store.tables import lines


def note_played(config: Config, connection: Connection, stored: Sequence[Line]) -> None:
    settings = config.settings
    playing = {chat for chat in {x.chat for x in stored} if settings.of(chat).roleplay}
    if playing:
        add(connection, [x for x in stored if x.chat in playing and x.verdict != IMPORTED])


def add(connection: Connection, said: Sequence[Line]) -> None:
    if rows := [{"chat": x.chat.key, "line_id": x.id} for x in said if x.chat.is_group]:
        insert_new(connection, played, rows)


def anchor(connection: Connection, chat: Chat, cited: Collection[int]) -> None:
    """A group that played before it had stories has only a state that has `cited` its lines.

    A save needs lines, so its last turn counts as played.
    """
    if not chat.is_group or has_begun(connection, chat):
        return
    if any(is_visible(connection, line) for line in cited):
        shown = select(lines).filter_by(chat=chat.key, hidden="")
        answered = shown.with_only_columns(lines.c.run_id).where(lines.c.bot).correlate(None)
        asked = shown.where(~lines.c.bot, lines.c.run_id.in_(answered)).order_by(*NEWEST_FIRST)
        if last := connection.execute(asked.limit(1)).first():
            add(connection, as_lines(connection.execute(shown.filter_by(run_id=last.run_id))))


def latest(connection: Connection, chat: Chat, since: float, limit: int) -> list[Line]:
    """From the position `since` on, oldest first."""
    query = _present(chat).where(lines.c.position >= since).order_by(*NEWEST_FIRST).limit(limit)
    return as_lines(connection.execute(query), chat)[::-1]


def present_ids(connection: Connection, chat: Chat) -> list[int]:
    return sorted(connection.scalars(_present(chat).with_only_columns(lines.c.id)))


def has_begun(connection: Connection, chat: Chat) -> bool:
    """Whether it is more than a greeting."""
    return bool(connection.scalar(select(_present(chat).where(~lines.c.bot).exists())))


def load(connection: Connection, ids: Collection[int]) -> Iterator[list[Line]]:
    """Those that are neither forgotten nor refused, a few hundred at a time."""
    ordered = sorted(ids)
    for start in range(0, len(ordered), CHUNK):
        found = as_lines(connection.execute(BY_IDS, {"ids": ordered[start : start + CHUNK]}))
        if found := [line for line in found if line.hidden in ("", ASIDE)]:
            yield sorted(found, key=lambda line: line.position)


def set_aside(connection: Connection, memory: Memory, ids: Collection[int]) -> None:
    for some in load(connection, ids):
        _hide(connection, some, ASIDE)
        memory.aside.put_away(connection, some)


def bring_back(connection: Connection, memory: Memory, ids: Collection[int]) -> None:
    for some in load(connection, ids):
        hidden = [line for line in some if line.hidden]
        _hide(connection, hidden, "")
        memory.aside.bring_back(connection, hidden)


def _hide(connection: Connection, some: Sequence[Line], why: str) -> None:
    connection.execute(update(lines).where(lines.c.id.in_([x.id for x in some])), {"hidden": why})


def _present(chat: Chat) -> Select[Any]:
    query = select(lines).where(lines.c.chat == chat.key, lines.c.hidden == "")
    if not chat.is_group:
        return query
    return query.join(played, (played.c.chat == chat.key) & (played.c.line_id == lines.c.id))
