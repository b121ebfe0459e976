"""Declaring functions, skills, commands, events and schedules. `FunctionPlugin` is public."""

from __future__ import annotations

import inspect
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, get_args

from qunyou.chat.types import Access, Chat

if TYPE_CHECKING:
    from pydantic import BaseModel

    from qunyou.config.settings import Settings
    from qunyou.tools.plugin_loop import PluginLoop
    from qunyou.tools.signature import Signature

Kind = Literal["内置", "用户", "内置（已修改）", "插件提供"]
Level = Literal["member", "admin", "owner"]
Effect = Literal["read", "write", "speak"]
Event = Literal["message", "member_joined", "member_left", "poke"]
Spelling = Callable[[Chat, str], str | None]
Reason = Callable[["Settings"], str | None]
F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound="type[BaseModel]")

FUNCTION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
"""What every provider accepts."""
COMMAND_NAME = re.compile(r"(?!agent(?:$|[.。]))\S{1,32}")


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


@dataclass(frozen=True, eq=False)
class Handler:
    """A function that a command, an event or the clock calls, and never the model."""

    trigger: Literal["command", "schedule"] | Event
    function: Function
    names: tuple[str, ...] = ()
    """A command's name and then its aliases, as `command_word` gives them."""
    bare: bool = False
    spelling: Spelling | None = None
    when: str = ""
    """A schedule's phrase."""


def command_word(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).lower()


class FunctionPlugin:
    """What the owner turns on and off with one switch."""

    def __init__(self, name: str, description: str = "") -> None:
        self.name = name.strip()
        self.description = description
        self._functions: list[Function] = []
        self._skills: list[Skill] = []
        self._handlers: list[Handler] = []
        self._settings: type[BaseModel] | None = None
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

    def command(
        self,
        name: str,
        *,
        aliases: Iterable[str] = (),
        access: Level = "member",
        bare: bool = False,
    ) -> Callable[[F], F]:
        """Run the decorated function for `/name`, or with `bare` for `name` too.

        Its signature gives the arguments, and what it returns is said.
        """
        return self._handle("command", access, names=_command_names(name, aliases), bare=bare)

    def on(self, event: Event) -> Callable[[F], F]:
        """Run the decorated function whenever `event` happens in a chat."""
        _check("事件", event, Event)
        return self._handle(event)

    def schedule(self, when: str) -> Callable[[F], F]:
        """Run the decorated function at recurring times, such as 每天8点, where the owner says."""
        if not isinstance(when, str):
            raise ValueError('定时任务要写明时间，如 @plugin.schedule("每天8点")')
        return self._handle("schedule", when=when)

    def settings(self, model: M) -> M:
        """Give the owner a form for this pydantic model, and the code `ctx.settings`."""
        from pydantic import BaseModel

        if not (isinstance(model, type) and issubclass(model, BaseModel)) or self._settings:
            raise ValueError("plugin.settings 只能调用一次，参数是一个 pydantic BaseModel 的子类")
        self._settings = model
        return model

    def _declare(self, access: Level, effect: Effect, **options: Any) -> Callable[[F], F]:
        _check("access", access, Level)
        _check("effect", effect, Effect)

        def register(handler: F) -> F:
            if not FUNCTION_NAME.fullmatch(name := handler.__name__):
                raise ValueError(f"功能名 {name} 要以英文字母开头，只含字母、数字和 _，最长 64 个")
            self._functions.append(self._function(handler, access, effect=effect, **options))
            return handler

        return register

    def _handle(
        self,
        trigger: Literal["command", "schedule"] | Event,
        access: Level = "member",
        **options: Any,
    ) -> Callable[[F], F]:
        _check("access", access, Level)

        def register(handler: F) -> F:
            function = self._function(handler, access, built_in=isinstance(self, Builtins))
            self._handlers.append(Handler(trigger, function, **options))
            return handler

        return register

    def _function(self, handler: Callable[..., Any], access: Level, **options: Any) -> Function:
        # Importing the root package must stay light: worker processes do it too.
        from qunyou.tools.signature import PythonSignature

        signature, level = PythonSignature(handler), Access[access.upper()]
        return Function(handler.__name__, handler, signature, self.name, access=level, **options)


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

    def command(
        self,
        name: str,
        *,
        aliases: Iterable[str] = (),
        access: Level = "member",
        bare: bool = False,
        spelling: Spelling | None = None,
    ) -> Callable[[F], F]:
        """`spelling` knows other ways to type it: given a message, it returns the arguments."""
        names = _command_names(name, aliases)
        return self._handle("command", access, names=names, bare=bare, spelling=spelling)


def _check(option: str, value: object, kind: Any) -> None:
    if value not in get_args(kind):
        raise ValueError(f"{option} 只能是 {'、'.join(get_args(kind))}，不能是 {value!r}")


def _command_names(name: str, aliases: Iterable[str]) -> tuple[str, ...]:
    given = [name, *([aliases] if isinstance(aliases, str) else aliases)]
    if not all(isinstance(one, str) for one in given):
        raise ValueError('命令的名字要是文字，如 @plugin.command("报名")')
    names = tuple(dict.fromkeys(command_word(one).strip().removeprefix("/") for one in given))
    for one in names:
        if not COMMAND_NAME.fullmatch(one):
            raise ValueError(f"命令名“{one}”要有 1 到 32 个字，不含空格，也不能占用 /agent")
    return names


@dataclass(frozen=True)
class Bundle:
    """What a plugin had declared when it was loaded."""

    name: str
    description: str = ""
    functions: tuple[Function, ...] = ()
    skills: tuple[Skill, ...] = ()
    problem: str = ""
    """Why none of it is available just now."""
    handlers: tuple[Handler, ...] = ()
    settings: type[BaseModel] | None = None

    @classmethod
    def of(cls, plugin: FunctionPlugin) -> Bundle:
        members = tuple(plugin._functions), tuple(plugin._skills)
        handlers, settings = tuple(plugin._handlers), plugin._settings
        return cls(plugin.name, plugin.description, *members, handlers=handlers, settings=settings)
