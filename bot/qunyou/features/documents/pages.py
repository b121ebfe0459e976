"""资料: add documents, read their passages, try a search, and see what was asked in vain."""

import asyncio
import gzip
import time
from typing import Any

from fastapi import APIRouter, Response

from qunyou.agent.importing import MAX_BYTES, Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.features.documents.answering import RESULTS, question_in
from qunyou.features.documents.documents import Documents
from qunyou.features.documents.editing import PATIENCE_SECONDS
from qunyou.features.documents.library import EVERYONE, Audience, passages_of
from qunyou.features.documents.quoting import source_of
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/documents")
NAV = Nav(
    "资料",
    "/webui/documents",
    "file",
    32,
    in_use=lambda documents, _: bool(documents.library.all()),
)
SIZE = 50


@router.get("")
async def show(page: Page[Documents]) -> Response:
    chat, library = page.chat(), page.service.library
    ready, unready = library.all("ready"), library.all("waiting", "failed")
    listed = sorted((d for d in ready if not chat or d.serves(chat)), key=lambda d: d.name)
    embedded = {document.id for document in page.service.vectors.chosen()}
    return _render(page, "list", ready=listed, unready=unready, embedded=embedded, limit=MAX_BYTES)


@router.post("/import")
async def add(page: Page[Documents]) -> Response:
    editor, chats, end = page.service.editor, _target(page), time.monotonic() + PATIENCE_SECONDS

    async def load(upload: Upload) -> Report:
        return await editor.report(await editor.add(upload, chats), end - time.monotonic())

    try:
        await page.console.uploads.take(page, load, MAX_BYTES)
    except UserError as error:
        return await show(page.reject(error, "file"))
    return page.redirect(url(NAV.href, chat=page.chat()))


@router.get("/new")
async def new(page: Page[Documents]) -> Response:
    return _render(page, "new")


@router.post("/new")
async def paste(page: Page[Documents]) -> Response:
    editor = page.service.editor
    try:
        report = await editor.report(
            await editor.paste(page.text("name"), page.text("text"), _target(page))
        )
    except UserError as error:
        return await new(page.reject(error, "name" if "名称" in str(error) else "text"))
    return page.redirect(url(NAV.href, chat=page.chat()), report.lines[0])


@router.get("/view")
async def view(page: Page[Documents], p: int = 1) -> Response:
    library, p = page.service.library, min(max(p, 1), 1_000_000)
    document = library.get(page.text("key"))
    passages = await library.read(lambda c: passages_of(c, document.id, (p - 1) * SIZE, SIZE))
    text = await page.service.editor.text_of(document)
    return _render(page, "view", document=document, passages=passages, text=text, p=p, size=SIZE)


@router.post("/assign")
async def assign(page: Page[Documents]) -> Response:
    document, keys = page.service.library.get(page.text("key")), page.texts("chats")
    if not page.changed("chats"):
        return page.back("没有改动")
    if EVERYONE[0] in keys and len(keys) > 1:
        return await view(page.reject("只想给几个会话用的话，请去掉“所有会话”的勾", "chats"))
    chats = EVERYONE if EVERYONE[0] in keys else tuple(sorted({Chat.parse(k).key for k in keys}))
    await page.service.editor.assign(document, chats)
    return page.back("已保存" if chats else "已保存：现在没有会话能用它")


@router.post("/edit")
async def edit(page: Page[Documents]) -> Response:
    editor, document = page.service.editor, page.service.library.get(page.text("key"))
    if (now := await editor.text_of(document)) is None:
        return await view(page.reject("这份资料不能在网页上修改，请改好文件再上传", "text"))
    if not page.changed("text") or page.text("text") == now:
        return page.back("没有改动")
    try:
        report = await editor.report(await editor.rewrite(document, page.text("text")))
    except UserError as error:
        return await view(page.reject(error, "text"))
    return page.back("；".join(report.lines))


@router.get("/download")
async def download(page: Page[Documents]) -> Response:
    document = page.service.library.get(page.text("key"))
    packed = await page.service.library.gzipped(document)
    return page.download(document.file, await asyncio.to_thread(gzip.decompress, packed))


@router.post("/delete")
async def delete(page: Page[Documents]) -> Response:
    document = page.service.library.get(page.text("key"))
    await page.service.editor.remove(document.key)
    return page.redirect(url(NAV.href, chat=page.chat()), f"已删除 {document.name}，{KEPT}")


@router.post("/cancel")
async def cancel(page: Page[Documents]) -> Response:
    for document in page.service.library.all("waiting", "failed"):
        if str(document.id) == page.text("id"):
            await page.service.indexer.drop(document)
            return page.back(f"{document.file} 没有添加")
    return page.back("它已经整理完，或者已经取消了", "info")


@router.get("/search")
async def search(page: Page[Documents]) -> Response:
    chat, query = page.chat(), page.text("q").strip()
    hits = await page.service.search(chat, query, RESULTS) if query else []
    unasked = bool(hits and await page.service.unasked(chat, query))
    return _render(
        page, "search", query=query, hits=hits, unasked=unasked, source_of=source_of, size=SIZE
    )


@router.get("/misses")
async def misses(page: Page[Documents]) -> Response:
    lines = [line for line in await page.service.misses.lines() if page.chat() in (None, line.chat)]
    asked = [(line, question_in(line, page.config.names[0]).strip()) for line in lines]
    return _render(page, "misses", asked=asked)


@router.post("/dismiss")
async def dismiss(page: Page[Documents]) -> Response:
    for line in await page.service.misses.lines():
        if str(line.id) == page.text("id"):
            page.service.misses.drop(line.id)
    return page.back("已从列表里去掉")


def _target(page: Visit[Documents]) -> Audience:
    return (chat.key,) if (chat := page.chat()) else EVERYONE


def _render(page: Visit[Documents], name: str, **values: Any) -> Response:
    return page.render(f"documents/{name}.html", chat=page.chat(), everyone=EVERYONE, **values)
