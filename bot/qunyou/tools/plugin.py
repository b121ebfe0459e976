"""Declaring functions and skills. `FunctionPlugin` and `Context` are public API."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, get_args

from qunyou.chat.types import Access, Chat, Sender

if TYPE_CHECKING:
    from qunyou.config.settings import Settings
    from qunyou.tools.plugin_loop import PluginLoop
    from qunyou.tools.signature import Signature

Kind = Literal["内置", "用户", "内置（已修改）", "插件提供"]
Level = Literal["member", "admin", "owner"]
Effect = Literal["read", "write", "speak"]
Reason = Callable[["Settings"], str | None]
F = TypeVar("F", bound=Callable[..., Any])

FUNCTION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
"""What every provider accepts."""


class Storage(Protocol):
    """JSON values that belong to one plugin in one chat, and survive restarts."""

    async def get(self, key: str, default: Any = None) -> Any: ...

    async def set(self, key: str, value: Any) -> None: ...

    async def delete(self, key: str) -> None: ...

    async def items(self) -> dict[str, Any]: ...


class Context(Protocol):
    """What a plugin's function is given."""

    @property
    def chat(self) -> Chat:
        """The chat in which the function was called."""

    @property
    def sender(self) -> Sender:
        """The person for whom it was called."""

    @property
    def storage(self) -> Storage: ...

    async def send(self, text: str) -> None:
        """Say `text` in the chat, exactly and as plain text."""


@dataclass(frozen=True)
class Skill:
    """Markdown instructions that the model reads when it needs them."""

    name: str
    body: str
    description: str
    kind: Kind = "插件提供"
    plugin: str = ""
    file: Path | None = None
    """Its Markdown file, its folder or its zip."""
    packaged: bool = False
    """Whether `file` is a folder or a zip, which may hold reference files."""
    described: bool = True
    """False when the description is only the body's first line."""
    warning: str = ""
    when_to_use: str = ""
    priority: float = 0
    max_read_chars: int | None = None
    wants_embedding: bool = False


def first_line(body: str) -> str:
    """What stands in for a missing description."""
    lines = (line.strip().lstrip("#").strip() for line in body.splitlines())
    return next((line for line in lines if line.strip("-")), "")[:80]


class AccessChoice(Protocol):
    def of(self, name: str) -> Access: ...

    def set(self, name: str, access: Access) -> None: ...


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    handler: Callable[..., Any]
    signature: Signature
    plugin: str = ""
    """The plugin whose switch outranks its own, if any."""
    rare: bool = False
    access: Access = Access.MEMBER
    effect: Effect = "write"
    needs: Reason | None = None
    note: Reason | None = None
    where: Callable[[Chat], str | None] | None = None
    onebot: bool = False
    deadline: float | None = None
    access_choice: AccessChoice | None = None
    """If the owner chooses who may call it, in place of `access`."""
    remote: bool = False
    """It runs elsewhere, and checks its arguments there."""
    built_in: bool = True
    loop: PluginLoop | None = None
    """Where its coroutine runs, if not on the bot's event loop."""


class FunctionPlugin:
    """Functions and skills that the owner turns on and off with one switch."""

    def __init__(self, name: str, description: str = "") -> None:
        self.name = name.strip()
        self.description = description
        self._functions: list[Function] = []
        self._skills: list[Skill] = []
        if not self.name and not isinstance(self, Builtins):
            raise ValueError("插件的名字不能为空")

    def function(
        self,
        *,
        rare: bool = False,
        access: Level = "member",
        effect: Effect = "write",
        needs: Reason | None = None,
    ) -> Callable[[F], F]:
        """Offer the decorated function to the model. Signature and docstring give its schema."""
        return self._declare(access, effect, rare=rare, needs=needs, built_in=False)

    def skill(self, name: str, body: str, *, description: str = "") -> None:
        """Add instructions that the model reads when it needs them."""
        body = inspect.cleandoc(body)
        self._skills.append(Skill(name, body, description or first_line(body), plugin=self.name))

    def _declare(self, access: Level, effect: Effect, **options: Any) -> Callable[[F], F]:
        # Importing the root package must stay light: worker processes do it too.
        from qunyou.tools.signature import PythonSignature

        for option, value, kind in (("access", access, Level), ("effect", effect, Effect)):
            if value not in get_args(kind):
                raise ValueError(f"{option} 只能是 {'、'.join(get_args(kind))}，不能是 {value!r}")

        def register(handler: F) -> F:
            name = handler.__name__
            if not FUNCTION_NAME.fullmatch(name):
                raise ValueError(f"功能名 {name} 要以英文字母开头，只含字母、数字和 _，最长 64 个")
            level = Access[access.upper()]
            signature = PythonSignature(handler)
            self._functions.append(
                Function(
                    name, handler, signature, self.name, access=level, effect=effect, **options
                )
            )
            return handler

        return register


class Builtins(FunctionPlugin):
    """What the bot itself declares. Without a name there is no plugin switch above the members."""

    def __init__(self, name: str = "", description: str = "") -> None:
        super().__init__(name, description)

    def function(
        self,
        *,
        rare: bool = False,
        access: Level = "member",
        effect: Effect = "write",
        needs: Reason | None = None,
        note: Reason | None = None,
        where: Callable[[Chat], str | None] | None = None,
        onebot: bool = False,
        deadline: float | None = None,
    ) -> Callable[[F], F]:
        """`note` is shown beside 可用. `where` says why it is of no use in a chat, if it is not.

        `deadline` is in seconds, in place of the setting. Speaking has none by default, because
        the outbox and the model client have theirs.
        """
        if deadline is None and effect == "speak":
            deadline = float("inf")
        return self._declare(
            access,
            effect,
            rare=rare,
            needs=needs,
            note=note,
            where=where,
            onebot=onebot,
            deadline=deadline,
        )


@dataclass(frozen=True)
class Bundle:
    """What a plugin had declared when it was loaded."""

    name: str
    description: str = ""
    functions: tuple[Function, ...] = ()
    skills: tuple[Skill, ...] = ()
    problem: str = ""
    """Why none of it is available just now."""

    @classmethod
    def of(cls, plugin: FunctionPlugin) -> Bundle:
        return cls(plugin.name, plugin.description, tuple(plugin._functions), tuple(plugin._skills))
