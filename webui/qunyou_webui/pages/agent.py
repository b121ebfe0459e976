"""智能体: the three tabs of switches, and the skill editor."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from qunyou.chat.errors import UserError
from qunyou.services import skills
from qunyou.tools.skill_text import MAX_BYTES
from qunyou_webui import switches
from qunyou_webui.filters import markdown
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/agent")
NAV = Nav("智能体", "/webui/agent", "bot", 20)
SKILLS = "/webui/agent/skills"


def tab(page: Visit, template: str, **values: Any) -> Response:
    runtime = page.runtime
    return page.render(
        f"agent/{template}.html",
        plugins=switches.plugins(runtime),
        functions=switches.functions(runtime),
        skills=switches.skills(runtime),
        warnings=switches.warnings(runtime),
        access_labels=switches.ACCESS_LABELS,
        **values,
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
    return tab(page, "plugins")


@router.post("/plugins/switch")
async def switch_plugin(page: Page) -> Response:
    await switches.set_plugin(page.runtime, page.text("name"), page.flag())
    return switched(page, f"功能插件 {page.text('name')}")


@router.get("/functions")
async def show_functions(page: Page) -> Response:
    return tab(page, "functions")


@router.post("/functions/switch")
async def switch_function(page: Page) -> Response:
    switches.set_function(page.runtime, page.text("name"), page.flag())
    return switched(page, f"功能 {page.text('name')}")


@router.post("/functions/access")
async def set_access(page: Page) -> Response:
    switches.set_access(page.runtime, page.text("name"), page.text("access"))
    return page.back("已保存")


@router.get("/skills")
async def show_skills(page: Page) -> Response:
    return tab(page, "skills")


@router.post("/skills/switch")
async def switch_skill(page: Page) -> Response:
    switches.set_skill(page.runtime, page.text("name"), page.flag())
    return switched(page, f"技能 {page.text('name')}")


@router.post("/skills/embed")
async def embed_skill(page: Page) -> Response:
    switches.set_embedded(page.runtime, page.text("name"), page.flag())
    return switched(page, f" {page.text('name')} 的内嵌")


@router.get("/skills/view")
async def view_skill(page: Page) -> Response:
    skill = skills.get(page.runtime, page.text("name"))
    return page.render("agent/skill.html", skill=skill, references=skills.references(skill))


@router.get("/skills/new")
async def new_skill(page: Page) -> Response:
    return page.render("agent/editor.html", skill=None)


@router.post("/skills/new")
async def create_skill(page: Page) -> Response:
    name = page.text("name")
    try:
        skills.create(page.runtime, name, page.text("description"), page.text("body"))
    except UserError as error:
        return await new_skill(page.reject(error, blamed(error)))
    return page.redirect(SKILLS, f"已创建技能 {name}")


@router.get("/skills/edit")
async def edit_skill(page: Page) -> Response:
    skill = skills.get(page.runtime, page.text("name"))
    if skill.plugin:
        raise UserError("插件内的技能只能开关")
    return page.render("agent/editor.html", skill=skill)


@router.post("/skills/edit")
async def save_skill(page: Page) -> Response:
    name = page.text("name")
    try:
        skills.edit(page.runtime, name, page.text("description"), page.text("body"))
    except UserError as error:
        return await edit_skill(page.reject(error, blamed(error)))
    return page.redirect(SKILLS, f"已保存技能 {name}")


@router.post("/skills/preview")
async def preview(page: Page) -> Response:
    return HTMLResponse(markdown(page.text("text")[:MAX_BYTES]))


@router.post("/skills/override")
async def override_skill(page: Page) -> Response:
    skills.override(page.runtime, name := page.text("name"))
    return page.redirect(url(f"{SKILLS}/edit", name=name))


@router.post("/skills/restore")
async def restore_skill(page: Page) -> Response:
    skills.restore(page.runtime, name := page.text("name"))
    return page.redirect(SKILLS, f"已恢复内置技能 {name}")


@router.post("/skills/delete")
async def delete_skill(page: Page) -> Response:
    skills.delete(page.runtime, name := page.text("name"))
    return page.redirect(SKILLS, f"已删除技能 {name}")


@router.post("/skills/import")
async def import_skills(page: Page) -> Response:
    try:
        for filename, data in await page.files():
            page.flash(f"已导入技能 {skills.import_data(page.runtime, filename, data)}")
    except UserError as error:
        return await show_skills(page.reject(error, "file"))
    return page.redirect(SKILLS)


def blamed(error: UserError) -> str:
    """The field that the message speaks of, if any."""
    fields = {"名称": "name", "描述": "description", "正文": "body"}
    return next((name for label, name in fields.items() if label in str(error)), "")
