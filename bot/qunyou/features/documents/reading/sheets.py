"""Workbooks. Each sheet is a table under its name."""

from collections.abc import Iterator
from datetime import datetime, time

from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

from qunyou.chat.types import UserError

from .blocks import ENCRYPTED, Block, Source, spread, table


def read_workbook(source: Source) -> Iterator[Block]:
    try:
        book = CalamineWorkbook.from_filelike(source.file)
    except PasswordError:
        raise UserError(ENCRYPTED) from None
    for place, about in enumerate(book.sheets_metadata):
        if about.visible != SheetVisibleEnum.Visible:
            source.remarks.append(f"隐藏的工作表“{about.name}”没有读")
            continue
        sheet = book.get_sheet_by_index(place)
        if not sheet.start:
            continue
        rows = [[_shown(value) for value in row] for row in sheet.to_python()]
        down, across = sheet.start
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            spread(rows, top - down, left - across, bottom - down)
        blocks = list(table(rows))
        for count, block in enumerate([Block(about.name, 1), *blocks] if blocks else []):
            source.done = (place + count / len(blocks)) / len(book.sheets_metadata)
            yield block


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "是" if value else "否"
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime | time):
        return str(value.replace(microsecond=0)).removesuffix(":00")
    return str(value)
