"""Anthropic's Messages: its rules by model, signed thinking, and a cache that needs marks."""

import hashlib
import json
import re
import time
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

from qunyou.testing._script import Asked, Fault, Json, dump
from qunyou.testing._vendors.chat import Failures, Lenient, Tokens, named_events, pieces, refuse_if

FIELDS = (
    "model max_tokens messages system tools tool_choice thinking output_config stream metadata "
    "stop_sequences temperature top_p top_k"
)
BLOCKS = {
    "text": {"text"},
    "image": {"source"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
STOPS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
MAX_MARKS, LOOK_BACK, CACHE_SECONDS, IMAGE_TOKENS = 4, 20, 300, 1000


class Rules(NamedTuple):
    thinking: tuple[str, ...]
    """The types that it takes, its default first."""
    least_cached: int
    samples: bool = False
    prefills: bool = False
    binds: bool = False
    """A thinking block is valid only after the very prompt that it answered."""


MODELS = {
    "claude-haiku-4-5": Rules(("disabled", "enabled"), 4096, samples=True, prefills=True),
    "claude-sonnet-4-6": Rules(("disabled", "adaptive", "enabled"), 1024, samples=True),
    # The least cached length of these two is not documented; it is their predecessors'.
    "claude-sonnet-5-5": Rules(("adaptive", "between_tools"), 1024, binds=True),
    "claude-opus-5-5": Rules(("adaptive",), 512, binds=True),
}


class Anthropic(Lenient):
    """A token is a Chinese character, or three of ASCII."""

    model = "claude-sonnet-5-5"
    path = "/messages"
    embedding_paths = ()
    failures: ClassVar[Failures] = {
        "auth": (401, "authentication_error", "invalid x-api-key"),
        "balance": (400, None, "Your credit balance is too low to access the Anthropic API."),
        "limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "refused": (200, "refusal", ""),
        "overflow": (400, None, "prompt is too long: 210000 tokens > 200000 maximum"),
        "outage": (529, "overloaded_error", "Overloaded"),
    }

    def __init__(self) -> None:
        self._cache: dict[str, float] = {}
        """When each prefix expires."""

    def key(self, headers: Mapping[str, str]) -> str:
        key = headers.get("x-api-key") or super().key(headers)  # Its SDK sends the second.
        refuse_if(not key, "x-api-key header is required", "authentication_error", 401)
        refuse_if("anthropic-version" not in headers, "anthropic-version: header is required")
        return key

    def error(self, status: int, code: Any, message: str) -> Fault:
        if status == 200:
            return Fault(self._message([], code, {"input_tokens": 1, "output_tokens": 0}))
        error = {"type": code or "invalid_request_error", "message": message}
        return Fault({"type": "error", "error": error, "request_id": "req_1"}, status)

    def check(self, body: Json) -> None:
        refuse_if(body["model"] not in MODELS, f"model: {body['model']}", "not_found_error", 404)
        refuse_if("max_tokens" not in body, "max_tokens: Field required")
        for field in body.keys() - FIELDS.split():
            refuse_if(True, f"{field}: Extra inputs are not permitted")
        for place, tool in enumerate(body.get("tools", ())):
            named = re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool.get("name", ""))
            refuse_if(not named, f"tools.{place}.custom.name: String should match pattern")
            typed = tool.get("input_schema", {}).get("type") == "object"
            refuse_if(not typed, f"tools.{place}.custom.input_schema.type: Field required")
            refuse_if(
                not "".join(tool["input_schema"].get("properties", ())).isascii(),
                f"tools.{place}.custom.input_schema.properties: Property keys should match "
                "pattern '^[a-zA-Z0-9_.-]{1,64}$'",
            )
        _check_options(body, MODELS[body["model"]])
        _check_messages(body, MODELS[body["model"]])
        marks = sum("cache_control" in block for _, block in _prompt(body))
        refuse_if(marks > MAX_MARKS, "A maximum of 4 blocks with cache_control may be provided.")

    def as_chat(self, body: Json) -> Json:
        messages: list[Json] = []
        for role, block in _prompt(body):
            if block.get("type") == "tool_result":
                messages.append({"role": "tool", "content": block["content"]})
            elif block.get("type") in ("text", "image"):
                messages.append({"role": role, "content": block.get("text", [block])})
        return {"messages": messages, "tools": [{"function": t} for t in body.get("tools", ())]}

    def answer(self, asked: Asked, message: Json, finish: str) -> tuple[Json, Tokens]:
        body, blocks = asked.body, []
        if _thinking(body) in ("adaptive", "enabled"):
            signature = _signature(body, len(body["messages"]))
            blocks.append({"type": "thinking", "thinking": "想一想", "signature": signature})
        if message["content"]:
            blocks.append({"type": "text", "text": message["content"]})
        for made in message.get("tool_calls", ()):
            name, given = made["function"]["name"], json.loads(made["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": made["id"], "name": name, "input": given})
        total, read, written = self._use_cache(body)
        usage = {
            "input_tokens": total - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": (output := sum(map(_tokens, blocks))),
        }
        tokens = {"input": total, "cached": read, "written": written, "output": output}
        return self._message(blocks, STOPS.get(finish, finish), usage), tokens

    def _message(self, blocks: list[Json], stop: str, usage: Json) -> Json:
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model}
        return message | {"content": blocks, "stop_reason": stop, "usage": usage}

    def _use_cache(self, body: Json) -> tuple[int, int, int]:
        """All tokens, those read and those written. Entries are made only at marks."""
        prompt, now = _prompt(body), time.monotonic()
        prefixes = _prefixes(prompt, dump([body["model"], body.get("thinking")]))
        lengths = [*accumulate(_tokens(block) for _, block in prompt)]
        least = MODELS[body["model"]].least_cached
        marks = [at for at, (_, block) in enumerate(prompt) if "cache_control" in block]
        marks = [at for at in marks if lengths[at] >= least]
        seen = (at for mark in marks for at in range(max(0, mark - LOOK_BACK + 1), mark + 1))
        hits = sorted(at for at in seen if self._cache.get(prefixes[at], 0) > now)[-1:]
        for at in hits + marks:
            self._cache[prefixes[at]] = now + CACHE_SECONDS
        read = lengths[hits[0]] if hits else 0
        return lengths[-1], read, lengths[marks[-1]] - read if marks else 0

    def stream(self, whole: Json) -> str:
        usage = whole["usage"] | {"output_tokens": 1}
        opening: Json = whole | {"content": [], "stop_reason": None, "usage": usage}
        events: list[Json] = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        for index, block in enumerate(whole["content"]):
            growing = block.keys() & {"text", "thinking", "signature"}
            deltas = [
                {"type": f"{field}_delta", field: piece}
                for field in growing
                for piece in ([block[field]] if field == "signature" else pieces(block[field]))
            ]
            empty = block | dict.fromkeys(growing, "")
            if "input" in block:
                empty["input"], parts = {}, pieces(dump(block["input"]) if block["input"] else "")
                deltas += [{"type": "input_json_delta", "partial_json": p} for p in ["", *parts]]
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        usage = {"input_tokens": None, "output_tokens": whole["usage"]["output_tokens"]}
        stop = {"stop_reason": whole["stop_reason"]}
        events += [{"type": "message_delta", "delta": stop, "usage": usage}]
        return named_events([*events, {"type": "message_stop"}])

    def listing(self, names: list[str], query: Mapping[str, str]) -> Json:
        entry = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
        shown = names[: int(query.get("limit", 20))]
        data = [{"id": name, "display_name": name} | entry for name in shown]
        data.append(data[0] | {"id": "claude-2.1", "lifecycle": "retired"})
        return {"data": data, "has_more": shown != names, "last_id": shown[-1]}


def _thinking(body: Json) -> str:
    return str(body.get("thinking", {}).get("type", MODELS[body["model"]].thinking[0]))


def _check_options(body: Json, rules: Rules) -> None:
    kind = _thinking(body)
    refuse_if(
        kind not in rules.thinking, f'"thinking.type.{kind}" is not supported for this model.'
    )
    refuse_if(
        kind == "enabled" and not 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"],
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
    )
    for field in body.keys() & {"temperature", "top_p", "top_k"}:
        refuse_if(not rules.samples, f"`{field}` is deprecated for this model.")
        refuse_if(kind != "disabled", f"`{field}` must be unset when thinking is enabled.")
    refuse_if(body.get("temperature", 1) > 1, "temperature: range: 0..1")
    refuse_if(
        body.keys() >= {"temperature", "top_p"},
        "`temperature` and `top_p` cannot both be specified for this model.",
    )


def _check_messages(body: Json, rules: Rules) -> None:
    messages = body["messages"]
    refuse_if(not messages, "messages: at least one message is required")
    refuse_if(
        messages[-1]["role"] == "assistant" and not rules.prefills,
        "This model does not support assistant message prefill. "
        "The conversation must end with a user message.",
    )
    for _, block in _prompt(body):
        blank = not block.get("text", ".").strip()
        refuse_if(blank, "text content blocks must contain non-whitespace text")
    waiting: set[str] = set()
    for place, message in enumerate(messages):
        at, blocks = f"messages.{place}", _blocks(message["content"])
        refuse_if(message["role"] not in ("user", "assistant"), f"{at}: Unexpected role")
        refuse_if(not blocks, f"{at}: all messages must have non-empty content")
        for field in message.keys() - {"role", "content"}:
            refuse_if(True, f"{at}.{field}: Extra inputs are not permitted")
        for block in blocks:
            fields = block.keys() - {"type", "cache_control", "is_error"}
            refuse_if(fields != BLOCKS.get(block["type"]), f"{at}.content: Input is not valid")
            refuse_if(not isinstance(block.get("input", {}), dict), f"{at}: not a dictionary")
            if block["type"] == "thinking":
                invalid = f"{at}.content.0: Invalid `signature` in `thinking` block."
                refuse_if(not block["signature"].startswith("signed"), invalid)
                refuse_if(
                    rules.binds and block["signature"] != _signature(body, place),
                    f"{invalid} The block is bound to a different conversation.",
                )
        results = [block.get("tool_use_id") for block in blocks]
        refuse_if(
            set(results[: len(waiting)]) != waiting or any(results[len(waiting) :]),
            f"{at}: `tool_use` ids were found without `tool_result` blocks immediately after",
        )
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
        refuse_if(
            waiting and _thinking(body) == "enabled" and "thinking" not in blocks[0]["type"],
            f"{at}.content.0.type: Expected `thinking` or `redacted_thinking`",
        )


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _prompt(body: Json) -> list[tuple[str, Json]]:
    """Every block with its role, in the order in which the cache sees them."""
    parts = [("tools", body.get("tools", ())), ("system", body.get("system", ()))]
    parts += [(message["role"], message["content"]) for message in body["messages"]]
    return [(role, block) for role, content in parts for block in _blocks(content)]


def _prefixes(prompt: list[tuple[str, Json]], seed: str = "") -> list[str]:
    digest, found = hashlib.sha256(seed.encode()), []
    for role, block in prompt:
        digest.update(dump([role, block | {"cache_control": None}]).encode())
        found.append(digest.hexdigest())
    return found


def _signature(body: Json, place: int) -> str:
    return "signed" + _prefixes(_prompt(body | {"messages": body["messages"][:place]}))[-1]


def _tokens(block: Json) -> int:
    if block.get("type") == "image":
        return IMAGE_TOKENS
    text = block.get("text") or dump({k: v for k, v in block.items() if k != "cache_control"})
    return (len(text.encode()) + 2) // 3
