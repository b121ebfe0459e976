"""A new version of something imported: what it would change, and merging it with the owner's."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from qunyou.agent.importing import Change, Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_bytes, read_text, write_file, write_json
from qunyou.config.paths import Paths

ADDED, REMOVED, CHANGED = "新增", "删除", "修改"
YOURS, CLASH = "保留你的修改", "两边都改了，保留你的"
COPY_MARK = re.compile(r"(?<=.)(\s*[(（]\d{1,3}[)）])+$")
LIST_KEYS = ("identifier", "character_id", "id", "scriptName")
State = Literal["imported", "unknown", "shipped"]
"""Of what is here already. If its original is unknown, so are the owner's edits."""
NO_ORIGINAL = "没有它上次导入时的原稿，分不出哪些是你改的：不同的地方都会换成文件里的。"


class Originals:
    """Each thing as it was last imported. What differs from that is the owner's work."""

    def __init__(self, paths: Paths, kind: str) -> None:
        self._folder = paths.agent / "imported" / kind

    def path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def get(self, name: str) -> Any:
        with suppress(UserError):
            return parse_json(read_text(self.path(name)), name)

    def put(self, name: str, value: Any) -> None:
        write_json(self.path(name), value)


def earlier_download(name: str, known: Collection[str]) -> str | None:
    """What `书 (1)`, as browsers name a second download, is another copy of."""
    plain = COPY_MARK.sub("", name).casefold()
    alike = (other for other in known if COPY_MARK.sub("", other).casefold() == plain)
    return min(alike, key=len, default=None)


def free_name(name: str, taken: Callable[[str], object]) -> str:
    names = chain([name], (f"{name[:50]}-{number}" for number in count(2)))
    return next(other for other in names if not taken(other))


def merge(original: Any, ours: Any, new: Any, changes: list[Change], *path: str) -> Any:
    """`new` with the owner's changes to `original`, which win. None is a missing value."""
    if ours == new:
        return ours
    if isinstance(ours, dict) and isinstance(new, dict):
        base = original if isinstance(original, dict) else {}
        merged = {
            key: merge(base.get(key), ours.get(key), new.get(key), changes, *path, str(key))
            for key in new | ours
        }
        return {key: value for key, value in merged.items() if value is not None}
    for key in LIST_KEYS:
        base, mine, theirs = (_keyed(items, key) for items in (original, ours, new))
        if mine and theirs:
            items = merge(base, mine, theirs, changes, *path)
            orders = [[k for k in side if k in mine and k in theirs] for side in (mine, theirs)]
            was = [k for k in base if k in orders[0]] + [k for k in orders[0] if k not in base]
            order = merge(was, orders[0], orders[1], changes, *path, "顺序")
            return [items[k] for k in _woven(order, [*theirs], [*mine]) if k in items]
    if ours == original:
        verdict = ADDED if ours is None else REMOVED if new is None else CHANGED
        changes.append(Change(path, verdict, ours, new))
        return new
    changes.append(Change(path, YOURS if new == original else CLASH, ours, new))
    return ours


def settle(
    upload: Upload, what: str, changes: Sequence[Change], spare: str, state: State
) -> Report | None:
    """The report that ends this import with nothing changed, or None if it should go ahead.

    `spare` is the name that it would get beside the old one.
    """
    if upload.way in ("replace", "both") and changes:
        return None
    counts = Counter(change.verdict for change in changes)
    if not counts:
        return Report([f"{what}：已经有了，内容相同"])
    if counts.keys() == {YOURS}:
        report = Report([f"{what}：文件和上次导入的相同，没有改动，你的修改都还在"])
        if upload.way == "ask":
            report.ways, report.changes = {"replace": "放弃我的修改，换回文件里的"}, [*changes]
        return report
    if upload.way != "ask":
        return None
    summary = "；".join(f"{verdict}：{number} 处" for verdict, number in counts.items())
    report = Report([f"{what}：已经有了，和这个文件不同", summary], changes=[*changes])
    report.changes.sort(key=lambda change: change.verdict != CLASH)
    report.ways = {"update": "更新", "both": "两个都留"}
    if counts.keys() & {YOURS, CLASH}:
        report.ways["replace"] = "整个换掉，不留我的修改"
    report.lines += [NO_ORIGINAL] * (state == "unknown")
    undo = (
        "它是内置的，换下之后随时可以“恢复内置”。"
        if state == "shipped"
        else f"被换下的那份，{KEPT}。"
    )
    report.lines += [f"两个都留的话，新的叫 {spare}。", undo]
    return report


def read_files(places: Mapping[str, Path]) -> dict[str, bytes]:
    return {label: read_bytes(path) for label, path in places.items() if path.is_file()}


def write_files(places: Mapping[str, Path], files: Mapping[str, bytes]) -> None:
    """Afterwards the places hold just these files."""
    for label, path in places.items():
        if label in files:
            write_file(path, files[label])
            continue
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"无法删除 {path.name}：{error.strerror}") from error


def _keyed(items: Any, key: str) -> dict[str, Any]:
    """A list of objects by their `key`; empty unless each has one of its own."""
    listed = items if isinstance(items, list) else []
    keyed = {str(item[key]): item for item in listed if isinstance(item, dict) and key in item}
    return keyed if len(keyed) == len(listed) else {}


def _woven(order: list[str], *sides: list[str]) -> list[str]:
    """What only one side has goes after its neighbour there."""
    order = [*order]
    for side in sides:
        for before, key in zip([None, *side], side, strict=False):
            if key not in order:
                order.insert(0 if before is None else order.index(before) + 1, key)
    return order
