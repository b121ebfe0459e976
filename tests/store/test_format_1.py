"""The first format, frozen: whatever the schema has become since, it must be reached from here."""

import sqlite3
from contextlib import closing
from pathlib import Path

from qunyou.app import open_runtime

DUMP = Path(__file__).with_name("format-1.sql")


def shape(file):
    """Columns, foreign keys and the rest of each object, in no particular order."""
    with closing(sqlite3.connect(file)) as database:

        def rows(query, *values):
            return set(database.execute(query, values).fetchall())

        columns = 'SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_xinfo(?)'
        keys = 'SELECT "table", "from", "to", on_delete FROM pragma_foreign_key_list(?)'
        indexed = "SELECT seqno, name FROM pragma_index_info(?)"
        return {
            name: (rows(columns, name), rows(keys, name), "AUTOINCREMENT" in sql)
            if sql.startswith("CREATE TABLE")
            else (rows(indexed, name), sql.split())
            for name, sql in rows("SELECT name, coalesce(sql, '') FROM sqlite_master")
        }


async def test_format_1_opens_whole_and_migrates_to_the_declared_schema(tmp_path):
    old, fresh = tmp_path / "qunyou.db", tmp_path / "fresh/qunyou.db"
    script = DUMP.read_text(encoding="utf-8")
    with closing(sqlite3.connect(old)) as database:
        database.executescript(script)
    filled = [name for name in shape(old) if f"INTO {name} VALUES" in script]

    for file in (fresh, old):
        async with open_runtime(file.parent) as runtime:
            chats = [known.chat.key for known in runtime.store.chats.all()]

    assert shape(old) == shape(fresh), "the schema changed without a migration"
    assert chats == ["group:1"]
    with closing(sqlite3.connect(old)) as database:
        kept = [name for name in filled if database.execute(f"SELECT 1 FROM {name}").fetchall()]
        assert "lines" in kept
        assert kept == filled
        assert database.execute("SELECT rowid FROM memory_terms('sample')").fetchall() == [(1,)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
