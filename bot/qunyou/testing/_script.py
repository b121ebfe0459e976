"""What the scripted model is asked, and what a test can have it answer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Asked:
    """One request. `role` is the one that the settings name, such as think or draw."""

    body: Json
    role: str
    key: str
    _chat: Json | None = field(default=None, repr=False)
    """The body in the form of Chat Completions, where it came in another."""

    @property
    def messages(self) -> list[Json]:
        return list((self._chat or self.body)["messages"])

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in (self._chat or self.body).get("tools", ())]

    @property
    def results(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def text(self) -> str:
        """The content of all its messages."""
        contents = (message.get("content") or "" for message in self.messages)
        return "\n".join(item if isinstance(item, str) else dump(item) for item in contents)


@dataclass(frozen=True)
class Said:
    """An answer. Add answers to make one: `say("查一下") + call("search", query="…")`."""

    text: str | None = None
    calls: tuple[tuple[str, Json], ...] = ()
    fields: Json = field(default_factory=dict)

    def __add__(self, other: "Said") -> "Said":
        return Said(self.text or other.text, self.calls + other.calls, self.fields | other.fields)


@dataclass(frozen=True)
class Fault:
    """A response as it is, whatever its faults. With `drip`, blank lines follow for ever."""

    body: Any = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    drip: bool = False


def say(text: str | None, **fields: Any) -> Said:
    """`fields` join the message, such as `reasoning_content`; `finish_reason` joins the choice."""
    return Said(text, fields=fields)


def call(function: str, /, **arguments: Any) -> Said:
    return Said(calls=((function, arguments),))


def fail(status: int = 500, message: str = "scripted failure") -> Fault:
    return Fault({"error": {"message": message}}, status)


def dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
