"""The command line. Each module's `register(app)` adds its commands."""

import gc
import importlib
import io
import sys
from functools import partial

import typer

from qunyou.chat.types import UserError


def main() -> None:
    gc.disable()  # Until `with_runtime`. Collecting while modules load takes a sixth of the start.
    from qunyou.app import FEATURES
    from qunyou.cli import doctor, importing, password, run
    from qunyou.cli.base import with_service

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    app = typer.Typer(
        help="群友：像群友一样聊天的 QQ 机器人。",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in (doctor, importing, password, run):
        module.register(app)
    for feature in FEATURES:
        if feature.cli:
            importlib.import_module(feature.cli).register(app, partial(with_service, feature))
    try:
        app(prog_name="qunyou")
    except UserError as error:
        sys.exit(f"错误：{error}")
