"""Several renames in the data folder as one change, which a kill cannot leave half made."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text, write_json
from qunyou.config.paths import Paths

log = logging.getLogger(__name__)

PLAN = "moving.json"


def move_all(paths: Paths, moves: Sequence[tuple[Path, Path]]) -> None:
    """Each (source, target) in order. An error undoes them; after a kill `finish_moves` goes on."""
    plan = paths.data / PLAN
    with FileLock(paths.moving_lock):
        write_json(plan, [[end.relative_to(paths.data).as_posix() for end in m] for m in moves])
        try:
            for source, target in moves:
                _move(source, target)
        except OSError:
            for source, target in reversed(moves):
                _move(target, source)
            plan.unlink()
            raise
        plan.unlink()


def is_moving(paths: Paths) -> bool:
    return (paths.data / PLAN).exists()


def finish_moves(paths: Paths) -> None:
    """Before anything reads the folder."""
    if not is_moving(paths):
        return
    plan = paths.data / PLAN
    try:
        with FileLock(paths.moving_lock):
            if is_moving(paths):
                for source, target in parse_json(read_text(plan), PLAN):
                    _move(paths.data / source, paths.data / target)
                plan.unlink()
                log.warning(
                    "上一次恢复做到一半被打断了，现在已经做完。被换下来的数据在 %s", paths.backups
                )
    except OSError as error:
        cause = f"{error.filename}：{error.strerror}"
        raise UserError(f"上一次恢复被打断了，现在也没能做完（{cause}）。解决后请再试") from error


def _move(source: Path, target: Path) -> None:
    """Nothing is ever moved over anything, so a move that has been made is passed over."""
    if os.path.lexists(source) and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
