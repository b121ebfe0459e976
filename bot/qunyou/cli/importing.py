"""`qunyou import`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from qunyou.agent.importing import Upload, import_upload
from qunyou.agent.runtime import Runtime
from qunyou.chat.types import Chat, UserError
from qunyou.cli.base import with_runtime
from qunyou.config.options import DATA, Data

NO_BOT = "不是 AstrBot 或 MaiBot 的文件夹或备份"


def register(app: typer.Typer) -> None:
    app.command("import")(import_files)


def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="文件、技能文件夹，或者 AstrBot、MaiBot 的文件夹"),
    ],
    use: Annotated[bool, typer.Option("--use", help="同时设为所有会话的默认")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="搬家：只看清单，不导入")] = False,
    facts_to: Annotated[
        list[str] | None,
        typer.Option(metavar="CHAT", help="搬家：没有来源的个人记忆放进这个会话，如 group:群号"),
    ] = None,
    data: Data = DATA,
) -> None:
    """导入角色卡、预设、Profile、世界书或技能，或者从 AstrBot、MaiBot 搬家；按内容识别。"""
    chats = [Chat.parse(key) for key in facts_to or ()]

    async def load(runtime: Runtime, file: Path) -> None:
        if (mover := runtime.hooks.mover) and mover.recognises(file):
            return await mover.at_terminal(file, dry_run, chats)
        if dry_run or chats:
            raise UserError(f"{file} {NO_BOT}" if file.exists() else f"找不到 {file}")
        try:
            report = await import_upload(runtime.hooks.importers, Upload.at(file, use=use))
        except UserError as error:
            raise UserError(f"{error}；它也{NO_BOT}" if file.is_dir() else str(error)) from None
        users = [f"正在用它的：{'、'.join(report.users)}"] if report.users else []
        return typer.echo("\n  ".join([*report.lines, *users]))

    async def work(runtime: Runtime) -> list[str]:
        causes = []
        for file in files:
            try:
                await load(runtime, file)
            except UserError as error:
                causes.append(str(error) if file.name in str(error) else f"{file.name}：{error}")
        return causes

    if dry_run and not data.exists():
        with tempfile.TemporaryDirectory() as empty:
            causes = with_runtime(Path(empty), work)
    else:
        causes = with_runtime(data, work)
    if len(causes) < len(files) and not dry_run:
        typer.echo("机器人如果正在运行，发 /agent.reload 后生效。")
    if causes:
        raise UserError("\n".join(causes))
