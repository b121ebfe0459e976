"""Where AstrBot keeps things, in its data folder and in a backup, and its skills and documents."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from qunyou.chat.types import UserError
from qunyou.config.files import decode, parse_json
from qunyou.features.moving.sources.source import content
from qunyou.features.moving.sources.tables import parsed, rows_in

FOLDER_SIGNS: tuple[str, ...] = ("cmd_config.json", "data_v4.db")
BACKUP_SIGNS = ("config/cmd_config.json", "databases/main_db.json")
MAX_SKILL_BYTES = 64 << 20
LEAST_OVERLAP = 5


class Layout(NamedTuple):
    configs: Traversable
    folders: Traversable
    database: Traversable
    bases: Traversable
    chunks: Callable[[str], Traversable]
    """By knowledge base."""

    @classmethod
    def of_folder(cls, root: Path) -> Self:
        bases = root / "knowledge_base"
        return cls(root, root, root / "data_v4.db", bases / "kb.db", lambda b: bases / b / "doc.db")

    @classmethod
    def of_backup(cls, root: zipfile.Path) -> Self:
        dumps = root / "databases"
        main, bases = dumps / "main_db.json", dumps / "kb_metadata.json"
        folders = root / "config", root / "directories"
        return cls(*folders, main, bases, lambda base: dumps / f"kb_{base}" / "documents.json")


def json_in(file: Traversable) -> dict[str, Any]:
    return {**parse_json(decode(content(file), file.name), file.name)}


def folders_in(folder: Traversable) -> list[Traversable]:
    inner = folder.iterdir() if folder.is_dir() else ()
    return sorted((f for f in inner if f.is_dir() and f.name[0] not in "._"), key=lambda f: f.name)


def zipped(folder: Traversable) -> bytes:
    """The same files always give the same bytes. Links are left out."""

    def files(here: Traversable, prefix: str) -> Iterator[tuple[str, Traversable]]:
        for entry in sorted(here.iterdir(), key=lambda entry: entry.name):
            if entry.name.startswith(".") or (isinstance(entry, Path) and entry.is_symlink()):
                continue
            path = prefix + entry.name
            yield from files(entry, f"{path}/") if entry.is_dir() else [(path, entry)]

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, file in files(folder, ""):
            archive.writestr(zipfile.ZipInfo(path), content(file))
            if packed.tell() > MAX_SKILL_BYTES:
                raise UserError(f"超过了 {MAX_SKILL_BYTES >> 20} MB")
    return packed.getvalue()


def texts_in(chunks: Traversable) -> dict[str, str]:
    """By document. AstrBot keeps only overlapping pieces, so they are joined again."""
    pieces = defaultdict(list)
    for row in rows_in(chunks, "documents"):
        about = parsed(row["metadata"])
        pieces[about["kb_doc_id"]].append((about["chunk_index"], row["text"]))
    return {key: _joined([text for _, text in sorted(found)]) for key, found in pieces.items()}


def _joined(pieces: list[str]) -> str:
    parts = pieces[:1]
    for before, piece in pairwise(pieces):
        sizes = range(min(len(before), len(piece)), LEAST_OVERLAP - 1, -1)
        shared = next((size for size in sizes if before.endswith(piece[:size])), 0)
        parts.append(piece[shared:] if shared else f"\n{piece}")
    return "".join(parts)
