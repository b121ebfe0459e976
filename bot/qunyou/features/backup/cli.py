"""`qunyou backup`, `restore` and `discard-damaged`."""

from pathlib import Path
from typing import Annotated

import typer

from qunyou.config.options import DATA, Data
from qunyou.config.paths import Paths
from qunyou.features.backup.archive import default_name, write_backup
from qunyou.features.backup.restore import discard_damaged, restore_backup


def register(app: typer.Typer, _: object) -> None:
    """They work on the files, without opening the bot."""
    app.command()(backup)
    app.command()(restore)
    app.command("discard-damaged")(discard)


def backup(
    file: Annotated[Path, typer.Argument(help="要写的 zip 文件，或者放它的文件夹")],
    data: Data = DATA,
) -> None:
    """把数据连同密钥备份成一个文件；机器人运行时也可以。"""
    target = file / default_name() if file.is_dir() else file
    write_backup(Paths(data.resolve()), target, secrets=True)
    print(f"已备份到 {target}。里面有密钥和聊天记录，请妥善保管。")
    if Path(".env").is_file():
        print(".env 不在备份里，请另外保存。")


def restore(
    file: Annotated[Path, typer.Argument(help="备份文件，或者 backups 里的每日备份、.db 快照")],
    with_code: Annotated[
        bool, typer.Option("--with-code", help="连插件代码和 MCP 命令一起恢复；它们能运行任何程序")
    ] = False,
    only_damaged: Annotated[
        bool, typer.Option("--only-damaged", help="只换掉损坏的数据库，设置和素材保持现在的样子")
    ] = False,
    data: Data = DATA,
) -> None:
    """从备份恢复；要先停止机器人。现有的数据会搬进 backups 文件夹。"""
    notes = restore_backup(
        Paths(data.resolve()), file, with_code=with_code, only_damaged=only_damaged
    )
    print(f"已恢复到 {data}。", *notes, sep="\n")


def discard(data: Data = DATA) -> None:
    """没有备份可用时，放弃损坏的数据库；要先停止机器人。坏文件会搬进 backups 文件夹。"""
    print(*discard_damaged(Paths(data.resolve())), sep="\n")
