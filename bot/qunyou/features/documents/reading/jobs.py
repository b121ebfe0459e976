"""What the child process does: one job, named in its arguments.

It prints an empty line at each step, which fails once its parent has gone, and then the outcome.
"""

import base64
import faulthandler
import gzip
import io
import json
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from qunyou.chat.types import UserError

from . import index
from .blocks import Source
from .formats import blocks_of
from .passages import split

Outcome = dict[str, Any]
MAX_PASSAGES = 500_000
GARBLED = 0.3


def add(database: str, document: int) -> Outcome:
    """Index a document of the database from its original, whatever an earlier try left."""
    connection = index.connect(database)
    name, file = connection.execute(
        "SELECT name, file FROM documents WHERE id = ?", (document,)
    ).fetchone()
    _follow(index.empty(connection, document, name))
    with tempfile.TemporaryFile() as copy:
        with connection.blobopen("originals", "gzipped", document, readonly=True) as blob:
            shutil.copyfileobj(gzip.GzipFile(fileobj=blob, mode="rb"), copy)
        source = Source(copy, file)
        if not _fill(connection, document, name, source, MAX_PASSAGES):
            raise UserError(f"文字太多，一份最多分成 {MAX_PASSAGES // 10_000} 万段，请拆成几个文件")
    return {"remark": "；".join(source.remarks)}


def remove(database: str, documents: list[int]) -> Outcome:
    connection = index.connect(database)
    for document in documents:
        for (name,) in connection.execute(
            "SELECT name FROM documents WHERE id = ?", (document,)
        ).fetchall():
            _follow(index.empty(connection, document, name))
        with index.writing(connection):
            for table in ("originals", "documents"):
                connection.execute(f"DELETE FROM {table} WHERE id = ?", (document,))
    return {}


def read(file: str, most: int) -> Outcome:
    """Index the bytes of the standard input, in a database that never touches the disk."""
    connection = index.connect(":memory:")
    connection.executescript(index.SCHEMA)
    connection.execute(
        "INSERT INTO documents (id, key, name, chats, file, digest, size, time, state)"
        " VALUES (1, '', '', '[]', '', '', 0, 0, 'ready')"
    )
    source = Source(io.BytesIO(sys.stdin.buffer.read()), file)
    if not _fill(connection, 1, "", source, most):
        source.remarks.append(f"太长了，只读了前 {most} 段")
    connection.execute("UPDATE documents SET remark = ?", ("；".join(source.remarks),))
    return {"database": base64.b64encode(connection.serialize()).decode()}


def _fill(
    connection: sqlite3.Connection, document: int, name: str, source: Source, most: int
) -> bool:
    """Say whether all of it fitted."""
    passages, count = split(blocks_of(source)), 0
    while more := list(islice(passages, min(index.SLICE, most - count))):
        if not count and _is_garbled("".join(passage.text for passage in more)):
            raise UserError("读出来的是乱码。如果是 PDF，请先用 WPS 等软件识别文字（OCR）")
        _step()
        index.add(connection, document, name, more, source.done)
        count += len(more)
    if not count:
        raise UserError("里面没有文字（图片里的字读不到）")
    return next(passages, None) is None


def _is_garbled(text: str) -> bool:
    """A font that does not say which characters it draws gives codes of no meaning."""
    return sum("\ue000" <= c <= "\uf8ff" or c == "\ufffd" for c in text) > GARBLED * len(text)


def _follow(steps: Iterator[None]) -> None:
    for _ in steps:
        _step()


def _step() -> None:
    print(flush=True)


def main(job: str, arguments: str, seconds: str) -> None:
    # If a parser never comes back, nobody may be left to kill this process.
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    try:
        outcome = globals()[job](**json.loads(arguments))
    except UserError as error:
        outcome = {"error": str(error)}
    except MemoryError:
        outcome = {"error": "内存不够了，请把它拆成几个文件"}
    except (sqlite3.Error, OSError) as error:
        outcome = {"error": f"没能保存，请检查磁盘空间（{error}）"}
    print(json.dumps(outcome), flush=True)
