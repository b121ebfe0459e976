"""世界书: the books, their entries, their modes and Skill 化."""

import json
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Response

from qunyou.chat.types import Chat, UserError
from qunyou.config.files import decode, parse_json
from qunyou.config.section import validate
from qunyou.features.lore.book import Skill
from qunyou.features.lore.book_files import MAX_BYTES
from qunyou.features.lore.entry import LOGIC, Entry
from qunyou.features.lore.explaining import users
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.settings import MODES, Tuning
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/lore")
NAV = Nav("世界书", "/webui/lore", "book", 22)
PAGE_SIZE = 50
PROMPTS = {"lore_decide_prompt": "lore_decide", "lore_skillify_prompt": "lore_skillify"}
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
        for name, data in await page.files(limit=MAX_BYTES):
            parsed = parse_json(decode(data, name), name)
            report = await page.service.add_book(PurePath(name).stem, parsed)
            page.flash("\n".join([*report, "绑定到全局、角色卡或会话后生效"]), "info")
    except UserError as error:
        return await books(page.reject(error, "file"))
    return page.redirect("/webui/lore")


@router.post("/new")
async def create(page: Page[Lore]) -> Response:
    files, name = page.service.files, page.text("name").strip()
    if not name or files.find(name):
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
    name = page.service.files.get(page.text("name")).name
    await page.service.remove(name)
    return page.redirect("/webui/lore", "已删除")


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
    await page.service.clear(page.text("name"))
    return page.redirect(_book_url(page.text("name")), "已清理并初始化")


@router.get("/entry")
async def show_entry(page: Page[Lore]) -> Response:
    book, uid = page.service.files.get(page.text("name")), _uid(page)
    entry = Entry(uid=0) if uid is None else book.entry(uid)
    skill = book.skills.get(entry) or Skill()
    return page.render("lore/entry.html", book=book, entry=entry, uid=uid, skill=skill, logic=LOGIC)


@router.post("/entry")
async def save_entry(page: Page[Lore]) -> Response:
    name = page.text("name")
    typed: dict[str, Any] = {key: page.text(key) for key in ENTRY_FIELDS if key in page.form}
    fields = {key: value if value.strip() else None for key, value in typed.items()}
    for key in fields.keys() & {"key", "keysecondary"}:
        fields[key] = [line.strip() for line in typed[key].split("\n") if line.strip()]
    try:
        uid = await page.service.files.edit_entry(name, _uid(page), fields)
    except UserError as error:
        return await show_entry(page.reject(error))
    return page.redirect(url("/webui/lore/entry", name=name, uid=uid), "已保存")


@router.post("/entry/skill")
async def save_skill(page: Page[Lore], uid: int) -> Response:
    words = {key: page.text(key).strip() for key in ("description", "trigger", "aliases")}
    await page.service.files.edit_skill(page.text("name"), uid, page.text("link"), **words)
    return page.redirect(url("/webui/lore/entry", name=page.text("name"), uid=uid), "已保存")


@router.post("/entry/delete")
async def delete_entry(page: Page[Lore], uid: int) -> Response:
    await page.service.files.edit_entry(page.text("name"), uid, None)
    return page.redirect(_book_url(page.text("name")), "已删除")


@router.get("/tuning")
async def show_tuning(page: Page[Lore]) -> Response:
    name, fields = page.text("name"), Tuning.model_fields
    own = _own_tuning(page, name)
    values = _inherited(page, name) | own
    return page.render(
        "lore/tuning.html", name=name, fields=fields, values=values, own=own, prompts=PROMPTS
    )


@router.post("/tuning")
async def save_tuning(page: Page[Lore]) -> Response:
    """A value that is blank, or equal to what would be inherited, is not kept."""
    name, restored = page.text("name"), page.text("restore").split()
    typed = {key: page.text(key).strip() for key in Tuning.model_fields if key in page.form}
    wanted = _own_tuning(page, name) | typed | dict.fromkeys(restored, "")
    try:
        checked = validate(Tuning, {key: v for key, v in wanted.items() if v != ""}, "设置")
    except UserError as error:
        return await show_tuning(page.reject(error))
    inherited = _inherited(page, name)
    own = {k: v for k, v in checked.model_dump(exclude_unset=True).items() if v != inherited[k]}
    if name:
        await page.service.files.configure(name, tuning=own)
    else:
        page.config.update(dict.fromkeys(Tuning.model_fields) | own)
    return page.redirect(
        url("/webui/lore/tuning", name=name), "已恢复默认" if restored else "已保存"
    )


def _own_tuning(page: Visit[Lore], name: str) -> dict[str, Any]:
    lore = page.service
    tuning: Tuning = lore.files.get(name).takeover.tuning if name else lore.config.settings
    return tuning.model_dump(include=set(Tuning.model_fields), exclude_unset=True)


def _inherited(page: Visit[Lore], name: str) -> dict[str, Any]:
    values = Tuning().model_dump() | (_own_tuning(page, "") if name else {})
    prompt = page.config.prompt
    return values | {key: values[key] or prompt(file) for key, file in PROMPTS.items()}


def _uid(page: Visit[Lore]) -> int | None:
    if (text := page.text("uid")) and not (text.isdecimal() and len(text) < 20):
        raise UserError("条目编号应该是数字")
    return int(text) if text else None
