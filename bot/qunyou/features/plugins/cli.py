"""`qunyou plugin new`."""

import re
import sys
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from qunyou.chat.types import UserError
from qunyou.config.files import read_text, write_file
from qunyou.config.names import check_name
from qunyou.config.options import DATA, Data, Run
from qunyou.config.paths import resource
from qunyou.features.plugins.plugins import Plugins
from qunyou.tools.plugin import COMMAND_NAME, command_word

Name = Annotated[str, typer.Argument(help="插件的名字，也是文件名")]


def register(app: typer.Typer, run: Run[Plugins]) -> None:
    group = typer.Typer(help="写插件。", no_args_is_help=True)
    app.add_typer(group, name="plugin")

    @group.command()
    def new(name: Name, data: Data = DATA) -> None:
        """写出一个能用的插件和它的测试，照着改就行。"""
        run(data, lambda plugins: write_plugin(plugins, name.removesuffix(".py")))


async def write_plugin(plugins: Plugins, name: str) -> None:
    check_name(name, "插件名", 32)
    word, config = command_word(name), plugins.bot.config
    if not re.fullmatch(r"[^\W_][\w-]*", name) or not COMMAND_NAME.fullmatch(word):
        raise UserError("插件名只能用汉字、字母、数字、_ 和 -，不能以 _ 或 - 开头，也不能叫 agent")
    folder = config.paths.agent / "plugins"
    files = {"plugin": folder / f"{name}.py", "test": folder / "tests" / f"test_{name}.py"}
    for file in files.values():
        if file.exists():
            raise UserError(f"{file} 已经存在，没有覆盖它")
    taken = (*map(str.lower, plugins.index.plugins), *plugins.index.named)
    if word in (*taken, *config.settings.command_aliases):
        raise UserError(f"已经有叫 {name} 的插件或命令了，请换一个名字")
    for kind, file in files.items():
        template = Template(read_text(resource("new_plugin") / f"{kind}.txt"))
        write_file(file, template.substitute(name=name))
    print(f"插件：{_shown(files['plugin'])}")
    print(f"对机器人发 /agent.reload，再发 /{name} 试试。")
    python = _shown(Path(sys.executable))  # Under run.py it is not the one on the PATH.
    print(f"测试：先 {python} -m pip install pytest，再 {python} -m pytest {_shown(files['test'])}")


def _shown(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
