"""技能: their switches, and the editor."""

from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.features.skills import copies
from qunyou.features.skills.importing import import_skill
from qunyou.features.skills.skill_files import SkillFiles, references
from qunyou.features.skills.text import MAX_BYTES
from qunyou_webui import switches
from qunyou_webui.filters import markdown
from qunyou_webui.page import MB, Nav, Page, url

SKILLS = "/webui/agent/skills"
NO_LIST_SKILLS = "list_skills 已关闭：智能体将无法得知任何非内嵌技能，内嵌技能不受影响。"


def warnings(folder: SkillFiles) -> list[str]:
    tools = folder.tools
    on = tools.availability().function_on(tools.catalog.functions["list_skills"])
    namesakes = (
        f"插件 {skill.plugin} 也带了一个叫 {skill.name} 的技能，现在用的是你自己的那个。"
        for skill in tools.catalog.overridden
    )
    return [*([] if on else [NO_LIST_SKILLS]), *folder.problems, *namesakes]


router = APIRouter(prefix="/agent/skills")
NAV = Nav(
    "技能",
    SKILLS,
    order=3,
    count=lambda folder: len(switches.skills(folder.tools)),
    under="/webui/agent",
    warnings=warnings,
)


@router.get("")
async def show_skills(page: Page[SkillFiles]) -> Response:
    return page.render("skills/skills.html", skills=switches.skills(page.service.tools))


@router.post("/embed")
async def embed_skill(page: Page[SkillFiles]) -> Response:
    switches.set_embedded(page.service.tools, page.text("name"), page.flag())
    return page.back(f"已{'打开' if page.flag() else '关闭'} {page.text('name')} 的内嵌")


@router.post("/release")
async def release_skill(page: Page[SkillFiles]) -> Response:
    page.service.reserve(name := page.service.get(page.text("name")).name, ())
    return page.back(f"所有会话都能用 {name} 了")


@router.get("/view")
async def view_skill(page: Page[SkillFiles]) -> Response:
    skill = page.service.get(page.text("name"))
    return page.render("skills/skill.html", skill=skill, references=references(skill))


@router.get("/new")
async def new_skill(page: Page[SkillFiles]) -> Response:
    return page.render("skills/editor.html", skill=None)


@router.post("/new")
async def create_skill(page: Page[SkillFiles]) -> Response:
    name = page.text("name")
    try:
        page.service.create(name, page.text("description"), page.text("body"))
    except UserError as error:
        return await new_skill(page.reject(error, blamed(error)))
    return page.redirect(SKILLS, f"已创建技能 {name}")


@router.get("/edit")
async def edit_skill(page: Page[SkillFiles]) -> Response:
    skill, _ = page.service.own(page.text("name"))
    return page.render("skills/editor.html", skill=skill)


@router.post("/edit")
async def save_skill(page: Page[SkillFiles]) -> Response:
    name = page.text("name")
    try:
        if page.changed("description") or page.changed("body"):
            page.service.edit(name, page.text("description"), page.text("body"))
    except UserError as error:
        return await edit_skill(page.reject(error, blamed(error)))
    return page.redirect(SKILLS, f"已保存技能 {name}")


@router.post("/preview")
async def preview(page: Page[SkillFiles]) -> Response:
    return HTMLResponse(markdown(page.text("text")[:MAX_BYTES]))


@router.post("/override")
async def override_skill(page: Page[SkillFiles]) -> Response:
    page.service.override(name := page.text("name"))
    return page.redirect(url(f"{SKILLS}/edit", name=name))


@router.post("/restore")
async def restore_skill(page: Page[SkillFiles]) -> Response:
    await copies.restore_built_in(page.service, name := page.text("name"))
    return page.redirect(SKILLS, f"已恢复内置技能 {name}，你改过的那份{KEPT}")


@router.post("/delete")
async def delete_skill(page: Page[SkillFiles]) -> Response:
    await copies.delete_skill(page.service, name := page.text("name"))
    return page.redirect(SKILLS, f"已删除技能 {name}，{KEPT}")


@router.post("/import")
async def import_skills(page: Page[SkillFiles]) -> Response:
    try:
        await page.console.uploads.take(page, partial(import_skill, page.service), 20 * MB)
    except UserError as error:
        return await show_skills(page.reject(error, "file"))
    return page.redirect(SKILLS)


def blamed(error: UserError) -> str:
    """The field that the message speaks of, if any."""
    fields = {"名称": "name", "描述": "description", "正文": "body"}
    return next((name for label, name in fields.items() if label in str(error)), "")
