"""agent_config.json: the core's settings, and how the features' are joined to them."""

from functools import cache, cached_property
from typing import Any, Self, get_args

from pydantic import Field, create_model, field_validator

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.models import ModelRules, ModelSettings
from qunyou.config.personas import PersonaRules
from qunyou.config.safety import SafetySettings
from qunyou.config.section import Section
from qunyou.config.talk import TalkRules, TalkSettings
from qunyou.config.tools import ToolRules, ToolSettings


class ChatRules(TalkRules, PersonaRules, ToolRules, ModelRules):
    """The settings that one chat may override."""


class Settings(
    TalkSettings,
    ChatRules,
    SafetySettings,
    ModelSettings,
    ToolSettings,
):
    chats: dict[str, ChatRules] = Field(default_factory=dict)

    @field_validator("chats", mode="before")
    @classmethod
    def _chat_keys(cls, chats: Any) -> Any:
        if not isinstance(chats, dict):
            return chats
        try:
            return {Chat.parse(key).key: rules or {} for key, rules in chats.items()}
        except UserError as error:
            raise ValueError(str(error)) from None

    def of(self, chat: Chat) -> Self:
        """These settings with the chat's own laid over them."""
        return self._overlaid.get(chat.key, self) if self.chats else self

    @cached_property
    def _overlaid(self) -> dict[str, Self]:
        return {
            key: self.model_copy(
                update={name: getattr(rules, name) for name in rules.model_fields_set}
            )
            for key, rules in self.chats.items()
        }


@cache
def joined(
    settings: tuple[type[Settings], ...], rules: tuple[type[Section], ...]
) -> type[Settings]:
    """One class with every feature's settings, and with the `rules` that a chat may override."""
    own: Any = create_model("ChatRules", __base__=(ChatRules, *rules))
    chats: Any = (dict[str, own], Field(default_factory=dict))
    return create_model("Settings", __base__=(*settings, Settings), chats=chats)


def rules_of(settings: Settings) -> type[ChatRules]:
    """The class of what one chat may override."""
    rules: type[ChatRules] = get_args(type(settings).model_fields["chats"].annotation)[1]
    return rules


def declaring(model: type[Any]) -> list[type[Any]]:
    """The classes that `model` is made of, in the order they are shown: the core's first."""
    core = [base for base in Settings.__mro__ if issubclass(model, base)]
    return list(dict.fromkeys([*core, *model.__mro__]))
