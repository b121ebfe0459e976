"""How forgetting reaches saves, turns' records and summaries. A save's lines need nothing."""

import asyncio
from collections.abc import Collection, Sequence
from itertools import dropwhile
from typing import Any

from sqlalchemy import Connection, delete, select, update

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line
from qunyou.features.memory.members import names_in
from qunyou.features.stories import history, saves, state, summary, tables, turns
from qunyou.features.stories.casting import DESCRIPTIONS
from qunyou.features.stories.folding import Folder
from qunyou.features.stories.tables import changes, folds, played
from qunyou.prompt.personas import PLAYERS
from qunyou.store.lines import Reason


class Forgetting:
    def __init__(self, bot: Host, folder: Folder) -> None:
        self._store, self._folder = bot.store, folder
        self._loop = asyncio.get_running_loop()

    def lines(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        ids = {line.id for line in going}
        for chat in {line.chat for line in going}:
            connection.execute(
                delete(played).where(played.c.chat == chat.key, played.c.line_id.in_(ids))
            )
            _in_saves(connection, chat, ids, reason)
            _in_turns(connection, chat, ids, reason)
            if reason == "retention":
                # As with a note, a fold expires with the last of the lines that it was made from.
                old = folds.c.time <= max(line.time for line in going if line.chat == chat)
                connection.execute(delete(folds).where(folds.c.chat == chat.key, old))
            else:
                read = select(folds.c.id, folds.c.lines).filter_by(chat=chat.key)
                hit = {id_ for id_, lines in connection.execute(read) if ids.intersection(lines)}
                self._drop_folds(connection, chat, hit)

    def member(self, connection: Connection, chat: Chat, user_id: str | None) -> None:
        """All that is known of them goes, even if their lines had expired. None is everyone."""
        everyone = user_id is None or not chat.is_group
        read = connection.execute(select(folds.c.id, folds.c.people).filter_by(chat=chat.key))
        self._drop_folds(connection, chat, {n for n, who in read if everyone or user_id in who})
        if user_id is not None and not everyone:
            self._one_of_a_group(connection, chat, user_id)
            return
        for space in (DESCRIPTIONS, summary.SPACE):
            self._store.values(chat, space).write(connection, {}, replace=True)
        for one in saves.listed(connection, chat):
            saves.remove(connection, chat, one.id)
        turns.drop(connection, chat)

    def _one_of_a_group(self, connection: Connection, chat: Chat, user_id: str) -> None:
        """Their description, the names of their saves, and the owner's lines that name them."""
        descriptions, told = (self._store.values(chat, s) for s in (DESCRIPTIONS, summary.SPACE))
        others = {
            user: one for user, one in descriptions.read(connection).items() if user != user_id
        }
        descriptions.write(connection, others, replace=True)
        player = self._store.values(chat, PLAYERS).read(connection).get(user_id)
        names = [player, *(name for _, name in names_in(connection, [chat.key], [user_id]))]

        def without_them(kept: dict[str, Any]) -> dict[str, Any]:
            left = [p for p in kept.get("pinned", ()) if not any(n and n in p for n in names)]
            return kept and kept | {"pinned": left}

        told.write(connection, without_them(told.read(connection)))
        for one in saves.listed(connection, chat):
            new: dict[str, Any] = {"summary": without_them(one.summary)}
            if one.user_id == user_id:
                new |= {"user_id": "", "name": one.name if one.automatic else f"存档{one.id:x}"}
            connection.execute(update(tables.saves).filter_by(id=one.id), new)

    def _drop_folds(self, connection: Connection, chat: Chat, hit: Collection[int]) -> None:
        """With all that were made from them. The lines that are left are folded again."""
        if not hit:
            return
        chains = summary.chains(connection, self._store.database, chat)
        gone = {*hit, *(id_ for one in chains for id_ in dropwhile(lambda n: n not in hit, one))}
        for id_ in gone:
            connection.execute(delete(folds).filter_by(id=id_))
        # A run names the fold that it saw as it would a line.
        self._store.runs.blank_those_that_saw(connection, gone)
        self._folder.forgotten |= gone
        for listener in self._store.lines.on_forget:
            self._loop.call_soon_threadsafe(listener, gone)


def _in_saves(connection: Connection, chat: Chat, ids: set[int], reason: Reason) -> None:
    for one in saves.listed(connection, chat):
        saving = update(tables.saves).filter_by(id=one.id)
        if ids.intersection(one.cited):
            left = state.after_forgetting(saves.read(connection, one.id).state, ids, reason)
            connection.execute(saving, {"state": left, "cited": state.cited(left)})
        if one.last in ids:
            rest = history.load(connection, saves.lines_in(connection, one.id) - ids)
            if last := max((line.id for some in rest for line in some), default=0):
                connection.execute(saving, {"last": last})
            else:
                saves.remove(connection, chat, one.id)


def _in_turns(connection: Connection, chat: Chat, ids: set[int], reason: Reason) -> None:
    keys = select(changes.c.save, changes.c.asked, changes.c.cited).filter_by(chat=chat.key)
    for save, asked, cited in connection.execute(keys).all():
        place = {"chat": chat.key, "save": save, "asked": asked}
        if asked in ids and reason == "retention":
            connection.execute(delete(changes).filter_by(**place))
        elif ids.intersection(cited):
            sides = connection.execute(select(changes.c.before, changes.c.after).filter_by(**place))
            before, after = (state.after_forgetting(side, ids, reason) for side in sides.one())
            left = {"before": before, "after": after, "cited": state.cited(before, after)}
            connection.execute(update(changes).filter_by(**place), left)
