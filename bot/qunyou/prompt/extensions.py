"""What both cards and presets may carry: regex scripts, Profiles and skills."""

from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from qunyou.prompt.document import Document

MAX_SCRIPTS = 200
INPUT, OUTPUT, LORE = 1, 2, 5


class Script(Document):
    model_config = ConfigDict(alias_generator=to_camel)

    script_name: str = ""
    find_regex: str = ""
    replace_string: str = ""
    trim_strings: tuple[str, ...] = ()
    placement: tuple[int, ...] = ()
    disabled: bool = False
    markdown_only: bool = False
    prompt_only: bool = False
    substitute_regex: int = 0
    min_depth: int | None = None
    max_depth: int | None = None

    @property
    def display_only(self) -> bool:
        return self.markdown_only and not self.prompt_only

    @property
    def live(self) -> bool:
        return bool(self.find_regex) and not self.disabled and not self.display_only

    @property
    def unsettled(self) -> int:
        """How many of the newest lines it will treat differently as they grow older."""
        return max(0, self.min_depth or 0, 0 if self.max_depth is None else self.max_depth + 1)

    def reaches(self, depth: int) -> bool:
        deepest = depth if self.max_depth is None or self.max_depth < 0 else self.max_depth
        return (self.min_depth or 0) <= depth <= deepest


class Items(Document):
    version: int = 1
    items: tuple[dict[str, Any], ...] = Field(default=(), max_length=100)


class Bundle(Document):
    model_config = ConfigDict(alias_generator=to_camel)

    agent_profiles: Items | None = None
    skills: Items | None = None


class Extensions(Document):
    regex_scripts: tuple[Script, ...] = Field(default=(), max_length=MAX_SCRIPTS)
    tauritavern: Bundle | None = None
