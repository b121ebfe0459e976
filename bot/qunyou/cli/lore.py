"""`qunyou lore`: list, skillify and export world books."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qunyou.chat.errors import UserError
from qunyou.cli.base import with_runtime
from qunyou.config.options import DATA, Data

if TYPE_CHECKING:
    from qunyou.agent.runtime import Runtime

Names = Annotated[list[str] | None, typer.Argument(help="世界书的名字；不写就是全部")]
Name = Annotated[str, typer.Argument(help="世界书的名字")]
File = Annotated[Path, typer.Argument(help="要写入的文件")]


def register(app: typer.Typer) -> None:
    lore = typer.Typer(help="世界书", no_args_is_help=True)
    lore.command("list")(list_books)
    lore.command()(skillify)
    lore.command()(export)
    app.add_typer(lore, name="lore")


def list_books(data: Data = DATA) -> None:
    """列出世界书：条目数、Skill 化进度、模式和绑定。"""

    async def work(runtime: "Runtime") -> None:
        from qunyou.config.lore import MODES
        from qunyou.services.lore import users

        library = runtime.lore.library
        for book in library.books.values():
            mode = MODES[book.takeover.mode or runtime.config.settings.lore_mode]
            bound = "、".join(users(runtime, book)) or "（未绑定）"
            done = f"已 Skill 化 {len(book.managed)}/{len(book.eligible)}"
            typer.echo(
                f"{book.name}：{len(book.entries)} 个条目，{done}，模式 {mode}，用在 {bound}"
            )
        if problems := await library.reload():
            raise UserError("；".join(problems))
        if not library.books:
            typer.echo("还没有世界书。可以用 import 命令导入一本，加上 --use 立即启用。")

    with_runtime(data, work)


def skillify(names: Names = None, data: Data = DATA) -> None:
    """一键 Skill 化：为还没有元数据或已过期的条目生成描述和触发条件。"""

    async def work(runtime: "Runtime") -> None:
        library, skillifier = runtime.lore.library, runtime.lore.skillifier
        if not (chosen := [library.get(name).name for name in names or library.books]):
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

    with_runtime(data, work)


def export(name: Name, file: File, data: Data = DATA) -> None:
    """导出为酒馆的 World Info JSON，Skill 元数据写在条目备注里。"""

    async def work(runtime: "Runtime") -> None:
        from qunyou.config.files import write_json

        write_json(file, runtime.lore.export(name))
        typer.echo(f"已导出到 {file}")

    with_runtime(data, work)
