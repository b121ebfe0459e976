"""What the store holds on a chat's members: names, lines, and the wish not to be remembered."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, func, select

from qunyou.chat.line import Line
from qunyou.store.schema.core import lines, names
from qunyou.store.schema.memory import entries, opt_outs, shelves
from qunyou.store.sqlite import insert_new


def names_in(
    connection: Connection, chats: Sequence[str], users: Collection[str] | None = None
) -> list[tuple[str, str]]:
    """(user id, name), oldest first: the last name of each person is the current one."""
    query = select(names.c.user_id, names.c.name).where(names.c.chat.in_(chats))
    if users is not None:
        query = query.where(names.c.user_id.in_(users))
    return list(connection.execute(query.order_by(names.c.time)).tuples())


def add_old_names(connection: Connection, old: Sequence[Line]) -> None:
    """Note the names on lines of the past, without making a known name seem older."""
    latest = {(line.chat.key, line.user_id, line.name): line.time for line in old}
    rows = [dict(zip(names.c.keys(), (*key, time), strict=True)) for key, time in latest.items()]
    insert_new(connection, names, rows)


def drop_names(connection: Connection, chat: str, user_id: str | None) -> None:
    statement = delete(names).where(names.c.chat == chat)
    connection.execute(
        statement if user_id is None else statement.where(names.c.user_id == user_id)
    )


def spoken(connection: Connection, chat: str) -> dict[str, tuple[int, float]]:
    """How many remembered lines each member has, and the time of the latest."""
    shelf = select(shelves.c.id).where(shelves.c.chat == chat, shelves.c.kind == "lines")
    query = (
        select(entries.c.user_id, func.count(), func.max(entries.c.time))
        .where(entries.c.shelf == shelf.scalar_subquery(), entries.c.user_id != "")
        .group_by(entries.c.user_id)
    )
    return {user: (count, time) for user, count, time in connection.execute(query)}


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


def known_aliases(connection: Connection, chat: str, aliases: Collection[str]) -> list[Row[Any]]:
    """(alias, verdict, user id, text) of the lines that have one of these aliases."""
    query = select(lines.c.alias, lines.c.verdict, lines.c.user_id, lines.c.text)
    return list(connection.execute(query.where(lines.c.chat == chat, lines.c.alias.in_(aliases))))


def opted_out(connection: Connection) -> set[tuple[str, str]]:
    return set(connection.execute(select(opt_outs)).tuples())


def set_opted_out(connection: Connection, chat: str, user_id: str, value: bool) -> None:
    if value:
        insert_new(connection, opt_outs, [{"chat": chat, "user_id": user_id}])
    else:
        connection.execute(delete(opt_outs).filter_by(chat=chat, user_id=user_id))
