"""故事: a chat's summary, saves and chat files; and the player's buttons in 试聊."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Response

from qunyou.agent.commands import Order
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.features.stories import import_export
from qunyou.features.stories.stories import Stories
from qunyou_webui.forms import Setting, save_settings, settings_form
from qunyou_webui.page import MB, Nav, Page, Visit, switched_on, url

router = APIRouter(prefix="/stories")
NAV = Nav("故事", "/webui/stories", "play", 23, in_use=switched_on("roleplay", "story_cards"))
MAX_FILE_BYTES = 50 * MB
Name = Literal["retry", "back", "new", "save", "load", "unsave", "card", "persona"]


def buttons(stories: Stories, chat: Chat) -> dict[str, Any]:
    return {"template": "stories/buttons.html", "stories": stories, "owner": _owner(stories, chat)}


SANDBOX_PART = buttons


def choices(page: Visit[Stories]) -> list[Setting]:
    cards = page.service.bot.personas.cards.labels()
    return settings_form(page, ["story_cards"], None, {"story_cards": cards})


@router.get("")
async def show(page: Page[Stories]) -> Response:
    stories, served = page.service, page.served()
    playing = (chat for chat in served if page.config.settings.of(chat).roleplay)
    values = {"form": choices(page), "limit": MAX_FILE_BYTES}
    if not (chat := page.chat() or next(playing, None) or next(iter(served), None)):
        return page.render("stories/stories.html", chat=None, **values)
    told, head = stories.folder.current(chat)
    text = "\n".join(told.points(head))
    return page.render("stories/stories.html", chat=chat, summary=text, **values)


@router.post("/cards")
async def offer_cards(page: Page[Stories]) -> Response:
    save_settings(page, choices(page))
    return page.back("已保存，现在就生效")


@router.post("/play")
async def play(page: Page[Stories]) -> Response:
    page.config.update({"roleplay": True}, Chat.parse(page.text("chat")))
    return page.back("已给这个会话开启角色扮演，可以在“人设”页关掉")


@router.post("/summary")
async def edit_summary(page: Page[Stories]) -> Response:
    chat = Chat.parse(page.text("chat"))
    try:
        if page.changed("summary"):
            await page.service.edit_summary(chat, page.text("summary"))
    except UserError as error:
        return await show(page.reject(error, "summary"))
    return page.redirect(url(NAV.href, chat=chat), "已保存，下一条回复就生效")


@router.post("/do/{name}")
async def command(page: Page[Stories], name: Name) -> Response:
    """As if the owner had typed it there. Its answer is shown here, not said in the chat."""
    bot, chat = page.service.bot, Chat.parse(page.text("chat"))
    order = Order(chat, _owner(page.service, chat), page.text("argument"), (), None, False)
    if name == "persona" and not order.argument.strip():
        await page.service.casting.describe(chat, order.sender, "")
        return page.back("已清除你的角色设定")
    try:
        with bot.accounts.rehearsal(chat.is_rehearsal):
            answer = await bot.router.commands[name].run(order)
    except SendError as error:
        return page.back(f"故事已经换了，但消息没有发出去：{error}", "warn")
    if answer is None:
        raise UserError("出错了，详情在“设置 → 日志”里")
    return page.back(answer or ("" if chat.is_simulated else "好了，已经在那个会话里说了"))


@router.get("/export")
async def export(page: Page[Stories], save: str = "") -> Response:
    chat = Chat.parse(page.text("chat"))
    content = await import_export.export(page.service, chat, save)
    return page.download(f"{save or page.service.casting.card(chat)}.jsonl", content)


@router.post("/import")
async def import_chat(page: Page[Stories]) -> Response:
    chat = Chat.parse(page.text("chat"))
    load = partial(import_export.import_chat, page.service, chat)
    await page.console.uploads.take(page, load, MAX_FILE_BYTES)
    return page.redirect(url(NAV.href, chat=chat))


def _owner(stories: Stories, chat: Chat) -> Sender:
    """In private, the owner acts for the person whose chat it is."""
    user_id = "" if chat.is_group else chat.id
    return Sender(user_id, stories.bot.store.chats.name_of(chat, user_id) or "主人", Access.OWNER)
