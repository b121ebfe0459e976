"""The facts about a chat that decide what is offered in it."""

from dataclasses import dataclass, field

from qunyou.chat.identity import Chat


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
    chat: Chat
    onebot: bool = True
    narrowing: Narrowing = field(default_factory=Narrowing)
