"""OneBot v11 messages, as the fake client builds and records them."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Part = str | Json


@dataclass(frozen=True)
class Sent:
    """A message of the bot's. One of `group_id` and `user_id` says where it went."""

    id: int
    group_id: int | None
    user_id: int | None
    segments: list[Json]

    @property
    def text(self) -> str:
        """Its text segments joined, those in a forward's nodes too."""
        nodes = (inner for node in self.data("node") for inner in segments(node["content"]))
        parts = (*self.segments, *nodes)
        return "".join(part["data"]["text"] for part in parts if part["type"] == "text")

    @property
    def images(self) -> list[bytes]:
        """Its pictures. One that was sent as a URL or a path raises `ValueError`."""
        files = [image["file"].removeprefix("base64://") for image in self.data("image")]
        return [base64.b64decode(file, validate=True) for file in files]

    def data(self, kind: str) -> list[Json]:
        """The data of each segment of one type, such as `at`."""
        return [part["data"] for part in self.segments if part["type"] == kind]


def segment(kind: str, /, **data: Any) -> Json:
    return {"type": kind, "data": data}


def segments(message: Part | Iterable[Part]) -> list[Json]:
    parts = [message] if isinstance(message, str | dict) else message
    return [segment("text", text=part) if isinstance(part, str) else part for part in parts]


def cq_string(message: list[Json]) -> str:
    return "".join(map(_cq_code, message))


def _cq_code(part: Json) -> str:
    data = part.get("data") or {}
    if part.get("type") == "text":
        return _escape(data.get("text", ""))
    fields = (f",{key}={_escape(value).replace(',', '&#44;')}" for key, value in data.items())
    return f"[CQ:{part.get('type')}{''.join(fields)}]"


def _escape(value: object) -> str:
    return str(value).replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;")
