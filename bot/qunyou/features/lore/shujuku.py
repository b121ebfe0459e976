"""The marks that the shujuku extension leaves in a book: metadata, and a takeover to undo."""

import json
import re
from typing import Any

from pydantic import ValidationError

from qunyou.features.lore.book import Skill
from qunyou.features.lore.entry import Entry
from qunyou.llm.parsing import loads

Raw = dict[str, Any]

SKILL, TAKEOVER = "ACU_SKILL_META", "ACU_AGENT_WORLDBOOK_TAKEOVER_META"
BLOCK = re.compile(rf"<!--\s*({SKILL}|{TAKEOVER})_START((?:(?!<!--).)*?)\1_END\s*-->", re.DOTALL)
STATE_TITLE = re.compile(
    r"TavernDB-ACU-Agent(WorldbookConfig|WorldbookSnapshot|FinalGenerationGreenlights)"
)
STATE_KINDS = ("agent_worldbook_state", "agent_worldbook_config")


def split_state(name: str, rows: list[Raw]) -> tuple[list[Raw], dict[str, Raw]]:
    """The rows that are lore, and by uid the earlier states that a hidden entry recorded."""
    lore, snapshot = [], dict[str, Raw]()
    for row in rows:
        content = str(row.get("content", ""))
        state = _object(content) if "agent_worldbook_" in content else {}
        if state.get("kind") in STATE_KINDS:
            snapshot |= _snapshot(name, state)
        elif not STATE_TITLE.search(str(row.get("comment", ""))):
            lore.append(row)
    return lore, snapshot


def restore(row: Raw, snapshot: dict[str, Raw]) -> tuple[Raw, bool]:
    """Put the row back as its author wrote it. Return its metadata, and if it was taken over."""
    blocks = {}
    if isinstance(comment := row.get("comment"), str) and "ACU_" in comment:
        found = {kind: _object(text) for kind, text in BLOCK.findall(comment)}
        blocks = {kind: block for kind, block in found.items() if str(block.get("version")) == "1"}
        row["comment"] = BLOCK.sub("", comment).strip()
    if earlier := blocks.get(TAKEOVER) or snapshot.get(str(row["uid"])):
        row["disable"] = earlier.get("previousEnabled") is False
        row["constant"] = earlier.get("previousType") == "constant"
        row["key"] = row.get("key") or earlier.get("previousKeys")
    return blocks.get(SKILL, {}), bool(earlier)


def read_skill(entry: Entry, block: Raw) -> Skill | None:
    if not block:
        return None
    stamp = block.get("updatedAt")
    try:
        return Skill.of(
            entry,
            digest=block.get("contentHash") or entry.digest,
            description=block.get("description"),
            trigger=block.get("triggerWhen"),
            aliases=block.get("aliases"),
            link=block.get("link"),
            manual=block.get("updatedBy") != "agent-skillify",
            updated=stamp / 1000 if isinstance(stamp, int) and 0 < stamp < 1e15 else 0,
        )
    except ValidationError:
        return None


def skill_block(skill: Skill) -> str:
    block = {
        "version": 1,
        "description": skill.description,
        "triggerWhen": skill.trigger,
        "tk": skill.tokens,
        "updatedAt": round(skill.updated * 1000),
        "updatedBy": "manual" if skill.manual else "agent-skillify",
        "aliases": skill.aliases,
        "link": skill.link,
        "contentHash": skill.digest,
    }
    text = json.dumps(block, ensure_ascii=False, separators=(",", ":"))
    text = text.replace("<", "\\u003c").replace(">", "\\u003e")
    return f"\n\n<!-- {SKILL}_START\n{text}\n{SKILL}_END -->"


def _snapshot(name: str, state: Raw) -> dict[str, Raw]:
    snapshot = _part(state, "snapshot")
    books = _part(snapshot, "books") if snapshot.get("active") else {}
    rows = books.get(name) or books.get(str(_part(state, "identity").get("hostBookName")))
    return {
        str(row.get("uid")): row
        for row in (rows if isinstance(rows, list) else ())
        if isinstance(row, dict) and row.get("takeoverStatus") != "pending"
    }


def _part(holder: Raw, key: str) -> Raw:
    part = holder.get(key)
    return part if isinstance(part, dict) else {}


def _object(text: str) -> Raw:
    value = loads(text)
    return value if isinstance(value, dict) else {}
