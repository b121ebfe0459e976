"""Bringing a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Engine

from qunyou.store.schema import metadata


def migrate(engine: Engine, database: Path, backups: Path) -> None:
    metadata.create_all(engine)
