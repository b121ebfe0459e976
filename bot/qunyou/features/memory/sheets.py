"""A glossary as CSV, the way Excel and WPS read and write it."""

import csv
import io
import re
from collections.abc import Iterable

from qunyou.chat.types import UserError
from qunyou.config.files import decode
from qunyou.text.tokens import fold

MAX_WORD_CHARS, MAX_MEANING_CHARS = 40, 500
MAX_ROWS = 20_000
HEADING_ROWS = 10
WORD_HEADS = ("词", "词语", "词条", "黑话", "术语", "词汇", "梗", "word", "term")
MEANING_HEADS = ("意思", "含义", "释义", "解释", "说明", "meaning", "definition")
FORMULA_SIGNS = ("=", "+", "-", "@", "'")
NUMERIC = re.compile(r"(?i)(?=.*\d)[-+\d\s.,:/%e年月日()$¥￥]+|true|false")
"""What a spreadsheet may take for a number, a date or a truth value, and write back its own way."""
PLAIN_NUMBER = re.compile(r"0|[1-9]\d{0,10}")


def read_sheet(data: bytes, name: str) -> tuple[list[tuple[str, str]], list[str]]:
    """(word, meaning) for each good row, and what is wrong with each other one."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{name} 是 Excel 工作簿，请先另存为 CSV")
    rows = _rows(decode(data, name), name)
    start, word_at, meaning_at = _columns([cells for _, cells in rows[:HEADING_ROWS]])
    width = len(rows[start - 1][1]) if start else 2
    good: dict[str, tuple[str, str]] = {}
    problems = []
    for number, cells in rows[start:]:
        word, meaning = (_cell(cells, place) for place in (word_at, meaning_at))
        if not word or not meaning:
            problems.append(f"第 {number} 行缺少{'意思' if word else '词'}")
        elif "".join(cells[width:]).strip():
            advice = "含逗号的意思请加引号；另有别的列，请在表头里写明“词”和“意思”"
            problems.append(f"第 {number} 行多于 {width} 列：{advice}")
        elif len(word) > MAX_WORD_CHARS or len(meaning) > MAX_MEANING_CHARS:
            limits = f"词最多 {MAX_WORD_CHARS} 个字，意思最多 {MAX_MEANING_CHARS} 个字"
            problems.append(f"第 {number} 行太长：{limits}")
        elif good.setdefault(fold(word), (word, meaning))[1] != meaning:
            problems.append(f"第 {number} 行的“{word}”前面已经有了，用的是前面的意思")
    if not good:
        raise UserError(
            f"{name} 里没有词条：{problems[0] if problems else '第一列写词，第二列写意思'}"
        )
    return list(good.values()), problems


def write_sheet(rows: Iterable[tuple[str, str]]) -> bytes:
    """With a BOM, so that Excel reads UTF-8, and with no cell that it would calculate or alter."""
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow((WORD_HEADS[0], MEANING_HEADS[0]))
    for row in rows:
        writer.writerow(f"'{cell}" if _needs_guard(cell) else cell for cell in row)
    return sheet.getvalue().encode("utf-8-sig")


def _rows(text: str, name: str) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number."""
    top = re.sub(r'"[^"]*"', "", text[:5000]).split("\n")[: 2 * HEADING_ROWS]
    delimiter = max(",\t;，；", key=lambda mark: sum(mark in line for line in top))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error:
        raise UserError(f"{name} 第 {reader.line_num} 行附近的引号没有配对，或者一格太长") from None
    if delimiter in "，；":  # Typed by hand, where the meaning has more of them.
        rows = [(number, [cells[0], delimiter.join(cells[1:])]) for number, cells in rows]
    if len(rows) > MAX_ROWS:
        raise UserError(f"{name} 超过了 {MAX_ROWS} 行，请分成几个文件")
    return rows[1:] if rows and rows[0][1][0].lower().startswith("sep=") else rows


def _columns(top: list[list[str]]) -> tuple[int, int, int]:
    """The first row of terms, and the columns of the word and of its meaning."""
    for place, cells in enumerate(top):
        heads = [fold(cell).strip() for cell in cells]
        words = [at for at, head in enumerate(heads) if head in WORD_HEADS]
        meanings = [at for at, head in enumerate(heads) if head in MEANING_HEADS]
        if words and meanings:
            return place + 1, words[0], meanings[0]
    return 0, 0, 1


def _cell(cells: list[str], place: int) -> str:
    cell = cells[place].strip() if place < len(cells) else ""
    return cell[1:] if cell[:1] == "'" and _needs_guard(cell[1:]) else cell


def _needs_guard(cell: str) -> bool:
    altered = NUMERIC.fullmatch(cell) and not PLAIN_NUMBER.fullmatch(cell)
    return cell.startswith(FORMULA_SIGNS) or bool(altered)
