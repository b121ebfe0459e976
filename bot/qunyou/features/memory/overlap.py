"""Finding the lines of an import that are here already. Each source has its own ids and marks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, bindparam, select

from qunyou.chat.types import IMPORTED, Chat, Line
from qunyou.store.lines import IN_CHAT, as_lines
from qunyou.store.sqlite import Prepared
from qunyou.store.tables import lines

HEARD_SECONDS, IMPORTED_SECONDS = 180, 2
"""How far a line's time may be from QQ's. One that was heard has the time of our own clock."""
MARKS = re.compile(r"\[[^\[\]]*\]|@\S*")
DURING = Prepared(IN_CHAT.where(lines.c.time.between(bindparam("start"), bindparam("end"))))


def leeway(line: Line) -> float:
    return IMPORTED_SECONDS if line.verdict == IMPORTED else HEARD_SECONDS


def may_be(stored: str, imported: str) -> bool:
    """An export may give an address or a name in place of a number, and that could be anyone."""
    return stored == imported or (stored.isdecimal() and not imported.isdecimal())


def first_heard(connection: Connection, chat: Chat) -> float:
    """By position, since a story from a chat file keeps its old times."""
    query = select(lines.c.time).where(lines.c.chat == chat.key, lines.c.verdict != IMPORTED)
    return connection.scalar(query.order_by(lines.c.position).limit(1)) or float("inf")


class Overlap:
    """Lines must come by chat and time. A stored line stands for one of them at most."""

    def __init__(self) -> None:
        self._paired: dict[int, float] = {}
        """The ids and times of the latest stored lines that stand for one."""

    def note(self, stored: Sequence[Line]) -> None:
        self._paired.update((line.id, line.time) for line in stored)

    def new(self, connection: Connection, given: Sequence[Line]) -> list[Line]:
        """Those of one chat's lines that are not stored in other words."""
        if not given:
            return []
        start = given[0].time - HEARD_SECONDS
        self._paired = {id_: time for id_, time in self._paired.items() if time >= start}
        by_words, by_second = defaultdict[str, list[Line]](list), defaultdict[int, list[Line]](list)
        for old in _around(connection, given):
            if old.id not in self._paired:
                by_words[_words(old)].append(old)
                by_second[int(old.time)] += [old] * bool(MARKS.search(old.text))
        left = [line for line in given if not self._pair(line, by_words[_words(line)])]

        def marked(line: Line) -> list[Line]:
            """Names with spaces, and the words of a voice message, outlast the marks."""
            near = range(int(line.time) - IMPORTED_SECONDS, int(line.time) + IMPORTED_SECONDS + 1)
            return [old for at in near for old in by_second[at]] if MARKS.search(line.text) else []

        return [line for line in left if not self._pair(line, marked(line))]

    def _pair(self, line: Line, stored: Sequence[Line]) -> bool:
        fitting = [
            old
            for old in stored
            if abs(old.time - line.time) <= leeway(old)
            and old.id not in self._paired
            and (may_be(old.user_id, line.user_id) or may_be(line.user_id, old.user_id))
        ]
        if fitting:
            self.note([min(fitting, key=lambda old: abs(old.time - line.time))])
        return bool(fitting)


def _words(line: Line) -> str:
    return "".join(MARKS.sub("", line.text).split())


def _around(connection: Connection, given: Sequence[Line]) -> Iterator[Line]:
    chat, spans = given[0].chat, list[list[float]]()
    for line in given:
        if not spans or line.time - HEARD_SECONDS > spans[-1][1]:
            spans.append([line.time - HEARD_SECONDS, 0])
        spans[-1][1] = line.time + HEARD_SECONDS
    for start, end in spans:
        yield from as_lines(DURING.rows(connection, chat=chat.key, start=start, end=end), chat)
