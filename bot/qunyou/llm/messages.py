"""Messages in an order and a form that a strict provider accepts."""

from collections.abc import Sequence
from typing import Any

from qunyou.llm.parsing import dumps, loads
from qunyou.llm.types import Message

AUTHOR = "_author"
"""The key under which a replayed message names the model that wrote it. It is never sent."""
RECEIVED = "_received"
"""The key under which it keeps the blocks or items of another protocol, as they came."""
GO_ON = {"role": "user", "content": "（继续）"}
NO_RESULT = "（没有执行）"


def well_formed(messages: Sequence[Message]) -> list[Message]:
    """One system message, first; a user turn; nothing empty; each call followed by its result."""
    formed: list[Message] = []
    for place, original in enumerate(messages):
        if original["role"] == "user" and (text := original.get("content")) and type(text) is str:
            formed.append(original)
            continue
        message = dict(original, content=_content(original.get("content")))
        message.pop(AUTHOR, None)
        role, calls = message["role"], message.get("tool_calls")
        if role == "tool" or not (message["content"] or calls):
            continue
        last = formed[-1]["role"] if formed else None
        if role == "system" and last == "system":
            formed[0]["content"] += f"\n\n{message['content']}"
        elif role == "system" and last:
            formed.append({"role": "user", "content": f"<system>{message['content']}</system>"})
        elif calls:
            formed += [message] if last in ("user", "tool") else [dict(GO_ON), message]
            formed += _results(calls, messages[place + 1 :])
        else:
            formed.append(message)
    if not any(message["role"] == "user" for message in formed):
        formed.append(dict(GO_ON))
    return formed


def _content(content: Any) -> Any:
    if isinstance(content, list) and all(part.get("type") == "text" for part in content):
        return "\n".join(part["text"] for part in content)
    return content or ""


def _results(calls: Sequence[Message], following: Sequence[Message]) -> list[Message]:
    """Ids repeat across steps, so only the results before the next assistant message count."""
    found = {}
    for message in following:
        if message["role"] == "assistant":
            break
        if message["role"] == "tool":
            found[message.get("tool_call_id")] = _content(message.get("content")) or "（空）"
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": found.get(call["id"], NO_RESULT)}
        for call in calls
    ]


def foreign(messages: Sequence[Message], model: str) -> bool:
    """Whether a call was written by another model or as text, and so lacks its signature."""
    return any(m.get("tool_calls") and m[AUTHOR] != model for m in messages if AUTHOR in m)


def flattened(messages: Sequence[Message]) -> list[Message]:
    """Calls and their results as plain text, which any model can read."""
    flat: list[Message] = []
    last = ""
    for message in messages:
        role, content = message["role"], message["content"]
        if role == "tool":
            escaped = str(content).replace("<tool_", "＜tool_").replace("</tool_", "＜/tool_")
            content = f"<tool_result>{escaped}</tool_result>"
            if last == "tool":
                content = f"{flat.pop()['content']}\n{content}"
        for call in message.get("tool_calls", ()):
            function = call["function"]
            written = dumps({"name": function["name"], "arguments": loads(function["arguments"])})
            content = f"{content}\n<tool_call>{written}</tool_call>".strip()
        flat.append({"role": "user" if role == "tool" else role, "content": content})
        last = role
    return flat


def instructed(messages: list[Message], text: str) -> list[Message]:
    """The messages, with `text` at the end of the system message."""
    first, *rest = messages
    if first["role"] != "system":
        return [{"role": "system", "content": text}, *messages]
    return [{"role": "system", "content": f"{first['content']}\n\n{text}"}, *rest]


def without_images(message: Message) -> Message:
    if isinstance(parts := message["content"], list):
        return message | {"content": "\n".join(part.get("text", "[图片]") for part in parts)}
    return message


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Neighbours of one role become one message, so a longer history only adds to its end."""
    merged: list[Message] = []
    for message in messages:
        last = merged[-1] if merged else {}
        if message["role"] != last.get("role") or message["role"] == "tool":
            merged.append(message)
        else:
            merged[-1] = message | {"content": _content([*parts(last), *parts(message)])}
    return merged


def parts(message: Message) -> list[Message]:
    content = message["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}]
