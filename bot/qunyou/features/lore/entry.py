"""One entry of a world book, whatever dialect it came in."""

import hashlib
import re
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from qunyou.config.section import Section
from qunyou.prompt import scene

PATTERN = re.compile(r"/((?:[^/\\]|\\.)+)/([gimsuy]*)", re.DOTALL)
TYPED_KEY = re.compile(r"\s*(/(?:[^/\\\n]|\\.)+/[gimsuy]*(?=\s*(?:[,\n]|$))|[^,\n]+)")
GENERATED = re.compile(
    r"(ACU-\[.*?\]-)?(TavernDB-ACU-(?!AgentGreenlight)|重要人物条目|总结条目|小总结条目)"
)
CONTROL_TITLES = {
    "[initvar]": "initvar",
    "[initialvariables]": "initial_variables",
    "[generate:before]": "generate_before",
    "[generate:after]": "generate_after",
    "[render:": "render_before",
    "@inject": "inject",
}
CONTROLS = (*CONTROL_TITLES.values(), "render_after")
DECORATORS = (*CONTROLS, "activate", "dont_activate", "if")
LOGIC = {0: "任意一个出现", 1: "不全出现", 2: "都不出现", 3: "全部出现"}
ROLES: tuple[scene.Role, ...] = ("system", "user", "assistant")


def _keys(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return [key.strip() for key in TYPED_KEY.findall(str(value)) if key.strip()]
    return [key for key in value if key is not None] if isinstance(value, list) else value


def _position(value: Any) -> Any:
    if isinstance(value, str) and not value.isdecimal():
        return 0 if value == "before_char" else 1
    return value


Keys = Annotated[tuple[str, ...], BeforeValidator(_keys)]
Count = Annotated[int, Field(ge=0)]
Role = Annotated[int, BeforeValidator(lambda role: ROLES.index(role) if role in ROLES else role)]


class CharacterFilter(Section):
    exclude: bool = Field(False, alias="isExclude")
    names: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class Entry(Section):
    """The fields are World Info's, in snake case. Two entries are equal only if they are one."""

    uid: int
    key: Keys = ()
    keysecondary: Keys = ()
    comment: str = ""
    content: str = ""
    constant: bool = False
    disable: bool = False
    selective: bool = True
    selective_logic: int = Field(0, ge=0, le=3)
    order: float = 100
    position: Annotated[int, BeforeValidator(_position)] = Field(0, ge=0, le=7)
    depth: Count = 4
    role: Role = Field(0, ge=0, le=2)
    outlet_name: str = ""
    probability: float = Field(100, ge=0)
    use_probability: bool = True
    scan_depth: Count | None = None
    case_sensitive: bool | None = None
    match_whole_words: bool | None = None
    use_group_scoring: bool | None = None
    exclude_recursion: bool = False
    prevent_recursion: bool = False
    delay_until_recursion: Count = 0
    group: str = ""
    group_override: bool = False
    group_weight: float = Field(100, ge=0)
    sticky: Count = 0
    cooldown: Count = 0
    delay: Count = 0
    ignore_budget: bool = False
    triggers: Keys = ()
    character_filter: CharacterFilter | None = None
    match_persona_description: bool = False
    match_character_description: bool = False
    match_character_personality: bool = False
    match_scenario: bool = False
    book: str = Field("", exclude=True)
    unknown: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """Fields that mean nothing here, kept for export."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    @property
    def title(self) -> str:
        return " ".join(self.comment.split()) or next(iter(self.key), "") or f"条目 {self.uid}"

    @property
    def label(self) -> str:
        return f"{self.book}·{self.title}"

    @cached_property
    def digest(self) -> str:
        words = self.content.replace("\r\n", "\n").strip()
        return hashlib.blake2b(words.encode(errors="replace"), digest_size=8).hexdigest()

    @cached_property
    def ref(self) -> str:
        """Its name in a chat's timers, which an edit of the content voids."""
        return f"{self.book}/{self.uid}/{self.digest}"

    @cached_property
    def body(self) -> str:
        """The content without its leading `@@` lines."""
        return re.sub(r"\A(?:@@.*(?:\n|\Z))+", "", self.content)

    @cached_property
    def decorators(self) -> dict[str, str]:
        found, understood = {}, True
        for line in self.content.removesuffix(self.body).splitlines():
            if line.startswith("@@@") and understood:
                continue
            name, _, argument = line.lstrip("@").strip().partition(" ")
            if understood := name in DECORATORS:
                found[name] = argument
        return found

    @cached_property
    def control(self) -> str:
        """What it does for templates, if it is no ordinary lore."""
        title = self.comment.lower()
        marks = [name for mark, name in CONTROL_TITLES.items() if mark in title]
        return next((name for name in (*marks, *self.decorators) if name in CONTROLS), "")

    @property
    def filters(self) -> tuple[str, ...]:
        """The secondary keys that count."""
        return tuple(key for key in self.keysecondary if key.strip()) if self.selective else ()

    @cached_property
    def groups(self) -> list[str]:
        return [name for part in re.split("[,，]", self.group) if (name := part.strip())]

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The macros for the card's texts that it scans besides the chat."""
        chosen = {
            "{{persona}}": self.match_persona_description,
            "{{description}}": self.match_character_description,
            "{{personality}}": self.match_character_personality,
            "{{scenario}}": self.match_scenario,
        }
        return tuple(macro for macro, on in chosen.items() if on)

    @property
    def chance(self) -> float:
        return self.probability if self.use_probability else 100

    @cached_property
    def dormant(self) -> str:
        """Why it never activates, if it never does."""
        if self.control and not self.control.startswith("generate"):
            return "变量或模板控制条目"
        if self.disable or self.decorators.keys() & {"activate", "dont_activate"} == {
            "dont_activate"
        }:
            return "已禁用"
        return "只用于酒馆的其他生成方式" if self.triggers and "normal" not in self.triggers else ""

    @cached_property
    def unfit(self) -> str:
        """Why a judge may not manage it, if it may not."""
        reasons = {
            "常驻条目": self.constant or "activate" in self.decorators,
            "数据库生成的条目": GENERATED.match(self.comment),
            "没有正文": not self.body.strip(),
        }
        return self.dormant or next((reason for reason, holds in reasons.items() if holds), "")
