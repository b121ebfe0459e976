"""Anthropic's Messages."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from qunyou.llm.dialect import LONG_TOKENS, SAFE_TOKENS, Dialect, as_call, as_completion
from qunyou.llm.messages import GO_ON, RECEIVED, parts
from qunyou.llm.parsing import count, loads, mapping, mappings
from qunyou.llm.types import Message, Request
from qunyou.llm.wire import Json, bearer

THINKING: Sequence[Json] = (
    {"thinking": {"type": "adaptive"}},
    {"thinking": {"type": "enabled", "budget_tokens": 4096}},
)
NOT_THINKING: Sequence[Json] = (
    {"thinking": {"type": "disabled"}},
    {"thinking": {"type": "between_tools"}},
    {"output_config": {"effort": "low"}},
)
FINISHES = {"max_tokens": "length", "refusal": "content_filter"}
MARK = {"cache_control": {"type": "ephemeral"}}
LOOK_BACK, HISTORY_MARKS = 20, 3
"""A mark finds an earlier entry only this many blocks back, and a request may have four marks."""


class Translator(Dialect):
    models_path = "/models?limit=1000"

    @staticmethod
    def headers(url: str, key: str) -> dict[str, str]:
        """Some relays read only the other header."""
        relayed = {} if urlsplit(url).hostname == "api.anthropic.com" else bearer(key)
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {}) | relayed

    def advice(self, thinking: bool) -> str:
        renamed = "不接受中文的参数名，工具暂时改用了文字协议。请把插件函数的参数改成英文"
        return renamed if "odd_parameters" in self.adjustments else ""

    def _lesson(self, text: str, sent: Json) -> set[str]:
        if "property keys should match" in text:
            return {"odd_parameters", "text_tools"}
        return super()._lesson(text, sent)

    def _switches(self, request: Request, thinking: bool) -> Sequence[Json]:
        return THINKING if thinking else NOT_THINKING

    def _options(self, sampling: Json, thinking: bool) -> Json:
        """It takes a temperature up to 1 or else `top_p`, and no sampling while it thinks."""
        options = {"max_tokens": sampling.get("max_tokens", LONG_TOKENS)}
        if thinking:
            return options
        options["top_k"] = sampling.get("top_k")
        if sampling["temperature"] is None:
            return options | {"top_p": sampling.get("top_p")}
        return options | {"temperature": min(sampling["temperature"], 1)}

    def _translate(
        self, request: Request, messages: list[Message], tools: list[Json], options: Json
    ) -> Json:
        body: Json = {"max_tokens": SAFE_TOKENS} | options  # A cap is required.
        thinking = mapping((body | self.model.entry.data).get("thinking"))
        if body["max_tokens"] <= (budget := count(thinking.get("budget_tokens"))):
            body["max_tokens"] += budget
        if budget and messages[-1]["role"] == "assistant":
            messages.append(GO_ON)
        declared = [_tool(**tool["function"]) for tool in tools]
        system, turns, stable = _conversation(messages, request.stable or 0)
        if request.stable is not None:
            fixed = stable[:1] if system and stable else declared[-1:]
            for block in [*fixed, *stable[::-LOOK_BACK][:HISTORY_MARKS]]:
                block |= MARK
        named = {"tools": declared, "system": system, "messages": turns}
        return body | {name: value for name, value in named.items() if value}

    def completion(self, response: Json) -> Json:
        if not isinstance(response.get("content"), list):
            return response
        blocks, usage = mappings(response["content"]), mapping(response.get("usage"))
        fresh, read, written = (
            count(usage.get(f"{kind}input_tokens"))
            for kind in ("", "cache_read_", "cache_creation_")
        )
        counts = {
            "prompt_tokens": fresh + read + written,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
            "completion_tokens": usage.get("output_tokens"),
        }
        text = "".join(str(b.get("text") or "") for b in blocks if b.get("type") == "text")
        calls = [
            as_call(block.get("id"), block.get("name"), block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        stop = str(response.get("stop_reason"))
        if stop == "max_tokens" and blocks and blocks[-1].get("type") == "tool_use":
            calls[-1]["function"]["arguments"] = ""  # A cut call comes as a well-formed part of it.
        return as_completion(blocks, text, calls, FINISHES.get(stop, stop), counts)

    @staticmethod
    def joined(events: list[Json]) -> Json | None:
        blocks: dict[int, Json] = {}
        usage: Json = {}
        stop = None
        for event in events:
            delta, place = mapping(event.get("delta")), count(event.get("index"))
            counted = mapping(event.get("usage") or mapping(event.get("message")).get("usage"))
            usage |= {name: amount for name, amount in counted.items() if amount}
            stop = delta.get("stop_reason") or stop
            if event.get("type") == "content_block_start":
                blocks[place] = mapping(event.get("content_block"))
            elif block := blocks.get(place):
                for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[field] = f"{block.get(field) or ''}{delta[field]}"
        for block in blocks.values():
            if written := block.pop("partial_json", ""):
                block["input"] = written
        return (
            {"content": [*blocks.values()], "stop_reason": stop, "usage": usage} if stop else None
        )


def _tool(name: str, parameters: Json, description: str = "", **_: object) -> Json:
    return {"name": name, "description": description, "input_schema": parameters}


def _conversation(
    messages: list[Message], stable_chars: int
) -> tuple[list[Json], list[Json], list[Json]]:
    """The system's blocks, the turns, and those blocks of both that lie in the stable part."""
    first, *rest = messages
    if first["role"] == "system" and 0 < stable_chars < len(text := first["content"]):
        halves = text[:stable_chars], text[stable_chars:]
        messages = [*(first | {"content": half} for half in halves), *rest]
    turns: list[Json] = []
    stable: list[Json] = []
    for message in messages:
        role, blocks = "user" if message["role"] == "tool" else message["role"], _blocks(message)
        stable_chars -= len(message["content"]) or 1
        stable += blocks if stable_chars >= 0 else []
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    system = turns.pop(0)["content"] if turns and turns[0]["role"] == "system" else []
    return system, turns, stable


def _blocks(message: Message) -> list[Json]:
    if message["role"] == "tool":
        result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        return [{"type": "tool_result"} | result]
    made = [
        {"type": "tool_use", "id": call["id"], "name": call["function"]["name"]}
        | {"input": loads(call["function"]["arguments"])}
        for call in message.get("tool_calls", ())
    ]
    blocks = []
    for block in message.get(RECEIVED) or parts(message):
        if block.get("type") == "tool_use":
            blocks += [block | made.pop(0)] if made else []
        elif block.get("type") == "image_url":
            blocks.append({"type": "image", "source": _source(block["image_url"]["url"])})
        elif block.get("type") != "text":
            blocks.append(block)
        elif str(block.get("text") or "").strip():
            # Lines share a turn, and nothing promises a break between its blocks.
            blocks.append(
                block | {"text": block["text"] + "\n"} if message["role"] == "user" else dict(block)
            )
    return blocks + made


def _source(url: str) -> Json:
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    return (
        {"type": "base64", "media_type": kind, "data": data}
        if inline
        else {"type": "url", "url": url}
    )
