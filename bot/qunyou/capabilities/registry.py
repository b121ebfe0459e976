"""What the rest of the bot asks about functions and skills."""

from functools import lru_cache
from typing import Any

from qunyou.capabilities.availability import CALL, Availability
from qunyou.capabilities.catalog import STANDING, Catalog, Source
from qunyou.capabilities.invocation import Invocation
from qunyou.capabilities.offer import Offer, render
from qunyou.capabilities.plugin import Bundle, Function, FunctionPlugin
from qunyou.capabilities.schema import explain
from qunyou.capabilities.scope import Scope
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Access
from qunyou.config.current import Config
from qunyou.config.files import parse_json


class Capabilities:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.catalog = Catalog()
        self._render = lru_cache(maxsize=32)(render)

    def add(self, plugin: FunctionPlugin) -> None:
        """Add what the bot itself declares, before the first `reload`."""
        source = Source("内置", plugin.name or str(len(self.catalog.entries)))
        self.catalog.put(source, [Bundle.of(plugin)])

    def availability(self, scope: Scope | None = None, *, onebot: bool = True) -> Availability:
        return Availability(self._config, self.catalog, scope, onebot=onebot)

    def offer(self, scope: Scope) -> Offer:
        """The same object for as long as the same things are available."""
        rule = self.availability(scope)
        return self._render(rule.functions(), rule.skills(embedded=True))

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
        given = {key: value for key, value in arguments.items() if value is not None}
        deadline = function.deadline or rule.settings.function_timeout
        return Invocation(function, given, _keywords(function, given), deadline)

    async def reload(self) -> list[str]:
        return []

    async def close(self) -> None:
        pass

    def _permitted(self, rule: Availability, name: str, access: Access) -> Function:
        function = self.catalog.functions.get(name)
        reason = rule.refused(function, access) if function else "没有这个功能"
        if reason or not function:
            raise UserError(f"功能 {name[:64]} 当前不可用：{reason}")
        return function


def _unwrap(arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Models also pass `args` as JSON text, or put its items beside `function`."""
    beside = dict(arguments)
    name, args = beside.pop("function", None), beside.pop("args", None) or {}
    if isinstance(args, str):
        args = parse_json(args, "args")
    if not isinstance(name, str) or name.strip() in ("", CALL) or not isinstance(args, dict):
        raise UserError('call 的参数不对，应该是 call(function="功能名", args={"参数": 值})')
    return name.strip(), beside | args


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
