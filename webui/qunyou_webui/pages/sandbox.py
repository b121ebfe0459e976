"""试聊: the real agent in a simulated group or private chat, with its steps as they happen."""

import io

from fastapi import APIRouter, HTTPException, Response
from starlette.datastructures import UploadFile

from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou_webui.page import Nav, Page, Visit
from qunyou_webui.pages.runs import lines_of
from qunyou_webui.rehearsal import PLATFORM, Rehearsal

router = APIRouter(prefix="/sandbox")
NAV = Nav("试聊", "/webui/sandbox", "chat", 11)

MEMBERS = {
    "1": Sender("1", "小明"),
    "2": Sender("2", "小红"),
    "3": Sender("3", "阿杰", Access.ADMIN),
    "4": Sender("4", "主人", Access.OWNER),
}
MAX_RECORDING_BYTES = 10 << 20
GROUP, PRIVATE = Chat("group", "1", PLATFORM), Chat("private", "4", PLATFORM)
TITLES = {GROUP: "试聊群", PRIVATE: "试聊私聊"}


def place(page: Visit) -> tuple[Rehearsal, Chat]:
    known = page.runtime.accounts.simulated.get(PLATFORM)
    simulated = known if isinstance(known, Rehearsal) else Rehearsal(page.runtime)
    return simulated, PRIVATE if page.flag("private") else GROUP


@router.get("")
async def show(page: Page) -> Response:
    (simulated, chat), store = place(page), page.runtime.store
    # Read first: if the work ends during the queries below, the page must still look again.
    busy, trace = simulated.busy(chat), page.runtime.agent.state(chat).trace
    said = await simulated.transcript(chat)
    run = trace.run if trace else None
    if not run and said and (latest := await store.runs.page(1, chat)):
        run = await store.runs.get(latest[0].id)
    return page.render(
        "sandbox.html",
        chat=chat,
        members=MEMBERS,
        busy=busy,
        limit=MAX_RECORDING_BYTES,
        said=said,
        character=page.runtime.personas.of(chat, page.config.settings.of(chat)).name,
        pictures=simulated.pictures,
        obstacle=page.runtime.silence.why(chat),
        run=run,
        lines=lines_of(page, [run] if run else []),
    )


@router.post("")
async def say(page: Page) -> Response:
    (simulated, chat), text = place(page), page.text("text").strip()
    sender = MEMBERS.get(page.text("member") if chat.is_group else chat.id, MEMBERS["1"])
    if not text:
        return await show(page.reject("先写点什么", "text"))
    page.runtime.store.chats.put(chat, title=TITLES[chat])
    simulated.type(chat, sender, text, addressed=page.flag("at"))
    return page.redirect(page.url())


@router.post("/record")
async def record(page: Page) -> Response:
    (simulated, chat), file = place(page), page.form.get("file")
    if not (isinstance(file, UploadFile) and 0 < (file.size or 0) <= MAX_RECORDING_BYTES):
        raise UserError(f"请选一段录音：不能是空文件，最大 {MAX_RECORDING_BYTES >> 20} MB")
    page.runtime.store.chats.put(chat, title=TITLES[chat])
    simulated.record(chat, MEMBERS[chat.id], await file.read())
    return page.back()


@router.get("/sound/{alias}")
async def sound(page: Page, alias: str) -> Response:
    """A browser goes by the bytes, where they are not WAV."""
    if not (sounds := place(page)[0].pictures.get(alias)):
        raise HTTPException(404)
    return Response(sounds[0], media_type="audio/wav")


@router.get("/picture/{alias}/{number}")
async def picture(page: Page, alias: str, number: int) -> Response:
    from PIL import Image, UnidentifiedImageError

    try:
        data = place(page)[0].pictures[alias][number]
        return Response(data, media_type=Image.open(io.BytesIO(data)).get_format_mimetype())
    except (LookupError, UnidentifiedImageError):
        raise HTTPException(404) from None


@router.post("/wipe")
async def wipe(page: Page) -> Response:
    simulated, chat = place(page)
    await simulated.wipe(chat)
    return page.back("已清空")
