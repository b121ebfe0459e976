"""Importing a book that may be here already."""

import asyncio
from pathlib import PureWindowsPath
from typing import Any

from qunyou.agent.importing import Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.agent.updating import State, earlier_download, free_name, settle
from qunyou.config.files import decode, parse_json
from qunyou.features.lore.book_files import book_name
from qunyou.features.lore.copies import book_copy
from qunyou.features.lore.explaining import users
from qunyou.features.lore.lore import Lore


async def import_file(lore: Lore, upload: Upload) -> Report:
    data = await asyncio.to_thread(
        lambda: parse_json(decode(upload.data, upload.name), upload.name)
    )
    return await import_book(lore, upload, data)


async def import_book(lore: Lore, upload: Upload, data: Any) -> Report:
    """On `UserError` nothing has changed."""
    files, name = lore.files, book_name(PureWindowsPath(upload.name).stem)
    await asyncio.to_thread(lore.check_book, upload.name, data)
    await files.reload()
    twin = earlier_download(name, files.books)
    known = files.stored(name) or (twin if upload.way else None)
    report, copy = None, None
    if known:
        name, spare = known, free_name(name, files.stored)
        changes, known_original = await files.compare(name, data)
        state: State = "imported" if known_original else "unknown"
        report = settle(upload, f"世界书 {name}", changes, spare, state)
        if not report and upload.way == "both":
            name = spare
        elif not report:
            copy = await book_copy(lore, name, f"被导入的 {upload.name} 换下")
    if not report:
        async with lore.trash.keeping(copy):
            report = Report(await lore.add_book(name, data, merging=upload.way == "update"))
        if copy:
            done = "已更新" if upload.way == "update" else "已整本换成文件里的"
            report.lines.append(f"{done}；原来的那份，{KEPT}")
        elif twin and not known:
            report.lines.append(f"它成了另一本书。如果是 {twin} 的新版，请改成同样的文件名再导入")
    book = files.find(name)
    if report.ways:
        report.users = users(lore, book) if book else []
        for card in lore.personas.cards.names():
            if f"角色卡 {card}" in report.users:
                playing = lore.personas.users("card", card)
                report.users += [who for who in playing if who not in report.users]
    elif upload.use:
        lore.bind(name)
    elif book and not users(lore, book):
        report.lines.append("还没有绑定：绑定到全局、角色卡或会话后才生效")
    return report
