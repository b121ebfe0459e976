"""One request, and the ways to answer it."""

import hashlib
import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Self
from urllib.parse import quote, urlencode

from fastapi import Depends, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment
from starlette.datastructures import FormData
from typing_extensions import TypeVar

from qunyou.agent.runtime import Runtime
from qunyou.chat.types import Chat, UserError
from qunyou.config.current import Config
from qunyou.config.section import InvalidSettingsError
from qunyou.config.settings import Settings
from qunyou.store.chats import Chats
from qunyou_webui.drawing import WAS, Drawing, read, read_all
from qunyou_webui.guard import COOKIE, PUBLIC
from qunyou_webui.password import Sessions
from qunyou_webui.uploads import Uploads

MB = 1 << 20
MAX_FIELDS, MAX_FIELD_BYTES, MAX_FLASHES = 10_000, 16 * MB, 20


T = TypeVar("T", default=Runtime, covariant=True)


@dataclass(frozen=True)
class Nav:
    """A sidebar entry, or with `under` a tab of the entry at that address.

    The tens of `order` choose an entry's group. The functions are given the pages' service.
    """

    title: str
    href: str
    icon: str = ""
    order: int = 0
    count: Callable[[Any], int] | None = None
    """How many items there are; in the sidebar, how many await the owner."""
    under: str = ""
    warnings: Callable[[Any], list[str]] | None = None
    """For the top of this tab and its neighbours."""
    urgent: bool = False
    """The tab's count shows in the sidebar too."""
    in_use: Callable[[Any, Settings], bool] | None = None
    """Until it holds, the entry is folded away at the foot of the sidebar."""


@dataclass
class Console:
    """What all requests share."""

    config: Config
    chats: Chats
    sessions: Sessions
    templates: Environment
    nav: dict[Nav, Any] = field(default_factory=dict)
    """In order, each with the service of its pages."""
    services: dict[object, Any] = field(default_factory=dict)
    """By route handler: the runtime for the core's pages, and its service for a feature's."""
    uploads: Uploads = field(default_factory=Uploads)
    flashes: list[tuple[str, str]] = field(default_factory=list)


class ForgedError(UserError):
    """A form came without its session's token."""


class Visit(Generic[T]):
    def __init__(self, request: Request, form: FormData | None = None) -> None:
        self.request = request
        self.console: Console = request.app.state.console
        self.config = self.console.config
        self.service: T = self.console.services.get(request.scope.get("endpoint"))
        self.form = form or FormData()
        here = f"{request.url.path}?{request.url.query}" if request.method == "GET" else ""
        self.drawing: Drawing = request.scope.get("drawing") or Drawing(self.form, here)
        self.errors = self.drawing.errors

    @property
    def runtime(self: "Visit[Runtime]") -> Runtime:
        """Only the core's pages have it."""
        return self.service

    @property
    def csrf(self) -> str:
        return hashlib.sha256(f"csrf:{self.request.cookies.get(COOKIE)}".encode()).hexdigest()

    def text(self, name: str, default: str = "") -> str:
        """A field of the form, else of the query. Not stripped."""
        value = self.form.get(name, self.request.query_params.get(name, default))
        return value.replace("\r\n", "\n") if isinstance(value, str) else default

    def texts(self, name: str) -> list[str]:
        return read_all(self.form, name)

    def untouched(self, name: str) -> bool:
        """Whether a page sent this field back as it showed it. A program's fields never are."""
        if WAS + name not in self.form:
            return False
        many = self.form.getlist(name)[:1] == [""]  # A list of choices opens with a blank.
        typed = "\n".join(self.texts(name)) if many else self.text(name)
        return typed == read(self.form, WAS + name)

    def changed(self, name: str) -> bool:
        return name in self.form and not self.untouched(name)

    def flag(self, name: str = "on") -> bool:
        return self.text(name).lower() in ("1", "true", "on")

    def chat(self, name: str = "chat") -> Chat | None:
        return Chat.parse(key) if (key := self.text(name)) else None

    def served(self) -> list[Chat]:
        """The chats that can be picked, real ones first."""
        chats = (known.chat for known in self.console.chats.all() if known.standing == "served")
        return sorted(chats, key=lambda chat: chat.is_simulated)

    def reject(self, error: UserError | str, name: str = "") -> Self:
        """The next `render` shows the cause beside field `name`, and keeps what was typed."""
        self.drawing.address = self.text("_page") or self._referrer()
        if isinstance(error, InvalidSettingsError) and not name:
            for path, cause in error.problems.items():
                self.errors[re.sub(r"^chats\.[^.]+\.|\.\d+$", "", path)] = cause
        else:
            self.errors[name] = str(error)
        return self

    def flash(self, text: str, tone: str = "ok") -> None:
        """A toast on the next page. `ok` fades; `info`, `warn` and `bad` stay until closed."""
        self.console.flashes.append((tone, text))
        del self.console.flashes[:-MAX_FLASHES]

    def redirect(self, href: str, flash: str = "", tone: str = "ok") -> Response:
        if flash:
            self.flash(flash, tone)
        return RedirectResponse(href, 303)

    def back(self, flash: str = "", tone: str = "ok") -> Response:
        """Redirect to the page that the form was on."""
        return self.redirect(local(self._referrer()), flash, tone)

    def _referrer(self) -> str:
        return re.sub(r"^\w+://[^/]*", "", self.request.headers.get("referer", ""))

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        templates = self.console.templates
        name = "runtime" if isinstance(self.service, Runtime) else "service"
        shared = {"page": self, name: self.service}
        ui = templates.get_template("ui.html").make_module(shared)
        html = templates.get_template(template).render(shared | {"ui": ui} | values)
        status = 422 if self.errors and status == 200 else status
        return HTMLResponse(html.encode(errors="replace"), status)

    def download(self, name: str, content: bytes | str) -> Response:
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        headers = {"content-disposition": disposition}
        return Response(content, headers=headers, media_type="application/octet-stream")

    def url(self, **changes: object) -> str:
        """This page's address with some of its query changed."""
        return url(self.request.url.path, **{**self.request.query_params, **changes})

    # The rest is for the templates.

    def typed(self, name: str, default: Any, many: bool = False) -> Any:
        return self.drawing.typed(name, default, many)

    def take_error(self, name: str) -> str:
        return self.drawing.take_error(name)

    def take_toasts(self) -> list[tuple[str, str]]:
        toasts = [("bad", f"{key} {cause}".strip()) for key, cause in self.errors.items() if cause]
        if self.request.headers.get("x-scripted") != "live":
            toasts += self.console.flashes
            self.console.flashes.clear()
        return toasts

    def entries(self, under: str = "") -> list[Nav]:
        """The sidebar, or the tabs under one of its entries."""
        return [nav for nav in self.console.nav if nav.under == under]

    def unused(self) -> list[Nav]:
        return [
            nav
            for nav in self.entries()
            if nav.in_use and not nav.in_use(self.console.nav[nav], self.config.settings)
            if not self.count(nav)
        ]

    def count(self, nav: Nav) -> int:
        own = nav.count(self.console.nav[nav]) if nav.count else 0
        tabs = () if nav.under else self.entries(nav.href)
        return own + sum(self.count(tab) for tab in tabs if tab.urgent)

    def tabs(self, under: str) -> list[tuple[str, str] | tuple[str, str, int]]:
        return [
            (tab.title, tab.href, self.count(tab)) if tab.count else (tab.title, tab.href)
            for tab in self.entries(under)
        ]

    def warnings(self, under: str) -> list[str]:
        tabs = self.entries(under)
        return [text for t in tabs if t.warnings for text in t.warnings(self.console.nav[t])]

    def section(self) -> Nav | None:
        path = f"{self.request.url.path}/"
        return next((nav for nav in self.entries() if path.startswith(f"{nav.href}/")), None)


def switched_on(*keys: str) -> Callable[[Any, Settings], bool]:
    """For `Nav.in_use`: one of these settings is not at its default, in some chat or in all."""

    def holds(_: object, settings: Settings) -> bool:
        fields = type(settings).model_fields
        return any(
            key in rules.model_fields_set and getattr(rules, key) != fields[key].default
            for rules in (settings, *settings.chats.values())
            for key in keys
        )

    return holds


def url(path: str, /, **query: object) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def local(href: str) -> str:
    """`href` if it stays inside the console, else the home page."""
    return href if href.startswith("/webui/") else "/webui/"


async def visit(request: Request) -> Visit[Any]:
    if request.method in ("GET", "HEAD"):
        return Visit(request)
    page: Visit[Any] = Visit(
        request, await request.form(max_fields=MAX_FIELDS, max_part_size=MAX_FIELD_BYTES)
    )
    token = request.headers.get("x-csrf") or page.text("_csrf")
    if request.scope["path"] not in PUBLIC and not hmac.compare_digest(
        token.encode(errors="replace"), page.csrf.encode()
    ):
        raise ForgedError("页面已经过期，请刷新后再试")
    return page


Page = Annotated[Visit[T], Depends(visit)]
Id = Annotated[int, Path(ge=0, lt=1 << 63)]
