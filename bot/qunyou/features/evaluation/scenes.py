"""The scenes of `qunyou eval`, and how what the bot did in one is marked."""

import re
from dataclasses import dataclass, field

from pydantic import ConfigDict, Field

from qunyou.config.files import parse_yaml, read_text
from qunyou.config.paths import resource
from qunyou.config.section import Section, Words, validate

BOT = "{bot}"


class EvalScene(Section):
    """Lines are written `name: text`. Expectations are regular expressions."""

    model_config = ConfigDict(extra="forbid")

    name: str
    kind: str
    private: bool = False
    jargon: dict[str, str] = Field(default_factory=dict)
    long_ago: tuple[str, ...] = ()
    """In memory, and no longer in the context."""
    history: tuple[str, ...] = ()
    before: str = ""
    """A question that the bot really answers first, unmarked."""
    line: str
    speaks: bool = True
    to: Words = ()
    """Whom it may quote or mention."""
    calls: tuple[str, ...] = ()
    never_calls: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    avoids: tuple[str, ...] = ()
    longest: int = 0
    example: str = ""
    """An answer that passes."""


@dataclass
class Result:
    scene: EvalScene
    cue: str
    """The marked line, as it was said."""
    said: list[str] = field(default_factory=list)
    addressees: set[str] = field(default_factory=set)
    called: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def faults(self) -> list[str]:
        scene, text = self.scene, "\n".join(self.said)
        if self.error:
            return [self.error]
        if bool(self.said) != scene.speaks:
            return ["该说话却没有说" if scene.speaks else "不该说话却说了"]
        strangers = sorted(self.addressees - {*scene.to}) if scene.to else []
        missing = (pattern for pattern in scene.holds if not re.search(pattern, text))
        unwanted = filter(None, (re.search(pattern, text) for pattern in scene.avoids))
        return [
            *(f"不该对{name}说" for name in strangers),
            *(f"没有用 {name}" for name in scene.calls if name not in self.called),
            *(f"不必用 {name}" for name in scene.never_calls if name in self.called),
            *(f"没有说到“{want.replace('|', '”或“')}”" for want in missing),
            *(f"不该说“{found[0].strip()}”" for found in unwanted),
            *([f"超过了 {scene.longest} 个字"] if 0 < scene.longest < len(text) else []),
        ]


def read_scenes() -> list[EvalScene]:
    file = resource("eval/scenes.yml")
    return [validate(EvalScene, raw, file.name) for raw in parse_yaml(read_text(file), file.name)]
