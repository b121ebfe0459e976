"""安全: what the bot may say and spend, and who may command it."""

from fastapi import APIRouter, Response

from qunyou.agent.silence import FOR_EVER
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.safety import Limits, SafetySettings
from qunyou.config.section import validate
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit

router = APIRouter(prefix="/safety")
NAV = Nav("安全", "/webui/safety", "shield", 51)
TABS = (
    Nav("屏蔽词", f"{NAV.href}/words", order=1, under=NAV.href),
    Nav("额度", f"{NAV.href}/limits", order=2, under=NAV.href),
    Nav("管理命令", f"{NAV.href}/commands", order=3, under=NAV.href),
)

LIMITS = [
    *(f"limits.{name}" for name in Limits.model_fields),
    "chat_daily_tokens",
    "chat_daily_yuan",
]


@router.get("")
async def first_tab(page: Page) -> Response:
    return page.redirect(TABS[0].href)


@router.get("/words")
async def show_words(page: Page) -> Response:
    page.runtime.alerts.clear("withheld")  # It sent the owner here.
    sample = page.text("sample")
    found = blocked_word(page.runtime.config.settings, sample) if sample else None
    return page.render("safety/words.html", sample=sample, found=found)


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
    try:
        save_settings(page, settings_form(page, LIMITS))
    except UserError as error:
        return await show_limits(page.reject(error))
    return page.redirect(f"{NAV.href}/limits", "已保存，现在就生效")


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
    page.runtime.silence.mutes.set(
        Chat.parse(page.text("chat")), "block" if member else "mute", 0, member
    )
    return page.redirect(f"{NAV.href}/commands", "已解除")


def _typed(page: Visit, name: str) -> SafetySettings:
    return validate(SafetySettings, {name: page.text(name)}, "设置")
