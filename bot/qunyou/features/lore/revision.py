"""A new version of a book, merged entry by entry with what the owner changed."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from qunyou.agent.importing import Change
from qunyou.agent.updating import ADDED, CHANGED, CLASH, YOURS, merge
from qunyou.features.lore import formats
from qunyou.features.lore.book import Book, Skill, pair
from qunyou.features.lore.entry import Entry

LABELS = {
    "comment": "标题",
    "content": "正文",
    "key": "关键词",
    "keysecondary": "次要关键词",
    "constant": "常驻",
    "disable": "禁用",
    "order": "顺序",
    "position": "位置",
    "depth": "深度",
    "probability": "概率",
    "scanDepth": "扫描深度",
    "selective": "检查次要关键词",
    "group": "分组",
    "role": "身份",
    "sticky": "黏性",
    "cooldown": "冷却",
    "delay": "延迟",
}


class Revision(NamedTuple):
    data: Any
    """The book's file after the update."""
    skills: list[Skill]
    """The metadata so far, pointing at the entries of `data`."""
    changes: list[Change]


def revise(book: Book, original: Any, data: Any) -> Revision:
    """`original` is the file as it was last imported, if that is known."""
    new = formats.parse(book.name, data)
    before = formats.Parsed(book.entries, [*book.skills.values()])
    if original is not None:
        before = formats.parse(book.name, original)
    was = _same(book.entries, before.entries, by_uid=True)
    came_from = _same(new.entries, before.entries)
    became = {old: entry for entry, old in was.items()}
    # What the owner added may be in the file too, if that was exported from here.
    added = _same(
        [entry for entry in new.entries if entry not in came_from],
        [entry for entry in book.entries if entry not in was],
    )
    triples: list[tuple[Entry | None, Entry | None, Entry | None]] = [
        (old := came_from.get(entry), became.get(old) if old else added.get(entry), entry)
        for entry in new.entries
    ]
    met = {ours for _, ours, _ in triples}
    triples += [(was.get(entry), entry, None) for entry in book.entries if entry not in met]

    taken = {entry.uid for entry in new.entries}
    spare = count(max([*taken, *book.by_uid], default=0) + 1)
    offered, known = pair(new.entries, new.skills), {_words(skill) for skill in before.skills}
    rows, skills, changes = {}, [], list[Change]()
    for triple in triples:
        _, ours, theirs = triple
        found: list[Change] = []
        old_row, our_row, their_row = (entry and _row(entry) for entry in triple)
        row = merge(old_row, our_row, their_row, found)
        entry = ours or theirs
        assert entry
        changes += [_titled(change, entry.title) for change in found]
        if row is None:
            continue
        uid = theirs.uid if theirs else next(spare) if entry.uid in taken else entry.uid
        rows[str(uid)] = {"uid": uid} | row
        if skill := book.skills.get(entry):
            title = theirs.title if theirs and row["comment"] == theirs.comment else entry.title
            skills.append(skill.model_copy(update={"uid": uid, "title": title}))
        given = offered.get(theirs) if ours and theirs else None
        if given and _words(given) not in known and not (skill and skill.outranks(given, entry)):
            verdict, words = CHANGED if skill else ADDED, skill and skill.description
            changes.append(Change((entry.title, "Skill 元数据"), verdict, words, given.description))
    kept = any(change.verdict in (YOURS, CLASH) for change in changes)
    return Revision(new.header | {"entries": rows} if kept else data, skills, changes)


def _same(
    entries: Sequence[Entry], earlier: Sequence[Entry], *, by_uid: bool = False
) -> dict[Entry, Entry]:
    """An edit made here keeps the uid whatever else it changes. An author's may renumber."""
    return pair(
        entries, earlier, lambda entry: (entry.uid, not by_uid and (entry.key or id(entry)))
    )


def _row(entry: Entry) -> dict[str, Any]:
    """Without the blanks that reading a file would drop."""
    row = formats.entry_row(entry) | {key: None for key, v in entry.unknown.items() if v == ""}
    return {key: value for key, value in row.items() if key != "uid" and value is not None}


def _words(skill: Skill) -> object:
    return skill.description, skill.trigger, skill.aliases, skill.link


def _titled(change: Change, title: str) -> Change:
    """A whole entry is shown by its content."""
    if change.path:
        return change._replace(path=(title, *(LABELS.get(part, part) for part in change.path)))
    old, new = (row["content"] if isinstance(row, dict) else None for row in change[2:])
    return Change((title,), change.verdict, old, new)
