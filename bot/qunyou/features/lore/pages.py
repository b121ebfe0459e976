"""世界书: the books, their entries, their modes and Skill 化."""

import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.config.section import validate
from qunyou.features.lore import copies
from qunyou.features.lore.book import Skill
from qunyou.features.lore.book_files import MAX_BYTES
from qunyou.features.lore.entry import LOGIC, Entry
from qunyou.features.lore.explaining import users
from qunyou.features.lore.importing import import_file
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.settings import MODES, Tuning
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/lore")
NAV = Nav("世界书", "/webui/lore", "book", 22, in_use=lambda lore, _: bool(lore.files.books))
PAGE_SIZE = 50
PROMPTS = {"lore_decide_prompt": "lore_decide", "lore_skillify_prompt": "lore_skillify"}
SKILL_FIELDS = ("description", "trigger", "aliases", "link")
ENTRY_FIELDS = [name for name, info in Entry.model_fields.items() if not info.exclude]


def _book_url(name: str) -> str:
    return url("/webui/lore/book", name=name)


@router.get("")
async def books(page: Page[Lore]) -> Response:
    lore = page.service
    rows = [(book, users(lore, book)) for book in lore.files.books.values()]
    return page.render("lore/books.html", rows=rows, modes=MODES, limit=MAX_BYTES)


@router.post("/import")
async def import_books(page: Page[Lore]) -> Response:
    try:
        await page.console.uploads.take(page, partial(import_file, page.service), MAX_BYTES)
    except UserError as error:
        return await books(page.reject(error, "file"))
    return page.redirect("/webui/lore")


@router.post("/new")
async def create(page: Page[Lore]) -> Response:
    files, name = page.service.files, page.text("name").strip()
    await files.reload()
    if not name or files.find(name) or files.stored(name):
        return await books(page.reject("已经有同名的世界书" if name else "请填写名称", "name"))
    book, _ = await files.add(name, {"entries": {}})
    return page.redirect(_book_url(book.name), "已创建")


@router.post("/mode")
async def set_mode(page: Page[Lore]) -> Response:
    mode = page.text("mode") or None
    if name := page.text("name"):
        await page.service.files.configure(name, mode=mode)
    else:
        page.config.update({"lore_mode": mode}, page.chat())
    return page.back("模式已保存")


@router.post("/bind")
async def bind(page: Page[Lore]) -> Response:
    lore = page.service
    name = lore.files.get(page.text("name")).name
    kind, _, target = page.text("to").partition("/")
    if kind == "card":
        lore.bind_to_card(name, target, on=page.flag())
    else:
        lore.bind(name, Chat.parse(target) if kind == "chat" else None, on=page.flag())
    return page.back()


@router.get("/book")
async def show_book(page: Page[Lore], p: int = 1) -> Response:
    lore = page.service
    book, query = lore.files.get(page.text("name")), page.text("q").strip().lower()
    found = [
        entry
        for entry in book.entries
        if not query or query in " ".join((entry.comment, *entry.key, entry.content)).lower()
    ]
    p = max(p, 1)
    return page.render(
        "lore/book.html",
        book=book,
        entries=found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE],
        total=len(found),
        p=p,
        modes=MODES,
        users=users(page.service, book),
        progress=lore.skillifier.progress.get(book.name),
    )


@router.get("/export")
async def export(page: Page[Lore]) -> Response:
    name = page.service.files.get(page.text("name")).name
    text = json.dumps(page.service.export(name), ensure_ascii=False, indent=2)
    return page.download(f"{name}.json", text.encode(errors="backslashreplace"))


@router.post("/delete")
async def delete(page: Page[Lore]) -> Response:
    await copies.delete_book(page.service, page.text("name"))
    return page.redirect("/webui/lore", f"已删除，{KEPT}")


@router.post("/skillify")
async def skillify(page: Page[Lore]) -> Response:
    page.service.skillifier.start(page.text("name"))
    return page.redirect(_book_url(page.text("name")))


@router.post("/stop")
async def stop(page: Page[Lore]) -> Response:
    await page.service.skillifier.stop(page.text("name"))
    return page.redirect(_book_url(page.text("name")), "已停止，做完的都保留了")


@router.post("/clear")
async def clear(page: Page[Lore]) -> Response:
    await copies.clear_takeover(page.service, page.text("name"))
    return page.redirect(_book_url(page.text("name")), "已清理并初始化")


@router.get("/entry")
async def show_entry(page: Page[Lore]) -> Response:
    book, uid = await page.service.files.fresh(page.text("name")), _uid(page)
    entry = Entry(uid=0) if uid is None else book.entry(uid)
    skill = book.skills.get(entry) or Skill()
    return page.render("lore/entry.html", book=book, entry=entry, uid=uid, skill=skill, logic=LOGIC)


@router.post("/entry")
async def save_entry(page: Page[Lore]) -> Response:
    name = page.text("name")
    await _check_same_entry(page)
    typed: dict[str, Any] = {key: page.text(key) for key in ENTRY_FIELDS if page.changed(key)}
    fields = {key: value if value.strip() else None for key, value in typed.items()}
    for key in fields.keys() & {"key", "keysecondary"}:
        fields[key] = [line.strip() for line in typed[key].split("\n") if line.strip()]
    try:
        if (uid := _uid(page)) is None or fields:
            uid = await page.service.files.edit_entry(name, uid, fields)
    except UserError as error:
        return await show_entry(page.reject(error))
    return page.redirect(url("/webui/lore/entry", name=name, uid=uid), "已保存")


@router.post("/entry/skill")
async def save_skill(page: Page[Lore], uid: int) -> Response:
    await _check_same_entry(page)
    files, name = page.service.files, page.text("name")
    words = {key: page.text(key).strip() for key in SKILL_FIELDS if page.changed(key)}
    if words:
        await files.edit_skill(name, uid, words.pop("link", None), **words)
    book, here = files.get(name), url("/webui/lore/entry", name=name, uid=uid)
    if (skill := book.skills.get(book.entry(uid))) and skill.aliases and not skill.written:
        return page.redirect(
            here, "已保存。别名要等填了描述或触发条件，或者 Skill 化之后才起作用", "info"
        )
    return page.redirect(here, "已保存")


@router.post("/entry/delete")
async def delete_entry(page: Page[Lore], uid: int) -> Response:
    await _check_same_entry(page)
    await copies.delete_entry(page.service, page.text("name"), uid)
    return page.redirect(_book_url(page.text("name")), f"已删除，{KEPT}")


@router.get("/tuning")
async def show_tuning(page: Page[Lore]) -> Response:
    name, fields = page.text("name"), Tuning.model_fields
    if name:
        await page.service.files.fresh(name)
    own = copies.own_tuning(page.service, name)
    values = _inherited(page, name) | own
    return page.render(
        "lore/tuning.html", name=name, fields=fields, values=values, own=own, prompts=PROMPTS
    )


@router.post("/tuning")
async def save_tuning(page: Page[Lore]) -> Response:
    """A value that is blank, or equal to what would be inherited, is not kept."""
    name, restored = page.text("name"), page.text("restore").split()
    fields = Tuning.model_fields
    typed = {key: page.text(key).strip() for key in fields if page.changed(key)}
    typed |= {key: "" for key in restored if key in fields}
    try:
        checked = validate(Tuning, {key: v for key, v in typed.items() if v != ""}, "设置")
    except UserError as error:
        return await show_tuning(page.reject(error))
    inherited = _inherited(page, name)
    own = {k: v for k, v in checked.model_dump(exclude_unset=True).items() if v != inherited[k]}
    done = "已恢复默认" if restored else "已保存"
    values, why = dict.fromkeys(typed) | own, "恢复默认" if restored else ""
    if values and await copies.put_tuning(page.service, name, values, why):
        done += f"，原来的 {KEPT}"
    return page.redirect(url("/webui/lore/tuning", name=name), done)


def _inherited(page: Visit[Lore], name: str) -> dict[str, Any]:
    values = Tuning().model_dump() | (copies.own_tuning(page.service, "") if name else {})
    prompt = page.config.prompt
    return values | {key: values[key] or prompt(file) for key, file in PROMPTS.items()}


async def _check_same_entry(page: Visit[Lore]) -> None:
    """An update may have given the number to another entry since the page was drawn."""
    if (uid := _uid(page)) is not None:
        entry = (await page.service.files.fresh(page.text("name"))).entry(uid)
        digest, _, title = page.text("seen", entry.digest).partition(" ")
        if digest != entry.digest and title != entry.title:
            raise UserError(f"这本书更新过，这一页的“{title}”已经不在原处。请回到书里重新打开它")


def _uid(page: Visit[Lore]) -> int | None:
    if (text := page.text("uid")) and not (text.isdecimal() and len(text) < 20):
        raise UserError("条目编号应该是数字")
    return int(text) if text else None
