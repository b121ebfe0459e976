"""A chat log on its way in. It is sorted on the disk, since it may not fit in memory."""

import sqlite3
from collections.abc import Generator, Iterator

from qunyou.chat.types import IMPORTED, Chat, Line

MAX_PROBLEMS = 20
LINE_CHARS = 40
"""What a line costs beside its text, when a step is measured out."""
Log = Generator[tuple[int, Line | str], None, None]
"""Each row's number, or 0, and its line or what is wrong with it."""

SCHEMA = """
    CREATE TABLE lines (chat, alias, time, user_id, name, text, bot, UNIQUE (chat, alias));
    CREATE TABLE names (chat, user_id, name, time, UNIQUE (chat, user_id, name));
"""
ADD = "INSERT OR IGNORE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)"
FIRST = "SELECT * FROM lines WHERE chat = ? AND alias = ?"
NAMES = "INSERT INTO names SELECT chat, user_id, name, max(time) FROM lines GROUP BY 1, 2, 3"
IN_ORDER = """
    SELECT lines.*, names.time FROM lines JOIN names USING (chat, user_id, name)
    ORDER BY chat, lines.time, lines.rowid
"""


class Staging:
    """Every method blocks, and all must run on one thread. A step takes about `chars` of text."""

    def __init__(self, log: Log) -> None:
        self._rows = log
        self._database = sqlite3.connect("")  # A temporary file, which goes even with a crash.
        self._database.executescript(SCHEMA)
        self._sorted: Iterator[tuple[str, str, float, str, str, str, int, float]] = iter(())
        self.size = self.repeated = self.bad = 0
        self.problems: list[str] = []
        """The first few."""

    def read(self, chars: int) -> bool:
        """Take in some more of the file. False at its end."""
        for number, line in self._rows:
            if problem := line if isinstance(line, str) else self._add(line):
                self.bad += 1
                where = f"第 {number} 行：" if number else ""
                self.problems += [where + problem] * (self.bad <= MAX_PROBLEMS)
            size = 0 if isinstance(line, str) else len(line.text)
            if (chars := chars - size // 4 - LINE_CHARS) <= 0:
                return True
        self._database.execute(NAMES)
        self._sorted = self._database.execute(IN_ORDER)
        return False

    def take(self, chars: int) -> list[tuple[Line, float]]:
        """The next lines by chat and time, each with the last time that its name was used."""
        taken = []
        for chat, alias, time, user_id, name, text, bot, named in self._sorted:
            line = Line(0, Chat.parse(chat), time, user_id, name, text, bool(bot), alias)
            line.verdict = IMPORTED
            taken.append((line, named))
            if (chars := chars - len(text) - LINE_CHARS) <= 0:
                break
        return taken

    def close(self) -> None:
        self._rows.close()
        self._database.close()

    def _add(self, line: Line) -> str:
        """What is wrong with it, if anything."""
        row = (line.chat.key, line.alias, line.time, line.user_id, line.name, line.text, line.bot)
        if self._database.execute(ADD, row).rowcount:
            self.size += 1
        elif self._database.execute(FIRST, row[:2]).fetchone() == row:
            self.repeated += 1
        else:
            return f"id“{line.alias}”在这个会话里已经用过了"
        return ""
