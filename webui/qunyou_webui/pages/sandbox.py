"""试聊: the real agent in a simulated group or private chat, with its steps as they happen."""

from fastapi import APIRouter, Response

from qunyou.adapters.simulated import SimulatedChats
from qunyou.chat.types import Access, Chat, Sender
from qunyou_webui.page import Nav, Page, Visit
from qunyou_webui.pages.runs import lines_of

router = APIRouter(prefix="/sandbox")
NAV = Nav("试聊", "/webui/sandbox", "chat", 11)

PLATFORM, LINES_SHOWN = "sandbox", 60
MEMBERS = {
    "1": Sender("1", "小明"),
    "2": Sender("2", "小红"),
    "3": Sender("3", "阿杰", Access.ADMIN),
    "4": Sender("4", "主人", Access.OWNER),
}
GROUP, PRIVATE = Chat("group", "1", PLATFORM), Chat("private", "4", PLATFORM)


def place(page: Visit) -> tuple[SimulatedChats, Chat]:
    known = page.runtime.accounts.simulated.get(PLATFORM)
    simulated = (
        known if isinstance(known, SimulatedChats) else SimulatedChats(page.runtime, PLATFORM)
    )
    return simulated, PRIVATE if page.flag("private") else GROUP


@router.get("")
async def show(page: Page) -> Response:
    (simulated, chat), store = place(page), page.runtime.store
    # Read first: if the work ends during the queries below, the page must still look again.
    busy, trace = simulated.busy(chat), page.runtime.agent.state(chat).trace
    said = await store.lines.page(chat, LINES_SHOWN)
    run = trace.run if trace else None
    if not run and said and (latest := await store.runs.page(1, chat)):
        run = await store.runs.get(latest[0].id)
    return page.render(
        "sandbox.html",
        chat=chat,
        members=MEMBERS,
        busy=busy,
        said=said[::-1],
        run=run,
        lines=lines_of(page, [run] if run else []),
    )


@router.post("")
async def say(page: Page) -> Response:
    (simulated, chat), text = place(page), page.text("text").strip()
    sender = MEMBERS.get(page.text("member") if chat.is_group else chat.id, MEMBERS["1"])
    if not text:
        return await show(page.reject("先写点什么", "text"))
    title = "试聊群" if chat.is_group else "试聊私聊"
    page.runtime.store.chats.put(chat, title=title)
    simulated.say(
        chat, sender.id, sender.name, text, access=sender.access, addressed=page.flag("at")
    )
    return page.redirect(page.url())


@router.post("/wipe")
async def wipe(page: Page) -> Response:
    simulated, chat = place(page)
    await simulated.wipe(chat)
    return page.back("已清空")
