"""Kill the bot at random moments, and check what is left each time.

It is killed under load, while it migrates a released version's data, and in `restore` and `memory
import`. Each new life is first given the last questions again, as QQ may deliver them.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import shutil
import sqlite3
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

import yaml

import launch
from llm import FakeLLM, marker
from onebot import FakeQQ, Sent, at, text

GRACE_S = 1.0
RELEASED = Path(__file__).parents[2] / "store/released/format-1-data.zip"
OLD_LINES, IMPORTED_LINES = 100_000, 20_000
MARKED = ("config/mark.txt", "plugins/mark.txt")
DIES_AT_A_RENAME = """
import itertools, os, runpy, sys
count = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(count) == {} and os._exit(9))
runpy.run_module("qunyou", run_name="__main__")
"""
"""The renames take a millisecond in all, which a kill from outside would seldom hit."""


def sql(file: Path, statement: str) -> list[tuple]:
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


class Trial:
    """One data folder, through many lives of the bot."""

    def __init__(self, folder: Path, dice: random.Random) -> None:
        self.folder, self.data, self.dice = folder, folder / "data", dice
        self.database = self.data / "qunyou.db"
        self.last_questions: deque[int] = deque(maxlen=20)
        self.counts: Counter[str] = Counter()
        self.numbers = itertools.count(1)
        self.groups = itertools.cycle(range(1000, 1200))
        self.qq = FakeQQ()
        self.replies: Counter[str] = Counter()
        self.qq.on_sent = self._count
        self.after_a_reply: Callable[[], None] = lambda: None
        self.must_survive: set[str] = set()
        self.oldest_lost_s = 0.0

    async def life(self, seconds: float, *, gently: bool) -> None:
        port, said = launch.free_port(), {}
        self.after_a_reply = lambda: None
        command = launch.product(self.data, "run", "--port", port)
        with launch.running(command, self.folder) as process:
            async with self.qq.connect(f"ws://127.0.0.1:{port}/onebot/v11/ws", launch.TOKEN):
                for question in self.last_questions:
                    await self.qq.deliver_again(question)
                    self.counts["questions delivered again"] += 1
                await self._until_a_reply(lambda: None)
                await self._load(seconds, said)
                if not gently and self.dice.random() < 0.5:
                    await self._until_a_reply(process.kill)
                    self.counts["kills just after a send"] += 1
                (process.terminate if gently else process.kill)()
                died = time.monotonic()
                await asyncio.to_thread(process.wait)
        stored = self._check_files()
        lost = [died - when for line, when in said.items() if line not in stored]
        assert not (gently and lost), f"SIGTERM lost {len(lost)} lines"
        assert self.must_survive <= stored, "a line from an earlier life is gone"
        self.must_survive |= said.keys() & stored
        self.oldest_lost_s = max([self.oldest_lost_s, *lost])

    async def migration(self, base_url: str, kills: int) -> None:
        """Each kill comes after the snapshot has begun, and leaves the old format or the new."""
        shutil.unpack_archive(RELEASED, released := self.folder / "released")
        sql(
            released / "qunyou.db",
            f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {OLD_LINES})
            INSERT INTO lines SELECT -i, 'group:900', i, '1', '甲', '旧话 ' || i, 0, i,
            NULL, '', '', NULL, '', NULL FROM n""",
        )
        old = self._lines(released / "qunyou.db")
        launch.configure(released, base_url)
        for _ in range(kills):
            shutil.rmtree(self.data)
            shutil.copytree(released, self.data)
            self.must_survive = set(old)
            self.last_questions.clear()
            command = "run", "--port", launch.free_port()
            await self._kill(
                command, lambda: any(self.data.glob("backups/*")), self.dice.random() ** 3
            )
            ((found,),) = sql(self.database, "select version from database_format")
            self.counts["kills before a migration's commit"] += found == 1
            for snapshot in self.data.glob("backups/snapshot-*.db"):
                assert self.must_survive <= self._lines(snapshot), snapshot
            await self.life(0.3, gently=True)

    async def restore(self) -> None:
        """The next start must find the backup whole, or what was there before."""
        backup = self.folder / "backup.zip"
        self._mark("backup")
        await self._finish("backup", backup)
        backed_up = set(self.must_survive)
        self._mark("later")
        await self.life(0.5, gently=True)
        later, plan = self.must_survive - backed_up, self.data / "moving.json"
        python, _, _, *arguments = launch.product(self.data, "restore", backup)
        dying = DIES_AT_A_RENAME.format(self.dice.randrange(1, 7))
        with launch.running([python, "-c", dying, *arguments], self.folder) as process:
            await asyncio.to_thread(process.wait)
        self.counts["kills among a restore's renames"] += plan.exists()
        self.must_survive = backed_up
        await self.life(0.3, gently=True)
        marks = {(self.data / name).read_text("utf-8") for name in MARKED}
        kept = later & self._lines(self.database)
        assert (marks, kept) in (({"backup"}, set()), ({"later"}, later)), "half a restore"

    async def importing(self, kills: int) -> None:
        """Run again after each kill, it must end with every line stored and indexed once."""
        file = self.folder / "lines.jsonl"
        row = {
            "chat": "group:901",
            "time": "2024-01-01T00:00:00+08:00",
            "user_id": "1",
            "name": "甲",
        }
        rows = (row | {"id": n, "text": f"导入的话 {n}"} for n in range(IMPORTED_LINES))
        file.write_text("\n".join(map(json.dumps, rows)), "utf-8")
        here = "FROM lines WHERE chat = 'group:901'"

        def count() -> int:
            return sql(self.database, f"SELECT count(*) {here}")[0][0]

        for _ in range(kills):
            before = count()
            await self._kill(
                ("memory", "import", file), lambda n=before: count() > n, self.dice.uniform(0, 0.1)
            )
            self.counts["kills in the middle of an import"] += before < count() < IMPORTED_LINES
            assert self.must_survive <= self._check_files()
        await self._finish("memory", "import", file)
        indexed = f"SELECT count(*) FROM memory_entries WHERE ref IN (SELECT id {here})"
        for query in (f"SELECT count(*) {here}", f"SELECT count(DISTINCT text) {here}", indexed):
            assert sql(self.database, query) == [(IMPORTED_LINES,)], query

    async def _kill(self, command: tuple, begun: Callable[[], bool], delay: float) -> None:
        with launch.running(launch.product(self.data, *command), self.folder) as process:

            def wait_and_kill() -> None:
                while process.poll() is None and not begun():
                    time.sleep(0.0001)
                time.sleep(delay)
                process.kill()

            await asyncio.to_thread(wait_and_kill)

    async def _finish(self, *command: object) -> None:
        with launch.running(launch.product(self.data, *command), self.folder) as process:
            assert await asyncio.to_thread(process.wait) == 0, command

    def _mark(self, mark: str) -> None:
        for name in MARKED:
            (self.data / name).parent.mkdir(exist_ok=True)
            (self.data / name).write_text(mark, "utf-8")

    def _count(self, sent: Sent) -> None:
        if "#m" in sent.text:
            self.after_a_reply()
            self.replies[sent.text] += 1

    async def _until_a_reply(self, at_once: Callable[[], None]) -> None:
        number, replied = next(self.numbers), asyncio.Event()
        self.after_a_reply = lambda: (at_once(), replied.set())
        await self._ask(number)
        await asyncio.wait_for(replied.wait(), 60)

    async def _ask(self, number: int) -> None:
        group, asking = next(self.groups), (at(self.qq.self_id), text(marker(number)))
        self.last_questions.append(await self.qq.group_message(group, 20001, *asking))

    async def _load(self, seconds: float, said: dict[str, float]) -> None:
        """About 300 lines a second; a tenth ask for a reply, and some rewrite the settings."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            number = next(self.numbers)
            if number % 10 == 0:
                await self._ask(number)
            elif number % 25 == 1:
                switch = ("/agent.on", "/agent.off")[number % 2]
                await self.qq.group_message(999, launch.OWNER, text(switch))
            else:
                await self.qq.group_message(number % 50 + 1, 20002, text(f"闲聊 {number}"))
                said[f"闲聊 {number}"] = time.monotonic()
            await asyncio.sleep(0.003)

    def _check_files(self) -> set[str]:
        for path in (self.data / "config").rglob("*"):
            if parse := {".json": json.loads, ".yml": yaml.safe_load}.get(path.suffix):
                assert parse(path.read_text("utf-8")), path
        return self._lines(self.database)

    def _lines(self, database: Path) -> set[str]:
        assert sql(database, "pragma integrity_check") == [("ok",)], database
        return {line for (line,) in sql(database, "select text from lines")}


async def run(kills: int, terms: int, others: int, seed: int) -> None:
    dice = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        async with FakeLLM(latency_s=0.05).serve() as base_url:
            trial = Trial(Path(name), dice)
            launch.configure(trial.data, base_url)
            await trial.migration(base_url, others)
            for life in range(kills + terms):
                await trial.life(dice.uniform(0.1, 3), gently=life >= kills)
            for _ in range(others):
                await trial.restore()
            await trial.importing(others)
    twice = [reply for reply, count in trial.replies.items() if count > 1]
    print(f"{kills} kills, {terms} SIGTERMs, {len(trial.must_survive)} lines kept")
    print(f"{others} kills each in a migration, a restore and an import")
    print(*(f"{count} {what}" for what, count in trial.counts.items()), sep="\n")
    print(f"oldest line lost: {trial.oldest_lost_s:.2f} s before a kill")
    print(f"{len(trial.replies)} replies, {len(twice)} sent twice", *twice)
    raise SystemExit(bool(twice) or trial.oldest_lost_s > GRACE_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--terms", type=int, default=5)
    parser.add_argument("--others", type=int, default=8, help="kills of each other kind")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    asyncio.run(run(options.kills, options.terms, options.others, options.seed))


if __name__ == "__main__":
    main()
