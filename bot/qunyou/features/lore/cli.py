"""`qunyou lore`: list, skillify and export world books."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from qunyou.chat.types import UserError
from qunyou.config.files import write_json
from qunyou.config.options import DATA, Data, Run
from qunyou.features.lore.explaining import users
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.settings import MODES

Names = Annotated[list[str] | None, typer.Argument(help="世界书的名字；不写就是全部")]
Name = Annotated[str, typer.Argument(help="世界书的名字")]
File = Annotated[Path, typer.Argument(help="要写入的文件")]


def register(app: typer.Typer, run: Run[Lore]) -> None:
    group = typer.Typer(help="世界书", no_args_is_help=True)
    app.add_typer(group, name="lore")

    @group.command("list")
    def list_books(data: Data = DATA) -> None:
        """列出世界书：条目数、Skill 化进度、模式和绑定。"""
        run(data, _list)

    @group.command()
    def skillify(names: Names = None, data: Data = DATA) -> None:
        """一键 Skill 化：为还没有元数据或已过期的条目生成描述和触发条件。"""
        run(data, lambda lore: _skillify(lore, names))

    @group.command()
    def export(name: Name, file: File, data: Data = DATA) -> None:
        """导出为酒馆的 World Info JSON，Skill 元数据写在条目备注里。"""
        run(data, lambda lore: _export(lore, name, file))


async def _list(lore: Lore) -> None:
    for book in lore.files.books.values():
        mode = MODES[book.takeover.mode or lore.config.settings.lore_mode]
        bound = "、".join(users(lore, book)) or "（未绑定）"
        done = f"已 Skill 化 {len(book.managed)}/{len(book.eligible)}"
        typer.echo(f"{book.name}：{len(book.entries)} 个条目，{done}，模式 {mode}，用在 {bound}")
    if problems := await lore.files.reload():
        raise UserError("；".join(problems))
    if not lore.files.books:
        typer.echo("还没有世界书。可以用 import 命令导入一本，加上 --use 立即启用。")


async def _skillify(lore: Lore, names: list[str] | None) -> None:
    skillifier = lore.skillifier
    if not (chosen := [lore.files.get(name).name for name in names or lore.files.books]):
        raise UserError("还没有世界书，请先用 import 命令导入")
    for name in chosen:
        task, progress = skillifier.start(name), skillifier.progress[name]
        while (await asyncio.wait([task], timeout=1))[1]:
            if sys.stderr.isatty():
                typer.echo(f"{name}：{progress.done}/{progress.total}\r", nl=False, err=True)
        task.result()
        typer.echo("\n  ".join([f"{name}：{progress.counts}", *progress.reasons]))
    if failed := [cause for name in chosen for _, cause in skillifier.progress[name].failed]:
        raise UserError(f"{len(failed)} 个条目没有完成，再运行一次会补上。原因：{failed[0]}")


async def _export(lore: Lore, name: str, file: Path) -> None:
    write_json(file, lore.export(name))
    typer.echo(f"已导出到 {file}")
