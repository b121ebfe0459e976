"""智能体: the switches of function plugins and of functions."""

from fastapi import APIRouter, Response

from qunyou_webui import switches
from qunyou_webui.page import Nav, Page, Visit

router = APIRouter(prefix="/agent")
NAV = Nav("智能体", "/webui/agent", "bot", 40)
TABS = (
    Nav("功能插件", f"{NAV.href}/plugins", "", 1, lambda bot: len(switches.plugins(bot)), NAV.href),
    Nav(
        "功能调用",
        f"{NAV.href}/functions",
        "",
        2,
        lambda bot: len(switches.functions(bot)),
        NAV.href,
    ),
)


def switched(page: Visit, what: str) -> Response:
    return page.back(f"已{'打开' if page.flag() else '关闭'}{what}")


@router.get("")
async def first_tab(page: Page) -> Response:
    return page.redirect("/webui/agent/plugins")


@router.post("/reload")
async def reload_files(page: Page) -> Response:
    changes = await page.runtime.reload()
    return page.back("\n".join(changes), "info") if changes else page.back("已重载，没有变化")


@router.get("/plugins")
async def show_plugins(page: Page) -> Response:
    return page.render(
        "agent/plugins.html",
        plugins=switches.plugins(page.runtime),
        access_labels=switches.ACCESS_LABELS,
    )


@router.post("/plugins/switch")
async def switch_plugin(page: Page) -> Response:
    await switches.set_plugin(page.runtime, page.text("name"), page.flag())
    return switched(page, f"功能插件 {page.text('name')}")


@router.get("/functions")
async def show_functions(page: Page) -> Response:
    return page.render(
        "agent/functions.html",
        functions=switches.functions(page.runtime),
        access_labels=switches.ACCESS_LABELS,
    )


@router.post("/functions/switch")
async def switch_function(page: Page) -> Response:
    switches.set_function(page.runtime, page.text("name"), page.flag())
    return switched(page, f"功能 {page.text('name')}")


@router.post("/functions/access")
async def set_access(page: Page) -> Response:
    switches.set_access(page.runtime, page.text("name"), page.text("access"))
    return page.back("已保存")


@router.post("/skills/switch")
async def switch_skill(page: Page) -> Response:
    switches.set_skill(page.runtime.tools, page.text("name"), page.flag())
    return switched(page, f"技能 {page.text('name')}")
