"""记忆: try a lookup; see, correct and delete what is known."""

from typing import Any

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.features.memory.members import MAX_COUNTED
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.notes import NoteKind
from qunyou.features.memory.query import MODES, Query, read_mode
from qunyou.text.tokens import fold
from qunyou_webui.page import Nav, Page, Visit

router = APIRouter(prefix="/memory")
NAV = Nav("记忆", "/webui/memory", "memory", 30)
SIZE = 50
SOURCES_SHOWN = 6


@router.get("")
async def search(page: Page[Memory]) -> Response:
    chat, recalled, problem = _chat(page), None, ""
    text, mode, *limits = (page.text(name) for name in ("q", "mode", "person", "start", "end"))
    if chat and (text or mode or any(limits)):
        try:
            person, start, end = limits
            query = Query(text, read_mode(mode), person, start, end, 20)
            recalled = await page.service.recall(chat, query)
        except UserError as error:
            problem = str(error)
    values = {"modes": MODES, "recalled": recalled, "problem": problem}
    return await _render(page, "search", most_counted=MAX_COUNTED, **values)


@router.get("/people")
async def people(page: Page[Memory], p: int = 1) -> Response:
    chat, wanted = _chat(page), fold(page.text("q")).strip()
    known = (await page.service.people(chat)).names if chat else {}
    found = [(u, names) for u, names in known.items() if wanted in fold(" ".join([u, *names]))]
    p = min(max(p, 1), (len(found) - 1) // SIZE + 1 or 1)
    members = found[::-1][(p - 1) * SIZE : p * SIZE]
    return await _render(page, "people", members=members, total=len(found), p=p)


@router.get("/facts")
async def facts(page: Page[Memory], p: int = 1) -> Response:
    return await _notes(page, "fact", p)


@router.get("/episodes")
async def episodes(page: Page[Memory], p: int = 1) -> Response:
    return await _notes(page, "episode", p)


@router.post("/correct")
async def correct(page: Page[Memory]) -> Response:
    chat, text = Chat.parse(page.text("chat")), page.text("text")
    if page.changed("text") and await page.service.correct(chat, _id(page), text):
        return page.back(f"已更正，原来的说法 {KEPT}")
    return page.back("没有改动", "info")


@router.post("/delete")
async def delete(page: Page[Memory]) -> Response:
    await page.service.correct(Chat.parse(page.text("chat")), _id(page), None)
    return page.back(f"已删除，{KEPT}")


@router.post("/forget-line")
async def forget_line(page: Page[Memory]) -> Response:
    if not await page.service.store.lines.forget([_id(page)], "owner"):
        raise UserError("这条消息已经不在了")
    return page.back("已删除这条消息和从中整理出的记忆，你更正过的除外")


@router.post("/forget-person")
async def forget_person(page: Page[Memory]) -> Response:
    if not (user_id := page.text("user")):
        raise UserError("没有说要忘掉谁")
    count = await page.service.forget.member(Chat.parse(page.text("chat")), user_id, "owner")
    return page.back(f"已删除 {count} 条消息和相关的记忆")


@router.post("/forget-chat")
async def forget_chat(page: Page[Memory]) -> Response:
    count = await page.service.forget.member(Chat.parse(page.text("chat")), None, "owner")
    return page.back(f"已删除 {count} 条消息和全部记忆，你确定过的黑话和说话方式除外")


async def _notes(page: Visit[Memory], kind: NoteKind, p: int) -> Response:
    chat, p = _chat(page), min(max(p, 1), 1_000_000)
    subject = page.text("user") if kind == "fact" else ""
    memory = page.service
    notes = await memory.notes(chat, kind, subject, SIZE + 1, (p - 1) * SIZE) if chat else []
    lines = page.service.store.lines.get(i for note in notes for i in note.lines[:SOURCES_SHOWN])
    values = {"notes": notes[:SIZE], "more": len(notes) > SIZE, "lines": lines, "p": p}
    return await _render(page, "notes", kind=kind, **values)


async def _render(page: Visit[Memory], name: str, **values: Any) -> Response:
    if not (chat := _chat(page)):
        return page.render("memory/frame.html", chat=None)
    memory = page.service
    shared = {"census": await memory.census(chat), "people": await memory.people(chat)}
    return page.render(f"memory/{name}.html", chat=chat, **shared, **values)


def _chat(page: Visit[Memory]) -> Chat | None:
    return page.chat() or next(iter(page.served()), None)


def _id(page: Visit[Memory]) -> int:
    if not ((text := page.text("id")).isdecimal() and len(text) < 19):
        raise UserError("这条记录已经不在了")
    return int(text)
