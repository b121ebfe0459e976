"""Changing which prompts a preset lists, and in what order."""

import zlib

from qunyou.chat.types import UserError
from qunyou.prompt.preset import AGENT, HISTORY, MARKERS, Order, Preset, Slot, Switch, marker

CHANGED_ELSEWHERE = "没有保存：预设在别处被改过了，请刷新页面再来"
NEEDED = tuple(MARKERS)[: tuple(MARKERS).index(HISTORY) + 1]


def arranged(preset: Preset, rows: list[tuple[Slot, bool]]) -> Preset:
    """The preset with `rows` as its live list. Unlisted prompts stay in the pool."""
    pool = {slot.identifier: slot for slot in (*preset.prompts, *(slot for slot, _ in rows))}
    order = [Switch(identifier=slot.identifier, enabled=on) for slot, on in rows]
    changes = {"prompts": list(pool.values()), "prompt_order": [Order(order=tuple(order))]}
    return preset.edited(changes)


def order_mark(preset: Preset) -> str:
    """By which a page can tell that the order is no longer the one that it showed."""
    return str(zlib.crc32("\n".join(slot.identifier for slot, _ in preset.rows).encode()))


def reordered(preset: Preset, keys: list[str]) -> Preset:
    rows = {slot.identifier: (slot, on) for slot, on in preset.rows}
    if sorted(keys) != sorted(rows):
        raise UserError(CHANGED_ELSEWHERE)
    return arranged(preset, [rows[key] for key in keys])


def having(preset: Preset, slot: Slot, on: bool | None = None) -> Preset:
    """Replace or switch a prompt. A new one goes before the history."""
    rows, keys = list(preset.rows), [slot.identifier for slot, _ in preset.rows]
    if slot.identifier in keys:
        place = keys.index(slot.identifier)
        rows[place] = slot, rows[place][1] if on is None else on
    else:
        rows.insert(keys.index(HISTORY) if HISTORY in keys else len(keys), (slot, True))
    return arranged(preset, rows)


def without(preset: Preset, key: str) -> Preset:
    kept = preset.edited({"prompts": [slot for slot in preset.prompts if slot.identifier != key]})
    return arranged(kept, [row for row in preset.rows if row[0].identifier != key])


def completed(preset: Preset) -> tuple[Preset, list[str]]:
    """The preset with the positions that it lacks, and their labels."""
    rows = list(preset.rows)
    listed = {slot.identifier for slot, _ in rows}
    missing = [key for key in (HISTORY, *NEEDED[:-1]) if key not in listed]
    for key in missing:
        places = {slot.identifier: place for place, (slot, _) in enumerate(rows)}
        place = places.get("main", 0) if key == AGENT else places.get(HISTORY, len(rows))
        rows.insert(place, (marker(key), True))
    return arranged(preset, rows), [MARKERS[key] for key in missing]
