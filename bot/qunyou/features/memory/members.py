"""What the store holds on a chat's members: names, lines, and the wish not to be remembered."""

from array import array
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from qunyou.chat.types import IMPORTED, Chat, Line
from qunyou.features.memory.index import WAITING, is_line_of, partitions_of
from qunyou.features.memory.tables import entries, forgotten_imports, opt_outs, tallies
from qunyou.store.lines import as_lines
from qunyou.store.sqlite import Prepared, insert_new, listed
from qunyou.store.tables import lines, names

MAX_COUNTED = 10_000

NAMES = select(names.c.user_id, names.c.name).where(names.c.chat.in_(listed("chats")))
EVERYONE = Prepared(NAMES.order_by(names.c.time))
SOME = Prepared(NAMES.where(names.c.user_id.in_(listed("users"))).order_by(names.c.time))


class Census(NamedTuple):
    """By user id. The bot's lines and the episodes count under ""."""

    lines: dict[str, int]
    latest: dict[str, float]
    notes: dict[str, int]
    waiting: int
    """Lines that no digest has read yet, up to `MAX_COUNTED`."""


def names_in(
    connection: Connection, chats: Sequence[str], users: Collection[str] | None = None
) -> list[tuple[str, str]]:
    """(user id, name), oldest first: the last name of each person is the current one."""
    if users is None:
        return EVERYONE.rows(connection, chats=list(chats))
    return SOME.rows(connection, chats=list(chats), users=list(users))


def add_old_names(connection: Connection, old: Sequence[tuple[str, str, str, float]]) -> None:
    """Note (chat, user id, name, time) of the past, without making a known name seem older."""
    insert_new(connection, names, [dict(zip(names.c.keys(), row, strict=True)) for row in old])


def drop_names(connection: Connection, chat: str, user_id: str | None) -> None:
    whose = {} if user_id is None else {"user_id": user_id}
    connection.execute(delete(names).filter_by(chat=chat, **whose))


def census(connection: Connection, chat: str) -> Census:
    rows = {
        partition.kind: connection.execute(select(tallies).filter_by(partition=partition.id)).all()
        for partition in partitions_of(connection, [chat])
    }
    waiting = select(entries.c.time).where(is_line_of(chat), WAITING).limit(MAX_COUNTED)
    return Census(
        {row.user_id: row.size for row in rows.get("lines", ())},
        {row.user_id: row.latest for row in rows.get("lines", ())},
        {row.user_id: row.size for row in rows.get("notes", ())},
        connection.scalar(select(func.count()).select_from(waiting.subquery())) or 0,
    )


def line_ids(
    connection: Connection, chat: str, span: tuple[float, float], users: Collection[str] | None
) -> Sequence[int]:
    """Lines of a period, hidden ones too. With `users`: theirs, and the bot's answers to them."""
    query = select(lines.c.id).where(
        lines.c.chat == chat, lines.c.time >= span[0], lines.c.time < span[1]
    )
    if users is None:
        return array("q", connection.scalars(query))
    theirs = query.where(lines.c.user_id.in_(users))
    runs = theirs.with_only_columns(lines.c.run_id).where(lines.c.run_id.is_not(None))
    # In private every run speaks to that person, even one that no line of theirs triggered.
    alone = not (place := Chat.parse(chat)).is_group and place.id in users
    unasked = lines.c.run_id.is_not(None) & (lines.c.time < span[1]) & alone
    answers = select(lines.c.id).where(
        lines.c.chat == chat,
        lines.c.time >= span[0],
        lines.c.bot,
        lines.c.run_id.in_(runs) | unasked,
    )
    return array("q", chain(connection.scalars(theirs), connection.scalars(answers)))


def first_lines(connection: Connection, chat: str, start: float, end: float) -> tuple[int, ...]:
    """Each speaker's first visible line of a period."""
    query = (
        select(func.min(lines.c.id))
        .where(lines.c.chat == chat, lines.c.hidden == "")
        .group_by(lines.c.user_id)
    )
    return tuple(connection.scalars(query.where(lines.c.time.between(start, end))))


def with_aliases(connection: Connection, chat: Chat, aliases: Collection[str]) -> list[Line]:
    query = select(lines).where(lines.c.chat == chat.key, lines.c.alias.in_(aliases))
    return as_lines(connection.execute(query), chat)


def bar_imports(connection: Connection, going: Sequence[Line], *, by_owner: bool) -> None:
    """Importing their file again must not bring forgotten lines back."""
    imported = (line for line in going if line.verdict == IMPORTED)
    rows = [{"chat": x.chat.key, "alias": x.alias, "by_owner": by_owner} for x in imported]
    insert_new(connection, forgotten_imports, rows)


def barred(connection: Connection, chat: Chat, aliases: Collection[str]) -> set[str]:
    query = select(forgotten_imports.c.alias).filter_by(chat=chat.key)
    return set(connection.scalars(query.where(forgotten_imports.c.alias.in_(aliases))))


def unbar_imports(connection: Connection, chat: str) -> None:
    """Only those that the owner deleted."""
    connection.execute(delete(forgotten_imports).filter_by(chat=chat, by_owner=True))


def opted_out(connection: Connection) -> set[tuple[str, str]]:
    return {(chat, user_id) for chat, user_id in connection.execute(select(opt_outs))}


def set_opted_out(connection: Connection, chat: str, user_id: str, value: bool) -> None:
    if value:
        insert_new(connection, opt_outs, [{"chat": chat, "user_id": user_id}])
    else:
        connection.execute(delete(opt_outs).filter_by(chat=chat, user_id=user_id))
