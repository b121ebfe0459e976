"""Write format-1.sql from the declared schema: `python tests/store/freeze.py`.

Only until format 1 is released. From then on, a change of schema needs a migration step.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import JSON

from qunyou.store.migrate import migrate, stamp
from qunyou.store.migrations import STEPS
from qunyou.store.schema import metadata
from qunyou.store.sqlite import open_engine

DUMP = Path(__file__).with_name("format-1.sql")
SAMPLES = {str: "'样本'", int: "1", float: "1.5", bool: "1", bytes: "X'00FF'"}


def sample(column):
    if isinstance(column.type, JSON):
        return "'[]'"
    return "'group:1'" if column.name == "chat" else SAMPLES[column.type.python_type]


def statements(file):
    with closing(sqlite3.connect(file)) as database:
        found = database.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL")
        objects = dict(found.fetchall())
    shadows = tuple(f"{name}_" for name, sql in objects.items() if "VIRTUAL TABLE" in sql)
    kept = (sql for name, sql in objects.items() if not name.startswith(("sqlite_", *shadows)))
    for sql in sorted(kept, key=lambda sql: ("TABLE" not in sql, sql)):
        yield "\n".join(line.rstrip() for line in sql.splitlines())
    for table in metadata.sorted_tables:
        values = ["1"] if table is stamp else map(sample, table.columns)
        yield f"INSERT INTO {table.name} VALUES ({', '.join(values)})"
    yield "INSERT INTO memory_terms (rowid, terms) VALUES (1, 'sample')"


def main():
    if STEPS:
        sys.exit("Format 1 is frozen: add a step to store/migrations.py instead.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "qunyou.db")
        migrate(engine := open_engine(file), file, Path(folder))
        engine.dispose()
        body = "".join(f"{statement};\n" for statement in statements(file))
    header = "-- Format 1, with a row in every table. Written by freeze.py; never edit it.\n"
    DUMP.write_text(header + body, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
