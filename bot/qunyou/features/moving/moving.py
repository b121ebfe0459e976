"""Starting a move, at the terminal or from the page. The readers load only then."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, TYPE_CHECKING

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.chat.watched_job import WatchedJob

if TYPE_CHECKING:
    from qunyou.features.moving.move import Move


class Moving(WatchedJob):
    """The page has one move at a time, which goes on while the owner is away."""

    def __init__(self, bot: Host) -> None:
        super().__init__(bot.jobs)
        self._bot = bot
        self._uploaded: tempfile.TemporaryDirectory[str] | None = None
        self._starting = asyncio.Lock()
        self.move: Move | None = None
        self.name, self.number = "", 0
        """`number` tells this move from the one that an older page showed."""

    def recognises(self, path: Path) -> bool:
        from qunyou.features.moving.sources.finding import root_of

        return root_of(path) is not None

    async def at_terminal(self, path: Path, dry: bool, facts_to: Collection[Chat]) -> None:
        """Someone who is there to answer sees the list first."""
        import typer

        if dry or (sys.stdin.isatty() and sys.stdout.isatty()):
            await self._show(path, True, facts_to)
            if dry or not typer.confirm("\n开始搬吗？", default=True):
                return typer.echo("\n什么都没有改动。")
        return await self._show(path, False, facts_to)

    async def look(self, typed: str, upload: tuple[str, IO[bytes]] | None) -> None:
        """Find out what would come from a folder on this machine, or an uploaded backup."""
        async with self._starting:
            await self.clear()
            path = Path(os.path.expanduser(typed.strip().strip("\"'“”")))  # noqa: PTH111
            if upload:
                self._uploaded = tempfile.TemporaryDirectory(prefix="qunyou-moving-")
                path = Path(self._uploaded.name, "backup.zip")
                await asyncio.to_thread(_save, upload[1], path)
            elif not typed.strip():
                raise UserError("请填文件夹，或者选一个备份")
            self.name = upload[0] if upload else str(path)
            if not await asyncio.to_thread(self.recognises, path):
                await self.clear()
                if not os.path.exists(path) and not upload:  # noqa: PTH110
                    raise UserError("运行群友的机器上没有这个路径；在 Docker 里要先把它挂载进来")
                raise UserError(f"{self.name} 不是 AstrBot 或 MaiBot 的文件夹或备份，或者已损坏")
            self._start(path, True, ())

    def go(self, number: str, facts_to: Collection[Chat]) -> None:
        if self.running or not self.move or number != str(self.number):
            raise UserError("这份清单已经过期了，请刷新页面")
        offered = self.move.report.fact_chats
        self._start(self.move.path, False, facts_to)
        self.move.report.fact_chats |= offered  # So that the choice outlasts a stop.

    async def stop(self) -> None:
        await self._cancel("你停止了它")

    async def clear(self) -> None:
        if self.running:
            raise UserError("上一次搬家还没结束")
        await self.close()
        self.move = None

    async def close(self) -> None:
        """An uploaded backup holds keys."""
        if self._uploaded:
            self._uploaded.cleanup()

    def _start(self, path: Path, dry: bool, facts_to: Collection[Chat]) -> None:
        from qunyou.features.moving.move import Move

        async def run() -> None:
            await move.run()
            if not dry:
                await self.close()

        self.move = move = Move(self._bot, path, dry, facts_to)
        self.number += 1
        self._launch(run)

    async def _show(self, path: Path, dry: bool, facts_to: Collection[Chat]) -> None:
        from rich.console import Console

        from qunyou.features.moving.move import Move

        move = Move(self._bot, path, dry, facts_to)
        with Console(stderr=True).status(move.progress) as status:
            running = asyncio.create_task(move.run())
            while not (await asyncio.wait([running], timeout=0.5))[0]:
                status.update(move.progress)
        running.result()
        if (report := move.report).fact_chats and not facts_to:
            example = min(report.fact_chats)
            report.note(f"要把关于人的记忆放进某个会话，加上 --facts-to {example} 再运行一次")
        print(report)
        if report.left and not (report.new or report.known):
            raise UserError(f"{path.name} 里没有读到能搬的东西")


def _save(file: IO[bytes], path: Path) -> None:
    try:
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
    except OSError as error:
        raise UserError(f"临时文件写不进去：{error.strerror}") from error
