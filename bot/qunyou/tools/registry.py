"""What the rest of the bot asks about functions and skills."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from types import ModuleType
from typing import Any

from qunyou.chat.types import Access, UserError
from qunyou.config.current import Config
from qunyou.config.files import parse_json
from qunyou.tools.availability import CALL, CORE_FUNCTIONS, Availability, Scope, listed
from qunyou.tools.catalog import STANDING, Catalog, Source
from qunyou.tools.invocation import Invocation
from qunyou.tools.loader import Check, Loader
from qunyou.tools.offer import Offer, render
from qunyou.tools.plugin import Bundle, Function, FunctionPlugin
from qunyou.tools.signature import Schema, explain

BLANKS = ("", "null", "none", "n/a")
"""What models write where they have nothing to give."""


class Tools:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.catalog = Catalog()
        self.modules: Callable[[], Iterable[ModuleType]] = tuple
        """The loaded NoneBot plugins, which may declare function plugins too."""
        self.checks: list[Check] = []
        self._loader = Loader(config.paths.agent / "plugins", self.catalog, self.checks)
        self._render = lru_cache(maxsize=32)(render)
        self._rule = lru_cache(maxsize=64)(partial(Availability, config, self.catalog))
        self._ruled = config.settings, self.catalog.functions

    def add(self, plugin: FunctionPlugin) -> None:
        """Add what the bot itself declares, before the first `reload`."""
        source = Source("内置", plugin.name or str(len(self.catalog.entries)))
        self.catalog.put(source, [Bundle.of(plugin)])

    def availability(self, scope: Scope | None = None, *, onebot: bool = True) -> Availability:
        """Ask again for each use: a rule lasts only until the settings or the catalog change."""
        settings, functions = self.config.settings, self.catalog.functions
        if settings is not self._ruled[0] or functions is not self._ruled[1]:
            if functions is not self._ruled[1]:
                self._render.cache_clear()  # It would keep a replaced plugin alive.
            self._ruled = settings, functions
            self._rule.cache_clear()
        return self._rule(scope, onebot=onebot)

    def offer(self, scope: Scope) -> Offer:
        """The same object for as long as the same things are available."""
        rule = self.availability(scope)
        return self._render(rule.functions(), rule.embedded_skills)

    def offers(self, scope: Scope, name: str) -> bool:
        """Work that a function does unasked obeys that function's switches."""
        return not self.availability(scope).withheld(self.catalog.functions[name])

    def resolve(
        self, scope: Scope, name: str, arguments: dict[str, Any], access: Access
    ) -> Invocation:
        """Check a call against the switches of now. A `UserError` is the text for the model."""
        rule = self.availability(scope)
        if name == CALL:
            # A refusal names the function that was wanted, if that is refused too.
            name, arguments = _unwrap(arguments)
            self._permitted(rule, name, access)
            self._permitted(rule, CALL, access)
        function = self._permitted(rule, name, access)
        schema = function.signature.schema
        arguments = {key: value for key, value in arguments.items() if value is not None}
        given = _as_meant(arguments, schema)
        named = "" if "line" in schema["properties"] else str(given.pop("line", "")).strip("# ")
        line = int(named) if named.isdecimal() and len(named) < 10 else None
        deadline = function.deadline or rule.settings.function_timeout
        return Invocation(function, given, _keywords(function, given), deadline, line)

    async def reload(self) -> list[str]:
        """Read the function plugins again, and say what changed or failed."""
        return [*await self._loader.reload(self.modules()), *self._free_core()]

    def _free_core(self) -> list[str]:
        """They work whatever the list says; taking them out keeps the file honest."""
        rule = self.availability()
        names = [spelling for name in CORE_FUNCTIONS for spelling in rule.spellings(name)]
        if not (found := [n for n in names if listed(n, rule.settings.function_calling_disable)]):
            return []
        try:
            self.config.amend(remove={"function_calling_disable": found})
        except UserError as error:
            return [f"核心功能不能关闭，已忽略 {'、'.join(found)}（{error}）"]
        return [f"核心功能不能关闭，已从 function_calling_disable 里剔除 {'、'.join(found)}"]

    def _permitted(self, rule: Availability, name: str, access: Access) -> Function:
        function = self.catalog.functions.get(name)
        reason = rule.refused(function, access) if function else "没有这个功能"
        if reason or not function:
            raise UserError(f"功能 {name[:64]} 当前不可用：{reason}")
        return function


def _unwrap(arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Models also pass `args` as JSON text, or put its items beside `function`."""
    beside = dict(arguments)
    name, args = beside.pop("function", None), beside.pop("args", None)
    args = {} if _is_blank(args) else args or {}
    if isinstance(args, str):
        args = parse_json(args, "args")
    if not isinstance(name, str) or name.strip() in ("", CALL) or not isinstance(args, dict):
        raise UserError('call 的参数不对，应该是 call(function="功能名", args={"参数": 值})')
    filled = {key: value for key, value in args.items() if not _is_blank(value)}
    return name.strip(), args | beside | filled


def _keywords(function: Function, arguments: dict[str, Any]) -> dict[str, Any]:
    """A stray argument to one of the bot's standing functions is not worth another model call."""
    schema = function.signature.schema
    unknown = [key for key in arguments if key not in schema["properties"]]
    try:
        if unknown and function.name not in STANDING and not function.remote:
            raise UserError(f"参数不对：没有 {'、'.join(unknown)[:200]}")
        return function.signature.parse(arguments)
    except UserError as error:
        parameters = "\n".join(explain(schema)) or "无"
        raise UserError(f"{error}。{function.name} 的参数：\n{parameters}") from None


def _as_meant(value: Any, schema: Schema) -> Any:
    """At any depth, a blank where nothing is required was not given, unless it is a choice.

    Some models send a list or an object as JSON text, and Gemini is asked to.
    """
    if schema.get("type") in ("array", "object") and isinstance(value, str):
        with suppress(UserError):
            value = parse_json(value, "参数")
    if isinstance(value, list) and "items" in schema:
        return [_as_meant(item, schema["items"]) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    fields, required = schema["properties"], schema.get("required", ())
    return {
        key: _as_meant(item, fields.get(key, {}))
        for key, item in value.items()
        if key in required or item in fields.get(key, {}).get("enum", ()) or not _is_blank(item)
    }


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in BLANKS
