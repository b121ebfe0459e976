"""Importing a glossary sheet: what it would change, and what a spreadsheet has spoiled in it."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from qunyou.agent.importing import Change, Report, Upload, Way
from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat
from qunyou.config.files import encoding_of
from qunyou.features.memory.glossary import Glossary
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, NUMERIC, read_sheet
from qunyou.features.memory.terms import IN_FORCE, Term
from qunyou.text.tokens import fold

MAX_LISTED = 10
VERDICTS = {"deleted": "你删除过", "rejected": "你拒绝过", "owner": "你写的意思不同"}
ADVICE = "请用“CSV UTF-8”格式保存；007 这样的数字，前面加一个英文单引号就不会被改"
Row = tuple[str, str]


@dataclass
class Comparison:
    same: int = 0
    new: list[Row] = field(default_factory=list)
    different: list[tuple[Term, Row]] = field(default_factory=list)
    spoiled: list[str] = field(default_factory=list)
    """Rows that are a term of ours as a spreadsheet mangles it. They are never imported."""
    doubtful: list[str] = field(default_factory=list)


async def import_sheet(glossary: Glossary, chat: Chat | None, upload: Upload) -> Report:
    """With the way "ask", anything but plain new terms gives a preview, and changes nothing."""
    rows, problems = await asyncio.to_thread(read_sheet, upload.data, upload.name)
    keys = await asyncio.to_thread(lambda: {fold(word) for word, _ in rows})
    present = await glossary.edits.present(chat, keys)
    absent = [term for term in await glossary.terms(chat) if term.key not in keys]
    found = await asyncio.to_thread(_compare, upload, rows, present, absent)
    remarks = [
        *_listed("行像是被表格软件改坏了，不导入：", found.spoiled),
        *_listed("行里有问号。文件是 GBK 编码，存不下的表情和符号都会变成问号：", found.doubtful),
        *[ADVICE] * bool(found.spoiled or found.doubtful),
        *_listed("行跳过了：", problems),
    ]
    if upload.way == "ask" and (found.different or (found.new and found.spoiled + found.doubtful)):
        return _preview(found, remarks)
    changed = [row for _, row in found.different]
    if upload.way == "both":
        joined = [
            (t.word, f"{t.meaning}；{row[1]}") for t, row in found.different if _joins(t, row)
        ]
        changed = [row for row in joined if len(row[1]) <= MAX_MEANING_CHARS]
        remarks += _listed(
            "个词没有动，两个意思合起来太长：", [w for w, m in joined if len(m) > MAX_MEANING_CHARS]
        )
    kept = await glossary.put(chat, found.new + changed, f"被导入的 {upload.name} 替换")
    left = found.same + len(found.different) - len(changed)
    counts = f"新增 {len(found.new)} 个词，更新 {len(changed)} 个，{left} 个没有变"
    said = counts if found.new or changed else "没有改动"
    return Report([f"{upload.name}：{said}", *[f"原来的意思 {KEPT}"] * kept, *remarks])


def _compare(
    upload: Upload, rows: Sequence[Row], present: Mapping[str, Term], absent: Sequence[Term]
) -> Comparison:
    found, narrow = Comparison(), encoding_of(upload.data, upload.name) == "gb18030"
    lost_words = {
        (_shape(t.word), _shape(t.meaning)): t for t in absent if _shape(t.word) != t.word
    }
    for row in rows:
        word, meaning = row
        term = present.get(fold(word))
        if (
            term
            and term.status in (*IN_FORCE, "pending")
            and term.meaning.split() == meaning.split()
        ):
            found.same += 1
        elif term and term.meaning != meaning and _is_mangled(term.meaning, meaning):
            found.spoiled.append(f"“{word}”的意思从“{term.meaning}”变成了“{meaning}”")
        elif (
            not term
            and (was := lost_words.get((_shape(word), _shape(meaning))))
            and _is_mangled(was.word, word)
        ):
            found.spoiled.append(f"“{was.word}”变成了“{word}”")
        else:
            found.different += [(term, row)] if term else []
            found.new += [] if term else [row]
            found.doubtful += [f"{word}：{meaning}"] if narrow and "?" in word + meaning else []
    found.different.sort(key=lambda pair: pair[0].status in IN_FORCE)
    return found


def _shape(cell: str) -> str:
    """Equal for a cell and for what a spreadsheet makes of it."""
    if NUMERIC.fullmatch(cell):
        return "#"
    return re.sub(r"\?+", "?", cell.encode("gbk", "replace").decode("gbk"))


def _is_mangled(old: str, new: str) -> bool:
    if _shape(old) != _shape(new):
        return False
    if _shape(old) != "#":
        return new.count("?") > old.count("?")
    numbers = [[int(digits) for digits in re.findall(r"\d+", cell)] for cell in (old, new)]
    try:
        return numbers[0] == numbers[1] or float(old) == float(new) or "E+" in new
    except ValueError:
        return False


def _joins(term: Term, row: Row) -> bool:
    return term.status in IN_FORCE and row[1] not in term.meaning


def _preview(found: Comparison, remarks: list[str]) -> Report:
    changes = [
        Change((term.word,), VERDICTS.get(term.status, "意思不同"), term.meaning or None, row[1])
        for term, row in found.different
    ]
    changes += (Change((word,), "新词", None, meaning) for word, meaning in found.new)
    ways: dict[Way, str] = {"update": "更新" if found.different else "导入新词"}
    counts = f"{len(found.new)} 个新词，{len(found.different)} 个和现在的不同，{found.same} 个相同"
    told = []
    if found.different:
        joining = any(_joins(*pair) for pair in found.different)
        ways |= (
            {"both": "两个意思都保留" if joining else "只导入新词"} if joining or found.new else {}
        )
        told = [f"“更新”以文件为准，原来的意思 {KEPT}。"]
        if any(term.status in ("deleted", "rejected") for term, _ in found.different):
            told.append("你删除或拒绝过的词，只有选“更新”才会回来。")
    return Report([counts, *told, *remarks], ways=ways, changes=changes)


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    more = ["……"] * (len(items) > MAX_LISTED)
    return [f"有 {len(items)} {heading}", *items[:MAX_LISTED], *more] if items else []
