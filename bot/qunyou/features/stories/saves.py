"""Saves, and putting one in the present story's place. All of it runs in one transaction."""

import re
import time
from dataclasses import asdict, dataclass, field
from itertools import accumulate, pairwise
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from qunyou.chat.types import Chat, UserError
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.story import SOURCES, VARIABLES
from qunyou.features.memory.memory import Memory
from qunyou.features.stories import history, state, summary, turns
from qunyou.features.stories.state import SPACES, TABLES, State
from qunyou.features.stories.summary import Summary
from qunyou.features.stories.tables import saves
from qunyou.text.tokens import fold

MAX_NAMED, MAX_AUTOMATIC, MAX_NAME_CHARS = 20, 10, 30
AUTOMATIC = "自动"
LISTED = [column for column in saves.c if column.name not in ("lines", "state")]

Listed = Row[Any]
"""A save, without its lines and its state."""


@dataclass
class Story:
    card: str = ""
    reset: float = 0
    """The position at which its context begins."""
    lines: list[int] = field(default_factory=list)
    memories: list[int] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    state: State = field(default_factory=dict)


def listed(connection: Connection, chat: Chat) -> list[Listed]:
    """The latest first."""
    query = select(*LISTED).filter_by(chat=chat.key).order_by(saves.c.time.desc())
    return [*connection.execute(query)]


def find(connection: Connection, chat: Chat, name: str) -> Listed | None:
    return next((one for one in listed(connection, chat) if _key(one.name) == _key(name)), None)


def named(connection: Connection, chat: Chat, name: str) -> Listed:
    if not (found := find(connection, chat, name)):
        raise UserError("没有这个存档，发 /存档列表 看看有哪些")
    return found


def checked(name: str) -> str:
    name = " ".join(name.split())
    if not _key(name) or len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise UserError(f"存档名要有 1 到 {MAX_NAME_CHARS} 个字")
    if re.fullmatch(rf"{AUTOMATIC}\d+", _key(name)):
        raise UserError("这样的名字留给自动存档，换一个吧")
    return name


def read(connection: Connection, id_: int) -> Story:
    row = connection.execute(select(saves).filter_by(id=id_)).one()
    lines = [*accumulate(row.lines)]
    return Story(row.card, row.reset, lines, row.memories, Summary(**row.summary), row.state)


def lines_in(connection: Connection, id_: int) -> set[int]:
    return {*accumulate(connection.execute(select(saves.c.lines).filter_by(id=id_)).scalar_one())}


def remove(connection: Connection, chat: Chat, id_: int) -> None:
    connection.execute(delete(saves).filter_by(id=id_))
    turns.drop(connection, chat, id_)


class Saves:
    def __init__(self, lore: Lore, memory: Memory) -> None:
        self._lore, self._memory = lore, memory

    def present(self, connection: Connection, chat: Chat, card: str, reset: float) -> Story:
        ids, told = history.present_ids(connection, chat), summary.of(self._lore.database, chat)
        memories = self._memory.aside.notes_from(connection, ids)
        now = state.read(self._lore, chat, connection)
        return Story(card, reset, ids, memories, Summary(**told.read(connection)), now)

    def add(self, connection: Connection, chat: Chat, story: Story, name: str, by: str) -> int:
        """With no name it is an automatic save. Returns its id."""
        if name and sum(not one.automatic for one in listed(connection, chat)) >= MAX_NAMED:
            raise UserError(f"最多 {MAX_NAMED} 个存档。请沿用一个旧名字，或者先 /删档")
        row = {
            "id": (id_ := self._memory.store.new_id()),
            "chat": chat.key,
            "name": name or _next_automatic(connection, chat),
            "automatic": not name,
            "user_id": by,
            "time": time.time(),
            "card": story.card,
            "size": len(story.lines),
            "last": story.lines[-1],
            "reset": story.reset,
            "summary": asdict(story.summary),
            "cited": state.cited(story.state),
            # Ids mostly follow each other, so their differences pack into almost nothing.
            "lines": [later - earlier for earlier, later in pairwise([0, *story.lines])],
            "memories": story.memories,
            "state": story.state,
        }
        connection.execute(insert(saves), row)
        return id_

    def keep(self, connection: Connection, chat: Chat, story: Story, spared: int = 0) -> str:
        """Save the present story before it is left. Returns the name under which it is kept."""
        if not (history.has_begun(connection, chat) or (story.lines and story.summary.pinned)):
            return ""
        for one in listed(connection, chat):
            if one.size == len(story.lines) and read(connection, one.id) == story:
                connection.execute(update(saves).filter_by(id=one.id), {"time": time.time()})
                return str(one.name)
        name = _next_automatic(connection, chat)
        turns.copy_last(connection, chat, 0, id_ := self.add(connection, chat, story, "", ""))
        self._thin(connection, chat, {id_, spared})
        return name

    def demote(self, connection: Connection, chat: Chat, one: Listed) -> str:
        """Make it an automatic save, so that a slip loses nothing. Returns its new name."""
        name = _next_automatic(connection, chat)
        connection.execute(update(saves).filter_by(id=one.id), {"name": name, "automatic": True})
        self._thin(connection, chat, {one.id})
        return name

    def switch(self, connection: Connection, chat: Chat, id_: int = 0) -> Story:
        """To a save, or to a story that has not begun. Returns that."""
        lore, memory = self._lore, self._memory
        old = self.present(connection, chat, "", 0)
        # A reset clears the variables itself, and leaves a copy in the trash.
        blank = {
            space: old.state[space] if space in (VARIABLES, SOURCES) else {} for space in SPACES
        }
        new = read(connection, id_) if id_ else Story(state=blank)
        tables = turns.owners_tables(connection, chat, old.state)[TABLES]
        for name, cells in new.state.get(TABLES, {}).items():
            if name in tables and (fitted := state.fitted(cells, tables[name])):
                tables = tables | {name: fitted}
        # A digest comes later than its lines, so the save may be older than what was made of it.
        held = {*old.memories, *(n for one in listed(connection, chat) for n in one.memories)}
        later = memory.aside.digested_within(connection, {n for n in held if n > id_}, {*new.lines})
        wanted = new.state | {TABLES: tables}
        with state.writing(lore, chat, connection, old.state, wanted):
            history.set_aside(connection, memory, {*old.lines} - {*new.lines})
            history.bring_back(connection, memory, {*new.lines} - {*old.lines})
            memory.aside.show_notes(connection, old.memories, shown=False)
            memory.aside.show_notes(connection, [*{*new.memories, *later}], shown=True)
            summary.of(lore.database, chat).write(connection, asdict(new.summary))
            turns.follow_tables(connection, chat, old.state, wanted)
            turns.drop(connection, chat)
            turns.copy_last(connection, chat, id_, 0)
            summary.drop_unused(connection, lore.database, chat)
        return new

    def _thin(self, connection: Connection, chat: Chat, spared: set[int]) -> None:
        """First goes one that another save continues, then the shortest; last, one with facts."""
        every = listed(connection, chat)
        if len(automatic := [one for one in every if one.automatic]) <= MAX_AUTOMATIC:
            return
        lines = {one.id: lines_in(connection, one.id) for one in every}

        def worth(one: Listed) -> tuple[bool, bool, int, float]:
            continued = any(lines[one.id] <= ids for id_, ids in lines.items() if id_ != one.id)
            personal = self._memory.aside.has_facts(connection, one.memories)
            return not continued, personal, one.size, one.time

        remove(connection, chat, min((x for x in automatic if x.id not in spared), key=worth).id)


def _next_automatic(connection: Connection, chat: Chat) -> str:
    numbers = (
        one.name.removeprefix(AUTOMATIC) for one in listed(connection, chat) if one.automatic
    )
    return f"{AUTOMATIC}{max(map(int, numbers), default=0) + 1}"


def _key(name: str) -> str:
    return "".join(fold(name).split()).strip('「」“”"')
