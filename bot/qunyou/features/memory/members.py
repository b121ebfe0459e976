"""What the store holds on a chat's members: names, lines, and the wish not to be remembered."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from qunyou.chat.types import Chat, Line
from qunyou.features.memory.index import WAITING, is_line_of
from qunyou.features.memory.tables import entries, notes, opt_outs
from qunyou.store.lines import as_lines
from qunyou.store.sqlite import Prepared, insert_new, listed
from qunyou.store.tables import lines, names

NAMES = select(names.c.user_id, names.c.name).where(names.c.chat.in_(listed("chats")))
EVERYONE = Prepared(NAMES.order_by(names.c.time))
SOME = Prepared(NAMES.where(names.c.user_id.in_(listed("users"))).order_by(names.c.time))


class Census(NamedTuple):
    """By user id. The bot's lines and the episodes count under ""."""

    lines: dict[str, int]
    latest: dict[str, float]
    notes: dict[str, int]
    waiting: int
    """Lines that no digest has read yet."""


def names_in(
    connection: Connection, chats: Sequence[str], users: Collection[str] | None = None
) -> list[tuple[str, str]]:
    """(user id, name), oldest first: the last name of each person is the current one."""
    if users is None:
        return EVERYONE.rows(connection, chats=list(chats))
    return SOME.rows(connection, chats=list(chats), users=list(users))


def add_old_names(connection: Connection, old: Sequence[Line]) -> None:
    """Note the names on lines of the past, without making a known name seem older."""
    latest = {(line.chat.key, line.user_id, line.name): line.time for line in old}
    rows = [dict(zip(names.c.keys(), (*key, time), strict=True)) for key, time in latest.items()]
    insert_new(connection, names, rows)


def drop_names(connection: Connection, chat: str, user_id: str | None) -> None:
    whose = {} if user_id is None else {"user_id": user_id}
    connection.execute(delete(names).filter_by(chat=chat, **whose))


def census(connection: Connection, chat: str) -> Census:
    said_here = is_line_of(chat)
    spoken = select(entries.c.user_id, func.count(), func.max(entries.c.time)).where(said_here)
    noted = select(notes.c.subject, func.count()).where(notes.c.chat == chat)
    rows = connection.execute(spoken.group_by(entries.c.user_id)).all()
    return Census(
        {user: count for user, count, _ in rows},
        {user: time for user, _, time in rows},
        {row[0]: row[1] for row in connection.execute(noted.group_by(notes.c.subject))},
        connection.scalar(select(func.count()).where(said_here, WAITING)) or 0,
    )


def line_ids(
    connection: Connection, chat: str, span: tuple[float, float], users: Collection[str] | None
) -> list[int]:
    """Lines of a period, hidden ones too. With `users`: theirs, and the bot's answers to them."""
    query = select(lines.c.id).where(
        lines.c.chat == chat, lines.c.time >= span[0], lines.c.time < span[1]
    )
    if users is None:
        return list(connection.scalars(query))
    theirs = query.where(lines.c.user_id.in_(users))
    runs = theirs.with_only_columns(lines.c.run_id).where(lines.c.run_id.is_not(None))
    answers = select(lines.c.id).where(
        lines.c.chat == chat, lines.c.time >= span[0], lines.c.bot, lines.c.run_id.in_(runs)
    )
    return [*connection.scalars(theirs), *connection.scalars(answers)]


def with_aliases(connection: Connection, chat: Chat, aliases: Collection[str]) -> list[Line]:
    query = select(lines).where(lines.c.chat == chat.key, lines.c.alias.in_(aliases))
    return as_lines(connection.execute(query), chat)


def opted_out(connection: Connection) -> set[tuple[str, str]]:
    return {(chat, user_id) for chat, user_id in connection.execute(select(opt_outs))}


def set_opted_out(connection: Connection, chat: str, user_id: str, value: bool) -> None:
    if value:
        insert_new(connection, opt_outs, [{"chat": chat, "user_id": user_id}])
    else:
        connection.execute(delete(opt_outs).filter_by(chat=chat, user_id=user_id))
