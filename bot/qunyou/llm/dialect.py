"""The request body that one model wants: what is known of its vendor, and what its errors teach."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from qunyou.config.providers import Model
from qunyou.llm.failures import TryError
from qunyou.llm.parsing import dumps, loads
from qunyou.llm.schemas import Schemas
from qunyou.llm.types import Message, Request
from qunyou.llm.wire import Json

SWITCHES: dict[str, Callable[[bool], Json]] = {
    r"dashscope|siliconflow": lambda on: {"enable_thinking": on},
    r"openrouter": lambda on: {"reasoning": {"enabled": on}},
    r":11434|googleapis": lambda on: {} if on else {"reasoning_effort": "none"},
    r"deepseek|moonshot|kimi|bigmodel|glm|volces|doubao": lambda on: {
        "thinking": {"type": "enabled" if on else "disabled"}
    },
    r"qwen": lambda on: {"chat_template_kwargs": {"enable_thinking": on}},
}
"""How thinking is switched, by the first pattern found in the host and the model's id."""
CAPS = {"max_tokens", "max_completion_tokens"}
CAP_TOKENS = 1024
LONG_TOKENS = 16_384
"""The cap for a second try at an answer that was cut off: enough for the longest message."""
CAPPED_ROLES = ("think", "chat", "judge")
NEEDED = ("model", "messages", "tools", "stream")
NO_TOOLS = (
    r"(?:not support|unsupported|不支持).{0,30}(?:tool|function|工具|函数)"
    r"|(?:tools?|function.?call\w*)\W{1,3}(?:\w+ ){0,3}"
    r"(?:not (?:support|enabled|allowed)|unsupported)"
    r"|enable-auto-tool-choice|--jinja|support tool use|(?:unrecognized|unknown).{0,40}\btools\b"
)
STREAM_ONLY = r"only support.{0,10}stream|non-stream|stream.{0,20}must be.{0,10}true|仅支持流式"
NO_IMAGES = r"not a vlm|(?:not support|unsupported).{0,30}(?:image|vision)|variant .image_url"
AUTHOR = "_author"
"""The key under which a replayed message names the model that wrote it. It is never sent."""
GO_ON = {"role": "user", "content": "（继续）"}
NO_RESULT = "（没有执行）"


class Dialect:
    def __init__(self, model: Model) -> None:
        self.model = model
        sign = f"{urlsplit(model.url).netloc} {model.vendor} {model.entry.model}".lower()
        self._switch = next((s for known, s in SWITCHES.items() if re.search(known, sign)), None)
        self._gemini = "gemini" in sign
        self._schemas = Schemas()
        self.adjustments: set[str] = set()
        """What it needs, such as `stream`; `-name` is a parameter that it refuses."""
        if re.search("kimi|moonshot", sign):
            self.adjustments |= {"-temperature", "-top_p", "reasoned_calls"}
        if "deepseek" in sign:
            self.adjustments.add("reasoned_turns")
        if model.entry.stream:
            self.adjustments.add("stream")
        if model.entry.tool_calls == "text":
            self.adjustments.add("text_tools")

    def body(self, request: Request, thinking: bool, protocol: Callable[[str], str]) -> Json:
        entry, adjustments = self.model.entry, self.adjustments
        body: Json = {"model": entry.model.strip(), "messages": self._messages(request)}
        if tools := [self._schemas.portable(tool, self._gemini) for tool in request.tools]:
            if "text_tools" in adjustments:
                listed = "\n".join(dumps(tool["function"]) for tool in tools)
                body["messages"] = instructed(body["messages"], protocol(listed))
            else:
                body["tools"] = tools
        options = {"temperature": entry.temperature, **request.sampling}
        if self.is_capped(request, thinking):
            options["max_tokens"] = CAP_TOKENS
        if self._switch:
            options |= self._switch(thinking)
        if "max_completion_tokens" in adjustments:
            options["max_completion_tokens"] = options.pop("max_tokens", None)
        if "stream" in adjustments:
            options |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= {k: v for k, v in options.items() if v is not None and f"-{k}" not in adjustments}
        return body | entry.data

    def is_capped(self, request: Request, thinking: bool) -> bool:
        """Without a cap, a model that loops writes on until the deadline, and is paid for it."""
        capped = CAPS & {*request.sampling, *self.model.entry.data}
        return request.role in CAPPED_ROLES and not (thinking or capped)

    def _messages(self, request: Request) -> list[Message]:
        adjustments = self.adjustments
        messages = well_formed(request.messages)
        if "blind" in adjustments and request.role != "image":
            messages = [*map(without_images, messages)]
        native = request.tools and "text_tools" not in adjustments
        if not native or foreign(request.messages, self.model.name):
            messages = flattened(messages)
        for message in messages:
            if message["role"] == "tool" and self._gemini:
                message["content"] = dumps({"result": message["content"]})
            elif message["role"] != "assistant":
                continue
            elif "-reasoning_content" in adjustments:
                message.pop("reasoning_content", None)
            elif "reasoned_calls" in adjustments and message.get("tool_calls"):
                message["reasoning_content"] = message.get("reasoning_content") or " "
            elif "reasoned_turns" in adjustments and native:
                message.setdefault("reasoning_content", "")
        return messages

    def lesson(self, error: TryError, body: Json) -> set[str]:
        """The adjustments that would avoid this error."""
        text = error.detail.lower()
        if error.kind == "overflow" and re.search("max_tokens|in the completion", text):
            return {f"-{name}" for name in CAPS & body.keys()}
        if error.kind != "unavailable" or error.status == 429:
            return set()
        if "reasoning_content" in text:
            wanted = re.search(r"missing|passed back|required|empty", text)
            return {"reasoned_calls", "reasoned_turns"} if wanted else {"-reasoning_content"}
        if "max_completion_tokens" in text and "max_tokens" in body:
            return {"max_completion_tokens"}
        if re.search(STREAM_ONLY, text) and not body.get("stream"):
            return {"stream"}
        if re.search(NO_IMAGES, text):
            return {"blind"}
        if "tools" in body and re.search(NO_TOOLS, text):
            return {"text_tools"}
        optional = [key for key in body if key not in NEEDED and key not in self.model.entry.data]
        if error.passing:
            return set()
        named = {f"-{key}" for key in optional if re.search(rf"\b{re.escape(key)}\b", text)}
        if not named and self._switch and re.search("thinking|reasoning|思考", text):
            return {f"-{key}" for key in self._switch(False) if key in optional}
        return named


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
