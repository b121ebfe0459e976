"""OpenAI's Responses, with reasoning that must come back as it went out."""

import re

from qunyou.testing._script import Asked, Json
from qunyou.testing._vendors.chat import Tokens, named_events, pieces, refuse_if
from qunyou.testing._vendors.compatible import OpenAi

CUT = {"length": "max_output_tokens", "content_filter": "content_filter"}
SEALED = "gAAAAA"


class Responses(OpenAi):
    path = "/responses"
    fields = (
        "model input instructions tools tool_choice stream store include reasoning "
        "max_output_tokens temperature top_p prompt_cache_key text"
    )

    def check(self, body: Json) -> None:
        self.check_options(body, "reasoning.effort", body.get("reasoning", {}).get("effort"))
        refuse_if(body.get("max_output_tokens", 16) < 16, "Invalid 'max_output_tokens': below 16.")
        for place, tool in enumerate(body.get("tools", ())):
            named = re.fullmatch(r"[a-zA-Z0-9_-]+", tool.get("name", ""))
            refuse_if(not named, f"Missing required parameter: 'tools[{place}].name'.")
        items = body["input"]
        for place, item in enumerate(items):
            _check_item(item, f"input[{place}]")
            reasoned = any(earlier.get("type") == "reasoning" for earlier in items[:place])
            refuse_if(
                item.get("id", "").endswith("_reasoned") and not reasoned,
                f"Item '{item.get('id')}' was provided without its required 'reasoning' item.",
            )
        calls, results = (
            {item["call_id"] for item in items if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        )
        refuse_if(calls - results, "No tool output found for function call.")
        refuse_if(results - calls, "No tool call found for function call output.")

    def as_chat(self, body: Json) -> Json:
        messages = [{"role": "system", "content": body[k]} for k in body.keys() & {"instructions"}]
        for item in body["input"]:
            if "role" in item:
                messages.append({"role": item["role"], "content": item["content"]})
            elif "output" in item:
                messages.append({"role": "tool", "content": item["output"]})
        return {"messages": messages, "tools": [{"function": t} for t in body.get("tools", ())]}

    def answer(self, asked: Asked, message: Json, finish: str) -> tuple[Json, Tokens]:
        items: list[Json] = []
        if asked.body.get("reasoning", {}).get("effort") != "none":
            items.append(
                {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": SEALED}
            )
        suffix, calls = "_reasoned" if items else "", message.get("tool_calls", ())
        if text := message["content"]:
            said = {"type": "message", "id": f"msg{suffix}", "role": "assistant"}
            content = [{"type": "output_text", "text": text, "annotations": []}]
            phase = "commentary" if calls else "final_answer"
            items.append(said | {"status": "completed", "phase": phase, "content": content})
        for made in calls:
            ids = {"id": f"fc_{made['id']}{suffix}", "call_id": made["id"]}
            items.append({"type": "function_call", "status": "completed"} | ids | made["function"])
        tokens = self.count(asked, message)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": self.model,
            "status": "incomplete" if finish in CUT else "completed",
            "incomplete_details": {"reason": CUT[finish]} if finish in CUT else None,
            "error": None,
            "output": items,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": tokens["input"],
                "input_tokens_details": {
                    "cached_tokens": tokens["cached"],
                    "cache_write_tokens": 0,
                },
                "output_tokens": tokens["output"],
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": tokens["input"] + tokens["output"],
            },
        }, tokens

    def stream(self, whole: Json) -> str:
        opening: Json = whole | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": "response.created", "response": opening}]
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index}
            empty = item | {"arguments": ""} if "arguments" in item else item
            events.append({"type": "response.output_item.added", "item": empty} | at)
            delta = {"type": "response.function_call_arguments.delta", "item_id": item["id"]} | at
            events += [delta | {"delta": piece} for piece in pieces(item.get("arguments", ""))]
            events.append({"type": "response.output_item.done", "item": item} | at)
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return named_events([event | {"sequence_number": n} for n, event in enumerate(events)])


def _check_item(item: Json, at: str) -> None:
    for field in item.keys() & {"tool_calls", "tool_call_id", "reasoning_content"}:
        refuse_if(True, f"Unknown parameter: '{at}.{field}'.", "unknown_parameter")
    refuse_if(item.get("role") == "tool", f"Invalid value: 'tool' in '{at}'.", "invalid_value")
    refuse_if(not isinstance(item.get("arguments", ""), str), f"Invalid type for '{at}.arguments'.")
    kinds = ("output_text",) if item.get("role") == "assistant" else ("input_text", "input_image")
    for part in item["content"] if isinstance(item.get("content"), list) else ():
        refuse_if(part["type"] not in kinds, f"Invalid value: '{part['type']}'.", "invalid_value")
        refuse_if(not isinstance(part.get("image_url", ""), str), f"Invalid type in '{at}'.")
    if item.get("type") == "reasoning":
        lost = f"Item with id '{item['id']}' not found. Items are not persisted."
        refuse_if(not item.get("encrypted_content"), lost, status=404)
        unverified = f"The encrypted content for item {item['id']} could not be verified."
        refuse_if(item["encrypted_content"] != SEALED, unverified, "invalid_encrypted_content")
