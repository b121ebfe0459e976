"""Lines that were imported before their speaker was known to be the bot."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select, update

from qunyou.chat.types import IMPORTED, Chat
from qunyou.features.memory import index, members
from qunyou.features.memory.tables import partitions, tallies
from qunyou.store.database import Database
from qunyou.store.tables import lines


async def claim(database: Database, accounts: Collection[str], chats: Iterable[Chat]) -> None:
    """Make them its own, in those of the chats where one of `accounts` counts as a member."""
    speakers = (
        select(partitions.c.chat, tallies.c.user_id)
        .join_from(tallies, partitions, partitions.c.id == tallies.c.partition)
        .where(partitions.c.kind == "lines", tallies.c.user_id.in_({*accounts} - {""}))
        .where(partitions.c.chat.in_([chat.key for chat in chats]))
    )

    def save(connection: Connection) -> None:
        for chat, account in connection.execute(speakers).all():
            theirs = update(lines).filter_by(chat=chat, user_id=account, verdict=IMPORTED)
            if ids := connection.scalars(theirs.values(bot=True).returning(lines.c.id)).all():
                index.give_to_bot(connection, ids, account)
                members.drop_names(connection, chat, account)

    if await database.read(lambda connection: connection.execute(speakers).all()):
        await database.write(save)
