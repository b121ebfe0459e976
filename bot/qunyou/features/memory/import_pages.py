"""导入聊天记录: from a file or from QQ, and whether to pay for digesting it."""

from pathlib import PureWindowsPath

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from qunyou.chat.types import Chat, UserError
from qunyou.features.memory.group_history import MOST_LINES
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.rows import read_account, read_speaker
from qunyou_webui.page import Page, Visit

router = APIRouter(prefix="/memory/import")
HERE = "/webui/memory/import"
MAX_FILE_BYTES = 300 << 20


@router.get("")
async def show(page: Page[Memory]) -> Response:
    memory = page.service
    real = [chat for chat in page.served() if not chat.is_simulated]
    return page.render(
        "memory/import.html",
        limit=MAX_FILE_BYTES,
        most=MOST_LINES,
        chats={chat.key: _title(page, chat) for chat in real},
        groups={chat.key: _title(page, chat) for chat in real if chat.is_group},
        estimates=[] if memory.upload.running else await memory.undigested.estimates(),
    )


@router.post("")
async def start(page: Page[Memory]) -> Response:
    if not (isinstance(upload := page.form.get("file"), UploadFile) and upload.filename):
        raise UserError("请先选择文件")
    name = PureWindowsPath(upload.filename).name
    if (upload.size or 0) > MAX_FILE_BYTES:
        raise UserError(f"{name} 超过了 {MAX_FILE_BYTES >> 20} MB，请用命令 memory import 导入")
    await page.service.upload.start(upload.file, name, read_speaker(page.text("account")))
    return page.redirect(HERE)


@router.post("/place")
async def place(page: Page[Memory]) -> Response:
    try:
        chat, number = page.chat(), read_account(page.text("number"))
        if bool(chat) == bool(number):
            raise UserError("请选一个会话，或者填一个号码，二选一")
    except UserError as error:
        return await show(page.reject(error, "number"))
    chat = chat or Chat("private" if page.text("kind") == "private" else "group", number)
    page.service.upload.place(page.text("name"), chat, page.text("title"))
    return page.redirect(HERE)


@router.post("/discard")
async def discard(page: Page[Memory]) -> Response:
    await page.service.upload.discard()
    return page.redirect(HERE)


@router.post("/fetch")
async def fetch(page: Page[Memory]) -> Response:
    chat = Chat.parse(page.text("chat"))
    await page.service.upload.fetch(chat, _title(page, chat))
    return page.redirect(HERE)


@router.post("/stop")
async def stop(page: Page[Memory]) -> Response:
    await page.service.upload.stop()
    return page.back()


@router.post("/digest")
async def digest(page: Page[Memory]) -> Response:
    chat, undigested = Chat.parse(page.text("chat")), page.service.undigested
    now = {(one.chat, str(one.lines)) for one in await undigested.estimates()}
    if (chat, page.text("lines")) not in now:
        return page.redirect(HERE, "要整理的消息变了，请看过新的估计再选", "warn")
    await undigested.release(chat)
    return page.redirect(HERE, "会在后台整理，费用计入每日额度")


def _title(page: Visit[Memory], chat: Chat) -> str:
    known, kind = page.service.store.chats.get(chat), "群" if chat.is_group else "私聊"
    return f"{known.title}（{kind} {chat.id}）" if known and known.title else f"{kind} {chat.id}"
