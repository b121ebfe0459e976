import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest
import sqlalchemy as sa

from qunyou.chat.types import UserError
from qunyou.store import snapshots
from qunyou.store.migrate import migrate
from qunyou.store.migrations import STEPS
from qunyou.store.sqlite import open_engine

LATEST = len(STEPS) + 1


def bring_up(folder, *later_steps):
    engine = open_engine(folder / "qunyou.db")
    try:
        migrate(engine, folder / "qunyou.db", folder / "backups", (*STEPS, *later_steps))
        with engine.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
    finally:
        engine.dispose()


def sql(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def database(tmp_path):
    bring_up(tmp_path)
    sql(tmp_path / "qunyou.db", "CREATE TABLE pets (id INTEGER PRIMARY KEY, name TEXT)")
    sql(tmp_path / "qunyou.db", "INSERT INTO pets VALUES (1, '咪咪')")
    return tmp_path / "qunyou.db"


def add_age(op):
    op.add_column("pets", sa.Column("age", sa.Integer, server_default="3"))


def rename_name(op):
    with op.batch_alter_table("pets", recreate="always") as pets:
        pets.alter_column("name", new_column_name="title")


def test_a_fresh_database_is_stamped_without_alembic_or_a_snapshot(tmp_path):
    script = (
        "import sys; from pathlib import Path; from qunyou.store import migrate, sqlite;"
        "file = Path('qunyou.db');"
        "[migrate.migrate(sqlite.open_engine(file), file, Path('backups')) for _ in 'ab'];"
        "sys.exit('alembic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert sql(tmp_path / "qunyou.db", "SELECT * FROM database_format") == [(LATEST,)]
    assert not (tmp_path / "backups").exists()


def test_only_due_steps_run_and_each_upgrade_leaves_a_snapshot(tmp_path, database):
    bring_up(tmp_path, add_age)
    bring_up(tmp_path, add_age, rename_name)
    bring_up(tmp_path, add_age, rename_name)
    assert sql(database, "SELECT title, age FROM pets") == [("咪咪", 3)]
    assert sql(database, "SELECT * FROM database_format") == [(LATEST + 2,)]
    first, second = sorted((tmp_path / "backups").iterdir())
    assert sql(first, "SELECT * FROM pets") == [(1, "咪咪")]
    assert sql(second, "SELECT name, age FROM pets") == [("咪咪", 3)]


def test_remaking_a_table_keeps_its_children(tmp_path, database):
    sql(database, "CREATE TABLE toys (pet INTEGER REFERENCES pets (id) ON DELETE CASCADE)")
    sql(database, "INSERT INTO toys VALUES (1)")
    bring_up(tmp_path, rename_name)
    assert sql(database, "SELECT * FROM toys") == [(1,)]


def test_a_failing_step_changes_nothing(tmp_path, database):
    with pytest.raises(sa.exc.OperationalError):
        bring_up(tmp_path, add_age, lambda op: op.drop_table("absent"))
    assert sql(database, "SELECT * FROM pets") == [(1, "咪咪")]
    assert sql(database, "SELECT * FROM database_format") == [(LATEST,)]
    assert not list((tmp_path / "backups").iterdir())


def test_a_kill_while_it_is_written_leaves_no_half_snapshot(tmp_path, database, monkeypatch):
    copy, meanwhile = snapshots.copy_database, []

    def watched(source, target):
        copy(source, target)
        meanwhile.append([*tmp_path.glob("backups/snapshot-*")])

    monkeypatch.setattr(snapshots, "copy_database", watched)
    bring_up(tmp_path, add_age)
    assert (meanwhile, len([*tmp_path.glob("backups/*")])) == ([[]], 1)


def test_no_snapshot_no_migration(tmp_path, database):
    (tmp_path / "backups").write_text("a file in the way", encoding="utf-8")
    with pytest.raises(OSError, match="backups"):
        bring_up(tmp_path, add_age)
    assert sql(database, "SELECT * FROM pets") == [(1, "咪咪")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE database_format SET version = version + 1", "更新的群友"),
        ("DROP TABLE database_format", "不是群友建立的"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path, database, change, cause):
    sql(database, change)
    before = database.read_bytes()
    with pytest.raises(UserError, match=cause):
        bring_up(tmp_path)
    assert database.read_bytes() == before


def together(folder, *steps):
    gate = Barrier(4)

    def start(_):
        gate.wait()
        bring_up(folder, *steps)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))


def test_several_may_open_a_fresh_database_at_once(tmp_path):
    for name in "abcde":
        (tmp_path / name).mkdir()
        together(tmp_path / name)
        assert sql(tmp_path / name / "qunyou.db", "SELECT * FROM database_format") == [(LATEST,)]


def test_of_several_that_find_a_migration_due_one_runs_it(tmp_path, database):
    together(tmp_path, add_age)
    assert sql(database, "SELECT * FROM pets") == [(1, "咪咪", 3)]
    assert len(list((tmp_path / "backups").iterdir())) == 1
