"""`qunyou import`."""

from pathlib import Path
from typing import Annotated

import typer

from qunyou.agent.importing import Upload, import_upload
from qunyou.agent.runtime import Runtime
from qunyou.chat.types import UserError
from qunyou.cli.base import with_runtime
from qunyou.config.options import DATA, Data


def register(app: typer.Typer) -> None:
    app.command("import")(import_files)


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="要导入的文件或技能文件夹")
    ],
    use: Annotated[bool, typer.Option("--use", help="同时设为所有会话的默认")] = False,
    data: Data = DATA,
) -> None:
    """导入角色卡、预设、Profile、世界书或技能，按内容识别。"""

    async def work(runtime: Runtime) -> list[str]:
        causes = []
        for file in files:
            try:
                report = await import_upload(runtime.hooks.importers, Upload.at(file, use=use))
                users = [f"正在用它的：{'、'.join(report.users)}"] if report.users else []
                typer.echo("\n  ".join([*report.lines, *users]))
            except UserError as error:
                causes.append(str(error) if file.name in str(error) else f"{file.name}：{error}")
        return causes

    causes = with_runtime(data, work)
    if len(causes) < len(files):
        typer.echo("机器人如果正在运行，发 /agent.reload 后生效。")
    if causes:
        raise UserError("\n".join(causes))
