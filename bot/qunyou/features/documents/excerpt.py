"""What a model reads of a member's file: all if it is short, else what answers, else a stretch."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from qunyou.config.blocked import blocked_word
from qunyou.config.settings import Settings
from qunyou.features.documents.library import Document, passages_of
from qunyou.features.documents.quoting import quoted
from qunyou.features.documents.ranking import Hit, Search
from qunyou.prompt.transcript import as_data

FUNCTION = "read_chat_file"
HITS, BEST, OPENING = 12, 3, 6
MAX_STRETCH = 300


class Excerpt(NamedTuple):
    settings: Settings
    query: str
    chars: int
    start: int
    """A passage's number, from 1."""

    def of(self, connection: sqlite3.Connection, file: Document) -> str:
        first = min(max(self.start, 1), file.passages) - 1
        passages = passages_of(connection, file.id, first, MAX_STRETCH)
        onward = self._allowed(Hit(file, n, p, 0, False) for n, p in enumerate(passages, first))
        text, count = quoted(onward, self.chars)
        end = onward[count].number if onward[count:] else first + len(passages)
        head, more = f"共 {file.passages} 段", f"其余的可以用 {FUNCTION} 读"
        if end - first == file.passages:
            head = "全文"
        elif hits := self._allowed(Search(connection, [file]).hits(self.query, HITS)):
            # A vague question matches by chance, and is better served by the opening.
            opening = [] if hits[0].strong else onward[:OPENING]
            text, _ = quoted([*hits[:BEST], *opening, *hits[BEST:]], self.chars)
            head += f"，这只是和问题最相关的几段，{more}"
        else:
            head += f"，这是第 {first + 1} 到 {end} 段" + f"，{more}" * (end < file.passages)
        remarks = [file.remark, "有不宜谈论的内容，已略去" * (len(onward) < len(passages))]
        return as_data("；".join(filter(None, (head, *remarks)))) + f"\n{text}"

    def _allowed(self, hits: Iterable[Hit]) -> list[Hit]:
        return [hit for hit in hits if not blocked_word(self.settings, hit.passage.shown)]
