"""What every command on the command line shares, a feature's too."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from qunyou.config.moves import finish_moves
from qunyou.config.paths import Paths

T = TypeVar("T")


def _whole(data: Path) -> Path:
    finish_moves(Paths(data))
    return data


Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="数据目录", callback=_whole)]
DATA = Path("data")

Run = Callable[[Path, Callable[[T], Awaitable[None]]], None]
"""Opens a data folder, and does some work with the feature's service."""
