"""The console as an application, to be mounted at /webui."""

import hashlib
import importlib
import pkgutil
from functools import partial
from pathlib import Path

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined
from starlette.exceptions import HTTPException as RoutingError

from qunyou.agent.runtime import Runtime
from qunyou.agent.trash import Restorer
from qunyou.chat.types import UserError
from qunyou.config.paths import command
from qunyou_webui import pages
from qunyou_webui.filters import filters
from qunyou_webui.guard import PUBLIC, Guard
from qunyou_webui.page import Console, ForgedError, Visit, url
from qunyou_webui.password import Sessions
from qunyou_webui.provider_editing import Providers
from qunyou_webui.stale_forms import ClashError, bring_up_to_date, show_clash

STATIC = Path(__file__).with_name("static")
# Named here because the Windows registry often calls scripts `text/plain`.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(runtime: Runtime) -> FastAPI:
    """It takes half a second, so it is called on a thread, and compiles the largest templates."""
    static = {f.name: f.read_bytes() for f in sorted(STATIC.iterdir()) if f.suffix in MEDIA_TYPES}
    paged = {feature: service for feature, service in runtime.services.items() if feature.pages}
    folders = {
        feature.name: PackageLoader(feature.pages[0].rpartition(".")[0]) for feature in paged
    }
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(__package__), PrefixLoader(folders)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(filters(runtime))
    version = hashlib.sha256(b"".join(static.values())).hexdigest()[:8]
    templates.globals.update(url=url, zip=zip, command=command, static_version=version)
    console = Console(runtime.config, runtime.store.chats, Sessions(runtime.config), templates)

    runtime.hooks.trash.kinds["provider"] = Restorer("模型", Providers(runtime).bring_back)

    app = FastAPI(openapi_url=None, dependencies=[Depends(bring_up_to_date)])
    app.state.console = console
    app.add_middleware(Guard, sessions=console.sessions)
    for kind in (UserError, RoutingError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(ClashError, show_clash)
    # The features' come first, so that one may take a section's first address for its tab.
    modules = [(name, service) for feature, service in paged.items() for name in feature.pages]
    modules += [
        (m.name, runtime) for m in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    ]
    card_parts = templates.globals["plugin_card_parts"] = []
    sandbox_parts = templates.globals["sandbox_parts"] = []
    trials: dict[str, str] = {}
    templates.globals["trials"] = trials
    for name, service in modules:
        module = importlib.import_module(name)
        trials |= getattr(module, "TRIALS", {})  # By model role, the page that tries it.
        if part := getattr(module, "PLUGIN_CARD", None):
            card_parts.append(partial(part, service))  # Given a name, it has a `template`.
        if part := getattr(module, "SANDBOX_PART", None):
            sandbox_parts.append(partial(part, service))  # Likewise, given a chat of 试聊.
        app.include_router(module.router)
        console.services |= {route.endpoint: service for route in module.router.routes}
        entries = [*getattr(module, "TABS", ()), *filter(None, [getattr(module, "NAV", None)])]
        console.nav |= dict.fromkeys(entries, service)
    console.nav = dict(sorted(console.nav.items(), key=lambda entry: entry[0].order))

    for name in ("ui.html", "base.html"):
        templates.get_template(name)

    @app.get("/static/{name}")
    async def static_file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        headers = {"cache-control": "max-age=31536000, immutable"}
        return Response(static[name], headers=headers, media_type=MEDIA_TYPES[Path(name).suffix])

    return app


async def _explain(request: Request, error: Exception) -> Response:
    """The script shows a bare message as a toast, and leaves the page as it was."""
    if isinstance(error, UserError):
        status, cause = 403 if isinstance(error, ForgedError) else 400, str(error)
    elif isinstance(error, RoutingError) and error.status_code in (404, 405):
        status, cause = error.status_code, "没有这个页面，它可能已经被删除了"
    elif isinstance(error, RoutingError | RequestValidationError):
        status, cause = 400, "地址或表单里有看不懂的内容"
    else:
        status, cause = 500, "程序出错了，详情在“设置 → 日志”里"
    if "x-scripted" in request.headers or request.scope["path"] in PUBLIC:
        return PlainTextResponse(cause, status)
    return Visit(request).render("error.html", status, cause=cause)
