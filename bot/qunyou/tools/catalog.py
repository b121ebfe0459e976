"""Everything that is declared, whether or not it is switched on."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.tools.plugin import Bundle, Function, Skill

STANDING = (
    "send_message",
    "stop_thinking",
    "reply",
    "query_memory",
    "query_jargon",
    "list_skills",
    "get_skill_content",
    "send_face",
    "send_md_message",
    "search",
    "call",
)
"""The order in which the bot's own standing functions are offered. Others follow by name."""


class Source(NamedTuple):
    origin: str
    """Where it comes from, in the owner's words: 内置, 文件, 安装包…"""
    name: str


@dataclass(frozen=True)
class Entry:
    bundles: tuple[Bundle, ...] = ()
    error: str = ""
    """Why the last load failed. The bundles are then those of the load before."""


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[Source, Entry] = {}
        self.plugins: dict[str, Bundle] = {}
        """A new object after each change."""
        self.functions: dict[str, Function] = {}
        self.skills: dict[str, Skill] = {}
        self.overridden: list[Skill] = []
        """The plugins' skills that give way to the owner's of the same name."""
        self._skill_files: dict[str, Skill] = {}

    def put(self, source: Source, bundles: Iterable[Bundle]) -> None:
        """Replace what `source` declares. Raises `UserError`, changing nothing, on a clash."""
        bundles = tuple(bundles)
        others = [b for key, entry in self.entries.items() if key != source for b in entry.bundles]
        counts = Counter((kind, name.lower()) for kind, name in _names([*others, *bundles]))
        for kind, name in _names(bundles):
            if counts[kind, name.lower()] > 1:
                raise UserError(f"{kind}名 {name} 重复：已经有同名的{kind}，请改一个名字")
        self.entries[source] = Entry(bundles)
        self._index()

    def fail(self, source: Source, error: str) -> None:
        self.entries[source] = replace(self.entries.get(source, Entry()), error=error)

    def drop(self, source: Source) -> None:
        self.entries.pop(source, None)
        self._index()

    def set_skill_files(self, skills: dict[str, Skill]) -> None:
        self._skill_files = skills
        self._index()

    def _index(self) -> None:
        bundles = [bundle for entry in self.entries.values() for bundle in entry.bundles]
        self.plugins = {bundle.name: bundle for bundle in bundles if bundle.name}
        functions = sorted((f for bundle in bundles for f in bundle.functions), key=_place)
        self.functions = {function.name: function for function in functions}
        declared = [skill for bundle in bundles for skill in bundle.skills]
        owned = {key: skill for key, skill in self._skill_files.items() if skill.kind != "内置"}
        self.overridden = [skill for skill in declared if skill.name.lower() in owned]
        winners = self._skill_files | {skill.name.lower(): skill for skill in declared} | owned
        ordered = sorted(winners.values(), key=lambda skill: (-skill.priority, skill.name))
        self.skills = {skill.name: skill for skill in ordered}


def _names(bundles: Iterable[Bundle]) -> Iterable[tuple[str, str]]:
    for bundle in bundles:
        if bundle.name:
            yield "插件", bundle.name
        yield from (("功能", function.name) for function in bundle.functions)
        yield from (("技能", skill.name) for skill in bundle.skills)
        # A built-in command gives way to a plugin's of the same name.
        others = (handler for handler in bundle.handlers if not handler.function.built_in)
        yield from (("命令", name) for handler in others for name in handler.names)


def _place(function: Function) -> tuple[int, str, str]:
    name = function.name
    return STANDING.index(name) if name in STANDING else len(STANDING), function.plugin, name
