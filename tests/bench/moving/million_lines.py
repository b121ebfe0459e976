"""The peak memory of `qunyou import` on a long history. Linux and macOS.

python -m tests.bench.moving.million_lines maibot|backup EMPTY_FOLDER [LINES]
"""

import asyncio
import resource
import sqlite3
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from random import Random

from tests.features.moving import old_bots as old
from tests.harness import cli

URL, GROUPS, MEMBERS = "http://127.0.0.1:1/v1", 50, 200


def talk(count):
    """(number, group, member, time, text), a line every 40 seconds."""
    chance = Random(1)
    words = ["".join(chr(0x4E00 + chance.randrange(3000)) for _ in "ab") for _ in range(20_000)]
    for number in range(100, 100 + count):
        group = 100 + chance.randrange(GROUPS)
        member = str(group * 1000 + chance.randrange(MEMBERS))
        text = "".join(chance.choices(words, k=chance.randint(2, 16)))
        yield number, group, member, datetime.fromtimestamp(old.THEN + number * 40), text


def maibot(folder, count):
    root = old.maibot(folder / "MaiBot", URL, "1.2", kind="blacklist", groups=())
    chats = (
        {"session_id": str(n), "platform": "qq", "group_id": n} for n in range(100, 100 + GROUPS)
    )
    rows = (
        old.message("1.2", number, text, member, f"成员{member}", str(group))
        | {"timestamp": str(at)}
        for number, group, member, at, text in talk(count)
    )
    old.fill(root / "data/MaiBot.db", chat_sessions=chats, mai_messages=rows)
    return root


def backup(folder, count):
    rows = (
        old.said(number, text, member, f"成员{member}", f"napcat:GroupMessage:{group}")
        | {"created_at": str(at)}
        for number, group, member, at, text in talk(count)
    )
    return old.astrbot_backup(folder / "backup.zip", URL, rows)


async def main(kind, folder, count="1000000"):
    (folder := Path(folder).resolve()).mkdir(exist_ok=True)
    source = {"maibot": maibot, "backup": backup}[kind](folder, int(count))
    for run in ("first", "second"):
        began = time.monotonic()
        status, _, err = await cli(folder / "data", "import", source, variables={})
        assert status == 0, err
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        peak >>= 20 if sys.platform == "darwin" else 10
        with closing(sqlite3.connect(folder / "data/qunyou.db")) as database:
            (stored,) = database.execute("SELECT count(*) FROM lines").fetchone()
        seconds = time.monotonic() - began
        print(f"{run} run: {stored:,} lines stored, {seconds:.0f} s, peak so far {peak} MiB")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
