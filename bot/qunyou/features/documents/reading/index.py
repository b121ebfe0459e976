"""The database of documents. It is a file of its own, so that filling it locks nothing else.

A passage's id is its document's id followed by a running number. Full-text search serves as bare
lists of which passages hold which term.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qunyou.text.tokens import tokenize

from .passages import Passage

NUMBER_BITS = 20
BUSY_SECONDS = 20
SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    VACUUM;
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL,
        name TEXT NOT NULL,
        chats TEXT NOT NULL,
        file TEXT NOT NULL,
        digest TEXT NOT NULL,
        size INTEGER NOT NULL,
        time REAL NOT NULL,
        state TEXT NOT NULL,
        edited INTEGER NOT NULL DEFAULT 0,
        remark TEXT NOT NULL DEFAULT '',
        done REAL NOT NULL DEFAULT 0,
        passages INTEGER NOT NULL DEFAULT 0,
        length INTEGER NOT NULL DEFAULT 0,
        embedder TEXT NOT NULL DEFAULT '',
        embedded INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS originals (id INTEGER PRIMARY KEY, gzipped BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY, heading TEXT NOT NULL, page INTEGER NOT NULL, text TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms
        USING fts5(words, content='', detail=none, columnsize=0, tokenize='ascii');
"""
SLICE = 1000
MERGE_PAGES = 500


def connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_size_limit = 4000000")
    return connection


@contextmanager
def writing(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def ends(document: int) -> tuple[int, int]:
    """The first and the last id that its passages can have."""
    return document << NUMBER_BITS, (document + 1 << NUMBER_BITS) - 1


def terms_of(name: str, passage: Passage) -> list[str]:
    return tokenize(f"{name}\n{passage.shown}")


def add(
    connection: sqlite3.Connection, document: int, name: str, more: Sequence[Passage], done: float
) -> None:
    terms = [terms_of(name, passage) for passage in more]
    spelled = [" ".join(set(some)) for some in terms]
    with writing(connection):
        ((count,),) = connection.execute(
            "UPDATE documents SET passages = passages + ?, length = length + ?, done = ?"
            " WHERE id = ? RETURNING passages",
            (len(more), sum(map(len, terms)), done, document),
        )
        first = ends(document)[0] + count - len(more)
        rows = [(id_, *passage) for id_, passage in enumerate(more, first)]
        connection.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
        connection.executemany(
            "INSERT INTO terms (rowid, words) VALUES (?, ?)", enumerate(spelled, first)
        )


def empty(connection: sqlite3.Connection, document: int, name: str) -> Iterator[None]:
    """Remove its passages, a slice at each step. The index must be told the terms that it got."""
    first, last = ends(document)
    query, removed = "SELECT * FROM passages WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?", 0
    while rows := connection.execute(query, (first, last, SLICE)).fetchall():
        terms = [(id_, " ".join(set(terms_of(name, Passage(*rest))))) for id_, *rest in rows]
        yield
        with writing(connection):
            connection.executemany(
                "INSERT INTO terms (terms, rowid, words) VALUES ('delete', ?, ?)", terms
            )
            for table in ("passages", "vectors"):
                connection.execute(
                    f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", (first, rows[-1][0])
                )
        removed += len(rows)
    connection.execute("UPDATE documents SET passages = 0, length = 0 WHERE id = ?", (document,))
    if removed > SLICE:
        yield from compact(connection)


def compact(connection: sqlite3.Connection) -> Iterator[None]:
    """Rewrite the index as one piece, without what was removed."""
    pages, before = -MERGE_PAGES, -2
    while connection.total_changes - before > 1:
        yield
        before = connection.total_changes
        connection.execute("INSERT INTO terms (terms, rank) VALUES ('merge', ?)", (pages,))
        pages = MERGE_PAGES
