"""Where the words in a chat's variables and tables came from, so that forgetting reaches them."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.lore.owner_tables import OwnerTables
from qunyou.features.lore.table_queries import NUMBER
from qunyou.store.database import Database, StoreError
from qunyou.store.lines import Reason, is_kept
from qunyou.store.values import Values

VARIABLES, SOURCES = "variables", "story_sources"
Sources = Mapping[str, list[int]]
"""By text, the ids of the lines that it came from."""


def texts_in(value: Any) -> Iterator[str]:
    """The keys and strings of a JSON value, other than numbers."""
    if isinstance(value, str) and value and not NUMBER.fullmatch(value):
        yield value
    elif isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from texts_in(part)


class Story:
    """For each holder (a table's name, or "" for the variables), its texts' source lines."""

    def __init__(self, database: Database, tables: OwnerTables) -> None:
        self._database, self._tables = database, tables

    def sources(self, chat: Chat) -> set[int]:
        holders = Values(self._database, chat, SOURCES).peek().values()
        return {line for texts in holders for lines in texts.values() for line in lines}

    def record(
        self, connection: Connection, chat: Chat, holder: str, new: Sources, content: Any
    ) -> None:
        """Note the sources of `new` texts, and drop those of texts no longer in `content`."""
        values, present = Values(self._database, chat, SOURCES), {*map(digest, texts_in(content))}
        known = values.read(connection).get(holder, {}) | {digest(text): new[text] for text in new}
        values.write(connection, {holder: {key: known[key] for key in known.keys() & present}})

    def adopt(self, connection: Connection, chat: Chat, holder: str, digests: Sources) -> None:
        """Add the sources of texts that were brought back, though one may just have gone."""
        values = Values(self._database, chat, SOURCES)
        values.write(connection, {holder: values.read(connection).get(holder, {}) | {**digests}})
        cited = {line for lines in digests.values() for line in lines}
        if gone := {line for line in cited if not is_kept(connection, line)}:
            self._forget(connection, chat, gone, blanking=True)

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """The story outlives lines that merely grew old."""
        ids = {line.id for line in going}
        for chat in {line.chat for line in going}:
            self._forget(connection, chat, ids, blanking=reason != "retention")

    def _forget(self, connection: Connection, chat: Chat, ids: set[int], *, blanking: bool) -> None:
        sources = Values(self._database, chat, SOURCES)
        for holder, texts in sources.read(connection).items():
            if not (doomed := {key for key in texts if ids.intersection(texts[key])}):
                continue
            sources.write(connection, {holder: {key: texts[key] for key in texts.keys() - doomed}})
            if blanking and holder:
                self._blank_cells(chat, holder, doomed)
            elif blanking:
                variables = Values(self._database, chat, VARIABLES)
                left = without(variables.read(connection), doomed)
                variables.write(connection, left, replace=True)

    def _blank_cells(self, chat: Chat, table: str, doomed: Collection[str]) -> None:
        try:
            with self._tables.editing(chat, table) as found:
                found.rows = [[without(cell, doomed) for cell in row] for row in found.rows]
        except StoreError as error:
            # As the store's own error it would be retried, and hold up every chat's lines.
            raise OSError(str(error)) from error
        except UserError:
            pass  # The owner has deleted the table since.


def without(value: Any, doomed: Collection[str]) -> Any:
    """A forgotten key or item of a list goes, and another forgotten text becomes empty."""

    def gone(part: Any) -> bool:
        return isinstance(part, str) and digest(part) in doomed

    if isinstance(value, dict):
        return {key: without(item, doomed) for key, item in value.items() if not gone(key)}
    if isinstance(value, list):
        # In a `[value, description]` pair, the description must not take the value's place.
        paired = len(value) == 2 and isinstance(value[1], str) and not gone(value[1])
        return [without(item, doomed) for item in value if paired or not gone(item)]
    return "" if gone(value) else value


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
