"""Reading every dialect of book, and writing World Info."""

from dataclasses import dataclass, field
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from qunyou.chat.types import UserError
from qunyou.config.section import validate
from qunyou.features.lore import shujuku
from qunyou.features.lore.book import Skill
from qunyou.features.lore.entry import Entry

MAX_ENTRIES = 20_000
MAX_CONTENT_CHARS = 200_000
Raw = dict[str, Any]

FIELDS = {
    name.replace("_", ""): name for name, info in Entry.model_fields.items() if not info.exclude
}
SYNONYMS = {
    "id": "uid",
    "keys": "key",
    "keywords": "key",
    "secondarykeys": "keysecondary",
    "secondkey": "keysecondary",
    "name": "comment",
    "displayname": "comment",
    "text": "content",
    "entry": "content",
    "insertionorder": "order",
    "insertorder": "order",
    "weight": "order",
    "alwaysactive": "constant",
    "forceactivation": "constant",
    "disabled": "disable",
}
IN_CARDS = {
    "uid": "id",
    "key": "keys",
    "keysecondary": "secondary_keys",
    "order": "insertion_order",
}
IN_CARDS |= {name: name for name in ("comment", "content", "constant", "selective")}
CAMEL = ("useProbability", "selectiveLogic")


@dataclass
class Parsed:
    entries: list[Entry] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    """The metadata that the entries' comments carried."""
    header: Raw = field(default_factory=dict)
    restored: int = 0
    """How many entries were found mid-takeover."""


def recognise(data: Any) -> bool:
    return _listing(data) is not None


def parse(name: str, data: Any) -> Parsed:
    """Raises `UserError`, naming the entry and field that cannot be read."""
    if (listing := _listing(data)) is None:
        raise UserError(f"{name} 不是世界书：里面没有 entries 列表")
    if len(listing) > MAX_ENTRIES:
        raise UserError(f"{name} 有 {len(listing)} 个条目，一本世界书最多 {MAX_ENTRIES} 个")
    rows = []
    pairs = listing.items() if isinstance(listing, dict) else enumerate(listing)
    for place, (uid, raw) in enumerate(pairs, 1):
        if not isinstance(raw, dict):
            raise UserError(f"{name} 的第 {place} 个条目应该是 {{…}} 这样的对象")
        rows.append({"uid": uid} | _normalise(raw))
    rows, snapshot = shujuku.split_state(name, rows)
    parsed = Parsed(header=_header(data))
    for row, uid in zip(rows, _uids(rows), strict=True):
        metadata, restored = shujuku.restore(row, snapshot)
        entry = read_entry(name, row | {"uid": uid})
        parsed.entries.append(entry)
        parsed.restored += restored
        if skill := shujuku.read_skill(entry, metadata):
            parsed.skills.append(skill)
    return parsed


def read_entry(book: str, row: Raw) -> Entry:
    where = f"{book} 的条目 {row['uid']}"
    entry = validate(Entry, row | {"book": book}, where)
    if len(entry.content) > MAX_CONTENT_CHARS:
        raise UserError(f"{where} 太长，一个条目最多 {MAX_CONTENT_CHARS} 个字")
    return entry


def world_info(header: Raw, entries: list[Entry], skills: dict[Entry, Skill]) -> Raw:
    """The book as SillyTavern reads it, with `skills` in the comments."""
    written = {}
    for entry in entries:
        row = written[str(entry.uid)] = entry_row(entry)
        if skill := skills.get(entry):
            row["comment"] += shujuku.skill_block(skill)
    return header | {"entries": written}


def card_book(header: Raw, entries: list[Entry], skills: dict[Entry, Skill]) -> Raw:
    """The same inside a card, where SillyTavern keeps its own fields under `extensions`."""
    written = []
    for row in world_info({}, entries, skills)["entries"].values():
        entry = {theirs: row.pop(ours) for ours, theirs in IN_CARDS.items()}
        entry["enabled"], entry["use_regex"] = not row.pop("disable"), True
        entry["position"] = "after_char" if row["position"] else "before_char"
        entry |= {"priority": row.pop("priority")} if "priority" in row else {}
        entry["extensions"] = {k if k in CAMEL else to_snake(k): v for k, v in row.items()}
        written.append(entry)
    return header | {"entries": written}


def entry_row(entry: Entry) -> Raw:
    fields = entry.model_dump(mode="json", by_alias=True)
    row = {to_camel(name): _whole(value) for name, value in fields.items()}
    if entry.character_filter is None:
        del row["characterFilter"]
    return row | entry.unknown


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _lowered(data: Any) -> Raw:
    pairs = data.items() if isinstance(data, dict) else ()
    return {str(key).strip().lower(): value for key, value in pairs}


def _listing(data: Any) -> list[Any] | Raw | None:
    top = _lowered(data)
    if top.get("spec") == "lorebook_v3":
        top = _lowered(top.get("data"))
    listing = top.get("data" if top.get("type") == "risu" else "entries")
    return listing if isinstance(listing, list | dict) else None


def _header(data: Raw) -> Raw:
    """The top-level fields that neither hold entries nor mark another dialect."""
    dropped = ("entries", "originaldata", "data", "spec", "type", "kind", "lorebookversion")
    return {key: value for key, value in data.items() if key.strip().lower() not in dropped}


def _normalise(raw: Raw) -> Raw:
    """A field's own name wins over a synonym, and a card's `extensions` over both."""
    own, synonyms, unknown = {}, {}, {}
    for key, value in raw.items():
        plain = _plain(key)
        if value is None or (value == "" and plain not in ("content", "key")):
            continue
        if plain in FIELDS:
            own[FIELDS[plain]] = value
        elif plain in SYNONYMS:
            synonyms[SYNONYMS[plain]] = value
        elif plain == "enabled":
            synonyms["disable"] = str(value).strip().lower() in ("false", "0", "no", "否")
        elif plain != "useregex":
            unknown[key] = value
    if "key" in synonyms and "key" not in own:
        synonyms["selective"] = False
        extensions = unknown.pop("extensions", None)
        for key, value in extensions.items() if isinstance(extensions, dict) else ():
            if _plain(key) not in FIELDS:
                unknown[to_camel(key)] = value
            elif value not in (None, ""):
                own[FIELDS[_plain(key)]] = value
    if (priority := _lowered(raw.get("contextConfig")).get("budgetpriority")) is not None:
        synonyms["order"] = priority
    return synonyms | own | {"unknown": unknown}


def _plain(key: str) -> str:
    return key.strip().replace("_", "").lower()


def _uids(rows: list[Raw]) -> list[int]:
    """Each row's own id; one that is no number, or is taken, gives way to a free one."""
    texts = [str(row["uid"]).strip() for row in rows]
    wanted = [int(text) if text.isdecimal() and len(text) < 16 else -1 for text in texts]
    spare, uids = max(wanted, default=-1), dict[int, None]()
    for uid in wanted:
        if uid < 0 or uid in uids:
            uid = spare = spare + 1
        uids[uid] = None
    return list(uids)
