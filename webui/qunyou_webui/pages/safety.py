"""安全: whom the bot serves, what it may say and spend, and how an outage is heard of."""

from fastapi import APIRouter, Response

from qunyou.agent.mutes import FOR_EVER
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.blocked import blocked_word
from qunyou.config.safety import Limits, SafetySettings
from qunyou.config.section import validate
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit

router = APIRouter(prefix="/safety")
NAV = Nav("安全", "/webui/safety", "shield", 41, lambda runtime: len(runtime.approvals.pending()))

LIMITS = [
    *(f"limits.{name}" for name in Limits.model_fields),
    "chat_daily_tokens",
    "chat_daily_yuan",
]
WEBHOOK = ["webhook_url", "webhook_form", "webhook_secret", "outage_grace"]
MAX_ROWS = 200


@router.get("")
async def show(page: Page) -> Response:
    runtime = page.runtime
    pending = runtime.approvals.pending()
    chats = [known for known in runtime.store.chats.all() if not known.chat.is_simulated]
    return page.render(
        "safety/chats.html",
        pending=pending[:MAX_ROWS],
        refused=[known.chat for known in chats if known.standing == "refused"],
        groups=[known.chat for known in chats if known.chat.is_group and known.account],
    )


@router.post("/ask")
async def switch_asking(page: Page) -> Response:
    page.runtime.config.update({"new_chats": "ask" if page.flag() else "serve"})
    return page.redirect(NAV.href)


@router.post("/accept")
async def accept(page: Page) -> Response:
    return page.redirect(NAV.href, await page.runtime.approvals.accept(_chat(page)))


@router.post("/refuse")
async def refuse(page: Page) -> Response:
    return page.redirect(NAV.href, await page.runtime.approvals.refuse(_chat(page)))


@router.post("/leave")
async def leave(page: Page) -> Response:
    return page.redirect(NAV.href, await page.runtime.approvals.leave(_chat(page)))


@router.get("/words")
async def show_words(page: Page) -> Response:
    page.runtime.alerts.clear("withheld")  # It sent the owner here.
    trial = page.text("trial")
    found = blocked_word(page.runtime.config.settings, trial) if trial else None
    return page.render("safety/words.html", trial=trial, found=found)


@router.post("/words")
async def save_words(page: Page) -> Response:
    try:
        page.runtime.config.update({"blocked_words": _typed(page, "blocked_words").blocked_words})
    except UserError as error:
        return await show_words(page.reject(error))
    return page.redirect(f"{NAV.href}/words", "已保存，现在就生效")


@router.get("/limits")
async def show_limits(page: Page) -> Response:
    return page.render("safety/limits.html", form=settings_form(page, LIMITS))


@router.post("/limits")
async def save_limits(page: Page) -> Response:
    return _save(page, LIMITS) or await show_limits(page)


@router.get("/commands")
async def show_commands(page: Page) -> Response:
    return page.render(
        "safety/commands.html",
        mutes=page.runtime.silence.mutes.active(),
        for_ever=FOR_EVER,
        commands=sorted(page.runtime.router.commands.values(), key=lambda command: command.access),
    )


@router.post("/commands")
async def save_aliases(page: Page) -> Response:
    try:
        aliases = _typed(page, "command_aliases").command_aliases
        if unknown := sorted({*aliases.values()} - page.runtime.router.commands.keys()):
            cause = f"没有 {'、'.join(unknown)} 这个命令"
            return await show_commands(page.reject(cause, "command_aliases"))
        page.runtime.config.update({"command_aliases": aliases})
    except UserError as error:
        return await show_commands(page.reject(error))
    return page.redirect(f"{NAV.href}/commands", "已保存，现在就生效")


@router.post("/lift")
async def lift(page: Page) -> Response:
    member = page.text("user")
    page.runtime.silence.mutes.set(_chat(page), "block" if member else "mute", 0, member)
    return page.redirect(f"{NAV.href}/commands", "已解除")


@router.get("/outages")
async def show_outages(page: Page) -> Response:
    return page.render("safety/outages.html", form=settings_form(page, WEBHOOK))


@router.post("/outages")
async def save_outages(page: Page) -> Response:
    return _save(page, WEBHOOK) or await show_outages(page)


@router.post("/outages/test")
async def test_webhook(page: Page) -> Response:
    await page.runtime.outages.test()
    return page.redirect(f"{NAV.href}/outages", "已发出，看看手机收到没有")


def _save(page: Visit, keys: list[str]) -> Response | None:
    """None if the form has to be drawn again, with its causes."""
    try:
        save_settings(page, settings_form(page, keys))
    except UserError as error:
        page.reject(error)
        return None
    return page.redirect(page.request.url.path, "已保存，现在就生效")


def _typed(page: Visit, name: str) -> SafetySettings:
    return validate(SafetySettings, {name: page.text(name)}, "设置")


def _chat(page: Visit) -> Chat:
    if not page.text("chat"):
        raise UserError("请先选择会话")
    return page.runtime.approvals.find(page.text("chat"))
