"""A save changes only what was changed on its page.

A form carries its page's address and what each field showed. Before a route sees the form, that
page is drawn again to learn what the fields hold now, and the form is brought up to date.
"""

from typing import Any
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import FormData
from starlette.types import Message

from qunyou.chat.types import UserError
from qunyou_webui import merging
from qunyou_webui.drawing import WAS, Drawing, Shown, read, read_all
from qunyou_webui.page import Page, Visit

CLASH = "还没有保存：打开这一页之后，这一项在别处也改过。你填的还在，再保存一次就以它为准。"
CONNECTION = ("type", "asgi", "http_version", "scheme", "server", "client", "root_path")


class ClashError(Exception):
    """A field was changed both here and elsewhere. `answer` is the page that shows the two."""

    def __init__(self, answer: Response) -> None:
        self.answer = answer


async def show_clash(_: Request, error: Exception) -> Response:
    assert isinstance(error, ClashError)
    return error.answer


async def bring_up_to_date(page: Page) -> None:
    address = read(page.form, "_page")
    if not address.startswith("/webui/") or not any(name.startswith(WAS) for name in page.form):
        return
    await _draw(page.request, current := Drawing(page.form, address))
    fields = {name: now for name, now in current.shown.items() if WAS + name in page.form}
    edited = {_unit(name) for name in fields if page.changed(name)}
    updates: dict[str, list[str]] = {}
    clashes, newer = set(), []
    for name, now in fields.items():
        was, many = read(page.form, WAS + name), now.merge == "choices"
        if not page.changed(name) and _unit(name) not in edited:
            text, baseline = now.value, now.value
        elif was == now.baseline:
            continue
        else:
            text, clash = _join(page.form, name, now)
            baseline = now.baseline
            clashes |= {_unit(name)} if clash else set()
        updates[name] = ["", *text.splitlines()] if many else [text]
        updates[WAS + name] = [baseline]
        newer += [now.label] if was != now.baseline and now.label else []
    kept = [(name, value) for name, value in page.form.multi_items() if name not in updates]
    form = FormData([*kept, *((name, one) for name, values in updates.items() for one in values)])
    page.form = page.drawing.posted = form
    if clashes:
        both = Drawing(form, address, dict.fromkeys(clashes, CLASH), clashes)
        raise ClashError(HTMLResponse(await _draw(page.request, both), 409))
    if newer:
        page.flash(f"别处刚改过{'、'.join(f'“{label}”' for label in newer)}，已保留", "info")


async def draw_rejected(page: Visit[Any]) -> Response:
    """After `page.reject`, for a form that stands on another module's page."""
    if not page.drawing.address.startswith("/webui/"):
        raise UserError("；".join(f"{name} {cause}".strip() for name, cause in page.errors.items()))
    return HTMLResponse(await _draw(page.request, page.drawing), 422)


def _unit(name: str) -> str:
    """A chat's setting and its 单独设置 box are one thing to the owner."""
    return name.removeprefix("_own.")


def _join(form: FormData, name: str, now: Shown) -> tuple[str, bool]:
    was = read(form, WAS + name)
    typed = "\n".join(read_all(form, name)) if now.merge == "choices" else read(form, name)
    if typed == was:  # The other half of its unit was changed.
        return typed, True
    return merging.BY_NAME[now.merge](was, typed, now.baseline)


async def _draw(request: Request, drawing: Drawing) -> bytes:
    """The page at the drawing's address, as the sender of `request` would get it."""
    path, _, query = drawing.address.partition("?")
    headers = [header for header in request.headers.raw if header[0] in (b"cookie", b"host")]
    scope = {key: request.scope[key] for key in CONNECTION if key in request.scope} | {
        "method": "GET",
        "path": unquote(path),
        "query_string": query.encode(errors="replace"),
        "headers": [*headers, (b"x-scripted", b"live")],
        "drawing": drawing,
    }
    body = bytearray()

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(message: Message) -> None:
        body.extend(message.get("body", b""))

    await request.app(scope, receive, send)
    return bytes(body)
