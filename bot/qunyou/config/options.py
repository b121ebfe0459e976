"""What every command on the command line shares, a feature's too."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

T = TypeVar("T")

Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="数据目录")]
DATA = Path("data")

Run = Callable[[Path, Callable[[T], Awaitable[None]]], None]
"""Opens a data folder, and does some work with the feature's service."""
