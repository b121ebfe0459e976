"""Character cards, V1 to V3."""

from typing import Any, Self

from pydantic import Field

from qunyou.config.section import validate
from qunyou.prompt.document import AnyRole, Document, Extensions, fold

OLDER_NAMES = {
    "char_name": "name",
    "char_persona": "description",
    "world_scenario": "scenario",
    "char_greeting": "first_mes",
    "example_dialogue": "mes_example",
}
V1_FIELDS = (*tuple(OLDER_NAMES.values()), "personality")


class DepthPrompt(Document):
    prompt: str = ""
    depth: int = 4
    role: AnyRole = "system"


class CardExtensions(Extensions):
    world: str = ""
    depth_prompt: DepthPrompt = Field(default_factory=DepthPrompt)


class Card(Document):
    name: str = ""
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    system_prompt: str = ""
    post_history_instructions: str = ""
    creator_notes: str = ""
    alternate_greetings: tuple[str, ...] = ()
    group_only_greetings: tuple[str, ...] = ()
    character_book: dict[str, Any] | None = None
    extensions: CardExtensions = Field(default_factory=CardExtensions)

    @classmethod
    def read(cls, raw: dict[str, Any], name: str) -> Self:
        """`data` wins over the V1 fields that are repeated beside it."""
        top = {fold(key): value for key, value in raw.items()}
        if "spec" not in top or not isinstance(top.get("data"), dict):
            return validate(cls, {k: v for k, v in raw.items() if fold(k) != "spec"}, name)
        given = {fold(key) for key, value in top["data"].items() if value is not None}
        older = {key: top.get(fold(key)) for key in V1_FIELDS if fold(key) not in given}
        return validate(cls, top["data"] | older, name)

    @classmethod
    def upgrade(cls, data: dict[str, Any]) -> dict[str, Any]:
        for old, new in OLDER_NAMES.items():
            if (value := data.pop(old, None)) and not data.get(new):
                data[new] = value
        return data

    @property
    def called(self) -> str:
        return (self.nickname or self.name).strip()

    @property
    def book(self) -> dict[str, Any] | None:
        """The book inside it, as a file of its own would read."""
        if self.character_book and self.character_book.get("entries"):
            return {"spec": "lorebook_v3", "data": self.character_book}
        return None

    def greetings(self, *, group: bool) -> list[str]:
        choices = (self.first_mes, *self.alternate_greetings)
        choices = (*self.group_only_greetings, *choices) if group else choices
        return [text for text in choices if text.strip()]

    def export(self) -> dict[str, Any]:
        return {"spec": "chara_card_v3", "spec_version": "3.0", "data": super().export()}
