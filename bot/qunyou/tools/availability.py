"""The one rule for what is offered in a chat, what a sender may call, and why not."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from qunyou.chat.types import Access, Chat
from qunyou.config.current import Config
from qunyou.config.settings import Settings
from qunyou.tools.catalog import Catalog
from qunyou.tools.plugin import Function, Handler, Reason, Skill

log = logging.getLogger(__name__)
CALL = "call"
CORE_FUNCTIONS = ("send_message", "stop_thinking")
FORMER_NAMES = {
    "send_message": ("say",),
    "send_md_message": ("md",),
    "send_face": ("face",),
    "list_skills": ("skills",),
    "get_skill_content": ("skill",),
    "query_memory": ("recall", "get_memories"),
    "remember": ("memory_change",),
}
"""What some versions of ATRI wrote into `function_calling_disable`."""


@dataclass(frozen=True)
class Narrowing:
    """A Profile's limits. They narrow the owner's switches and never touch the core functions."""

    denied: frozenset[str] = frozenset()
    allowed: frozenset[str] | None = None
    visible_skills: frozenset[str] | None = None
    denied_skills: frozenset[str] = frozenset()
    read_chars_per_call: int | None = None
    read_chars_per_run: int | None = None


@dataclass(frozen=True)
class Scope:
    """The facts about a chat that decide what is offered in it."""

    chat: Chat
    onebot: bool = True
    narrowing: Narrowing = field(default_factory=Narrowing)
    card: str = ""


class Availability:
    """The switches as they are now. With no scope, what the owner's pages show for all chats.

    Each method that returns text returns the reason against, or "" when there is none.
    """

    def __init__(
        self, config: Config, catalog: Catalog, scope: Scope | None = None, *, onebot: bool = True
    ) -> None:
        self._catalog = catalog
        self.settings = config.settings.of(scope.chat) if scope else config.settings
        self._chat = scope.chat if scope else None
        self._narrowing = scope.narrowing if scope else Narrowing()
        self._card = scope.card if scope else ""
        self._onebot = scope.onebot if scope else onebot
        self._owner_alone = not scope or (
            not scope.chat.is_group and (scope.chat.is_simulated or scope.chat.id in config.owners)
        )

    def plugin_on(self, name: str) -> bool:
        return not listed(name, self.settings.function_plugin_disable)

    def plugin_on_here(self, name: str) -> bool:
        return self.plugin_on(name) and not listed(name, self.settings.chat_functions_disable)

    def function_on(self, function: Function) -> bool:
        if not (off := self.settings.function_calling_disable) or function.name in CORE_FUNCTIONS:
            return True
        return not any(listed(name, off) for name in self.spellings(function.name))

    def command_on(self, command: Handler) -> bool:
        return not listed(f"/{command.names[0]}", self.settings.function_calling_disable)

    def runs(self, handler: Handler) -> bool:
        """A Profile limits the model, so it has no say in what commands and events do."""
        switched_on = handler.trigger != "command" or self.command_on(handler)
        return switched_on and self.plugin_on_here(handler.function.plugin)

    def spellings(self, name: str) -> list[str]:
        """A function's name, and its former ones unless a plugin now uses them."""
        former = FORMER_NAMES.get(name, ())
        return [name, *(old for old in former if old not in self._catalog.functions)]

    def skill_on(self, skill: Skill) -> bool:
        return not listed(skill.name, self.settings.skills_disable)

    def embed_on(self, skill: Skill) -> bool:
        """A plugin's skill is never embedded."""
        return not skill.plugin and listed(skill.name, self.settings.skills_embed)

    def access(self, function: Function) -> Access:
        choice = function.access_choice
        return choice.of(function.name) if choice else function.access

    def lacks(self, function: Function) -> str:
        """What is missing from the environment."""
        if function.name in CORE_FUNCTIONS:
            return ""
        if function.onebot and not self._onebot:
            return "只在 OneBot 适配器下可用"
        if function.name == CALL:
            usable = any(f.rare and not (off or self.lacks(f)) for f, off in self._off.items())
            return "" if usable else "当前没有可用的不常用功能"
        if self._chat and function.where and (reason := function.where(self._chat)):
            return reason
        return _ask(function.needs, self.settings)

    def note(self, function: Function) -> str:
        return "只在用得上的会话里提供" if function.where else _ask(function.note, self.settings)

    def withheld(self, function: Function) -> str:
        """Why it is not offered here. The same for every speaker."""
        if function.name in CORE_FUNCTIONS:
            return ""
        if reason := self._off[function] or self.lacks(function):
            return reason
        call = self._catalog.functions.get(CALL)
        if function.rare and call and self._off[call]:
            return "不常用功能要通过 call 调用，而 call 已关闭"
        return ""

    def refused(self, function: Function, access: Access) -> str:
        """Why someone with `access` may not call it here."""
        if reason := self.withheld(function):
            return reason
        if access < (needed := self.access(function)):
            return f"权限不足，只有{'主人' if needed is Access.OWNER else '群管理员和主人'}能用"
        return ""

    def active(self, skill: Skill) -> bool:
        visible, cards = self._narrowing.visible_skills, self.settings.skill_cards.get(skill.name)
        return (
            self.skill_on(skill)
            and (not (cards and self._chat) or listed(self._card, cards))
            and self.plugin_on_here(skill.plugin)
            and not listed(skill.name, self._narrowing.denied_skills)
            and (visible is None or listed(skill.name, visible))
        )

    def functions(self) -> tuple[Function, ...]:
        return tuple([f for f in self._off if not self.withheld(f)])

    @cached_property
    def embedded_skills(self) -> tuple[Skill, ...]:
        skills = self._catalog.skills.values()
        return tuple(skill for skill in skills if self.embed_on(skill) and self.active(skill))

    @property
    def readable_skills(self) -> tuple[Skill, ...]:
        """Those that the model can look up."""
        skills = self._catalog.skills.values()
        return tuple(skill for skill in skills if not self.embed_on(skill) and self.active(skill))

    @cached_property
    def _off(self) -> dict[Function, str]:
        """Unlike the environment, switches cannot change under a rule."""
        return {f: self._switched_off(f) for f in self._catalog.functions.values()}

    def _switched_off(self, function: Function) -> str:
        name, here = function.name, self.settings.chat_functions_disable
        if not self.plugin_on(function.plugin):
            return f"所属的功能插件 {function.plugin} 已关闭"
        if not self.function_on(function):
            return "已被主人关闭"
        if listed(name, here) or listed(function.plugin, here):
            return "已在这个会话里关闭"
        allowed = self._narrowing.allowed
        unlisted = allowed is not None and name != CALL and not listed(name, allowed)
        if unlisted or listed(name, self._narrowing.denied):
            return "当前的 Profile 不允许使用"
        if not self._owner_alone and self.access(function) is Access.OWNER:
            return "只有主人能用，而且只能在主人的私聊里"
        return ""


def listed(name: str, names: tuple[str, ...] | frozenset[str]) -> bool:
    """Hand-edited lists may differ from the real names in letter case."""
    return bool(names) and name.lower() in _lowered(names)


@lru_cache(maxsize=256)
def _lowered(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.lower() for name in names)


def _ask(reason: Reason | None, settings: Settings) -> str:
    try:
        return str(reason(settings) or "") if reason else ""
    except Exception as error:
        log.debug("needs 出错", exc_info=True)
        return f"检查使用条件时出错：{type(error).__name__}"
