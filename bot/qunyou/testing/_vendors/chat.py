"""The server's side of Chat Completions: with no rules, and with those that vendors share."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from qunyou.testing._script import Asked, Fault, Json, dump

Failures = dict[str, tuple[int, Any, str]]
"""The status, code and message of each kind. One for which no source was found is left out."""
Tokens = dict[str, int]


class RefusedError(Exception):
    def __init__(self, message: str, code: Any = None, status: int = 400) -> None:
        super().__init__(message)
        self.message, self.code, self.status = message, code, status


def refuse_if(broken: object, message: str, code: Any = None, status: int = 400) -> None:
    if broken:
        raise RefusedError(message, code, status)


class Lenient:
    """Accepts everything. A character is a token, and a role's last prompt is cached."""

    model = "scripted"
    path = "/chat/completions"
    embedding_paths: tuple[str, ...] = ("/embeddings",)
    failures: ClassVar[Failures] = {}

    def __init__(self) -> None:
        self._prompts: dict[str, str] = {}

    def key(self, headers: Mapping[str, str]) -> str:
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def check(self, body: Json) -> None:
        """Raises `RefusedError`."""

    def error(self, status: int, code: Any, message: str) -> Fault:
        kind = "invalid_request_error" if status < 500 else "server_error"
        error = {"message": message, "type": kind, "param": None, "code": code}
        return Fault({"error": error}, status)

    def as_chat(self, body: Json) -> Json:
        return body

    def count(self, asked: Asked, message: Json) -> Tokens:
        prompt = dump(asked.body.get("tools", [])) + asked.text
        cached = len(os.path.commonprefix([prompt, self._prompts.get(asked.role, "")]))  # noqa: RUF071
        self._prompts[asked.role] = prompt
        return {"input": len(prompt), "cached": cached, "output": len(dump(message))}

    def answer(self, asked: Asked, message: Json, finish: str) -> tuple[Json, Tokens]:
        """`message` and `finish` are in the form of Chat Completions."""
        tokens = self.count(asked, message)
        usage = {
            "prompt_tokens": tokens["input"],
            "completion_tokens": tokens["output"],
            "total_tokens": tokens["input"] + tokens["output"],
            "prompt_tokens_details": {"cached_tokens": tokens["cached"]},
        }
        choice = {"index": 0, "message": message, "finish_reason": finish}
        whole = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": self.model}
        return whole | {"choices": [choice], "usage": usage}, tokens

    def stream(self, whole: Json) -> str:
        """The answer in small pieces."""
        message, finish = (whole["choices"][0][key] for key in ("message", "finish_reason"))
        deltas = [message | {"content": "", "tool_calls": None}]
        deltas += [{"content": piece} for piece in pieces(message.get("content") or "")]
        for index, made in enumerate(message.get("tool_calls", ())):
            function, arguments = made["function"], made["function"]["arguments"]
            first = made | {"index": index, "function": function | {"arguments": arguments[:5]}}
            rest = {"index": index, "function": {"arguments": arguments[5:]}}
            deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
        choices: list[Json] = [{"index": 0, "delta": delta} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        last = whole | {"object": "chat.completion.chunk", "choices": []}
        chunks = [*(last | {"choices": [choice], "usage": None} for choice in choices), last]
        return "".join(f"data: {data}\n\n" for data in [*map(dump, chunks), "[DONE]"])

    def texts(self, path: str, body: Json) -> list[str]:
        """What is to be embedded. Raises `RefusedError`."""
        return list(body["input"])

    def vectors(self, path: str, vectors: list[list[float]]) -> Any:
        return [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]

    def listing(self, names: list[str], query: Mapping[str, str]) -> Json:
        entry = {"object": "model", "created": 0, "owned_by": "system"}
        return {"object": "list", "data": [{"id": name} | entry for name in names]}


class Strict(Lenient):
    def key(self, headers: Mapping[str, str]) -> str:
        if not (key := super().key(headers)) and "auth" in self.failures:
            status, code, message = self.failures["auth"]
            raise RefusedError(message, code, status)
        return key

    def check(self, body: Json) -> None:
        for place, tool in enumerate(body.get("tools", ())):
            refuse_if(
                not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["function"]["name"]),
                f"Invalid 'tools[{place}].function.name': string does not match pattern.",
            )
        waiting: set[str] = set()
        messages: list[Json] = [*body["messages"], {"role": "end"}]
        for message in messages:
            if message["role"] == "tool":
                refuse_if(
                    message["tool_call_id"] not in waiting,
                    "Messages with role 'tool' must be a response to a preceding message with "
                    "'tool_calls'",
                )
                waiting.remove(message["tool_call_id"])
                continue
            refuse_if(
                waiting,
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'.",
            )
            waiting = {made["id"] for made in message.get("tool_calls", ())}
        refuse_if(
            any(not (m.get("content") or m.get("tool_calls")) for m in assistants(body)),
            "Invalid assistant message: content or tool_calls must be set",
        )


def assistants(body: Json) -> list[Json]:
    return [message for message in body["messages"] if message["role"] == "assistant"]


def schemas(body: Json) -> Iterator[Json]:
    """Every node of every tool's schema."""
    functions = (tool["function"] for tool in body.get("tools", ()))
    nodes = [function["parameters"] for function in functions if "parameters" in function]
    for node in nodes:
        nodes += node.get("properties", {}).values()
        nodes += [node["items"]] if "items" in node else []
        yield node


def pieces(text: str) -> list[str]:
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def named_events(events: list[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {dump(event)}\n\n" for event in events)
