"""`qunyou password`."""

import getpass
import sys

import typer

from qunyou.chat.types import UserError
from qunyou.config.current import Config
from qunyou.config.environment import Environment, read_variables
from qunyou.config.files import decode
from qunyou.config.options import DATA, Data
from qunyou.config.paths import Paths


def register(app: typer.Typer) -> None:
    @app.command()
    def password(data: Data = DATA) -> None:
        """重设控制台的密码；留空就随机生成一个。机器人不用停。"""
        from qunyou_webui.password import random_password, set_password

        config = Config(Paths(data), Environment.of(read_variables()))
        if not (config.env.password or config.paths.database.exists()):
            typer.echo(
                f"注意：机器人还没有用过 {config.paths.data}；数据在别处就加 --data", err=True
            )
        typed = "" if config.env.password else _ask()
        set_password(config, chosen := typed or random_password())
        typer.echo("密码已修改，所有设备都要重新登录。" if typed else f"新密码：{chosen}")


def _ask() -> str:
    if not sys.stdin.isatty():
        return decode(sys.stdin.buffer.read(), "输入").strip().partition("\n")[0]
    typed = getpass.getpass("新密码（输入时不显示；直接回车就随机生成）：").strip()
    if typed and typed != getpass.getpass("再输一遍：").strip():
        raise UserError("两次输入的密码不一样")
    return typed
