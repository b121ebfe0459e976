"""OpenAI's Responses. Nothing is stored there: each request carries the whole history."""

from collections.abc import Sequence

from qunyou.llm.dialect import Dialect, as_call, as_completion
from qunyou.llm.messages import RECEIVED
from qunyou.llm.parsing import mapping, mappings
from qunyou.llm.types import Message, Request
from qunyou.llm.wire import Json

LEAST_TOKENS = 16
ENDS = ("response.completed", "response.incomplete", "response.failed")


class Translator(Dialect):
    def _switches(self, request: Request, thinking: bool) -> Sequence[Json]:
        efforts = ("medium",) if thinking else ("none", "low")
        return [{"reasoning": {"effort": effort}} for effort in efforts]

    def _options(self, sampling: Json, thinking: bool) -> Json:
        cap = sampling.get("max_tokens")
        return {
            "temperature": sampling["temperature"],
            "top_p": sampling.get("top_p"),
            "max_output_tokens": cap and max(cap, LEAST_TOKENS),
            "include": ["reasoning.encrypted_content"],
        }

    def _translate(
        self, request: Request, messages: list[Message], tools: list[Json], options: Json
    ) -> Json:
        body: Json = {"store": False}
        if messages[0]["role"] == "system":
            body["instructions"] = messages.pop(0)["content"]
        if tools:
            body["tools"] = [{"type": "function", **t["function"], "strict": False} for t in tools]
        return body | {"input": [item for each in messages for item in _items(each)]} | options

    def completion(self, response: Json) -> Json:
        if not isinstance(response.get("output"), list):
            return response
        items, usage = mappings(response["output"]), mapping(response.get("usage"))
        said = [item for item in items if item.get("type") == "message"]
        final = [item for item in said if item.get("phase") != "commentary"] or said
        parts = [part for item in final for part in mappings(item.get("content"))]
        text = "".join(str(part.get("text") or "") for part in parts)
        calls = [
            as_call(item.get("call_id"), item.get("name"), item.get("arguments"))
            for item in items
            if item.get("type") == "function_call"
        ]
        finish = "error" if response.get("status") == "failed" else "stop"
        if response.get("status") == "incomplete":
            reason = mapping(response.get("incomplete_details")).get("reason")
            finish = reason if reason == "content_filter" else "length"
        if not text and any(part.get("refusal") for part in parts):
            finish = "content_filter"
        counts = {
            "prompt_tokens": usage.get("input_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
            "completion_tokens": usage.get("output_tokens"),
        }
        return as_completion(items, text, calls, finish, counts)

    @staticmethod
    def joined(events: list[Json]) -> Json | None:
        """Some relays leave the items out of the last event."""
        if not (last := next((event for event in events if event.get("type") in ENDS), None)):
            return None
        items = [e.get("item") for e in events if e.get("type") == "response.output_item.done"]
        response = mapping(last.get("response"))
        return response | {"output": response.get("output") or items}


def _items(message: Message) -> list[Json]:
    role, content = message["role"], message["content"]
    if role == "tool":
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
        ]
    if isinstance(content, list):
        content = [*map(_part, content)]
    made = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    received = message.get(RECEIVED, ())
    if not received or not all(map(_stands_alone, received)):
        return [{"role": role, "content": content}, *made] if content else made
    items = []
    for item in received:
        if item.get("type") != "function_call":
            items.append(item)
        elif made:
            items.append(item | made.pop(0))
    return items


def _stands_alone(item: Json) -> bool:
    """Reasoning that came as a bare id would be looked for in the store."""
    return item.get("type") != "reasoning" or bool(
        item.get("encrypted_content") or item.get("content")
    )


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return {"type": "input_text", "text": part["text"]}
