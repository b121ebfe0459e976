"""OpenAI's Chat Completions, and what is known of each vendor that copies it."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from qunyou.config.providers import Model
from qunyou.llm.dialect import Dialect
from qunyou.llm.messages import RECEIVED
from qunyou.llm.parsing import dumps, loads
from qunyou.llm.types import Message, Request
from qunyou.llm.wire import DONE, Json, first_choice

NO_EFFORT = {"reasoning_effort": "none"}
SWITCHES: dict[str, Callable[[bool], Json]] = {
    r"dashscope|maas\.aliyuncs|siliconflow": lambda on: {"enable_thinking": on},
    r"openrouter": lambda on: {"reasoning": {"enabled": on}},
    r":11434|googleapis.*2\.5-flash": lambda on: {} if on else NO_EFFORT,
    r"googleapis": lambda on: {} if on else {"reasoning_effort": "low"},
    r"deepseek|moonshot|kimi|bigmodel|glm|volces|doubao": lambda on: {
        "thinking": {"type": "enabled" if on else "disabled"}
    },
    r"qwen": lambda on: {"chat_template_kwargs": {"enable_thinking": on}},
}
"""How thinking is switched, by the first pattern found in the host and the model's id."""
PREFILL_MARKS = {r"moonshot|kimi|dashscope": "partial", r"mistral\.ai|deepseek.*/beta": "prefix"}
"""The flag without which a last assistant message is not continued, by the address."""
WHOLE = ("role", "id", "type", "name", "format")
"""Fields that streams repeat instead of continuing."""


class Translator(Dialect):
    def __init__(self, model: Model, describe_tools: Callable[[str], str]) -> None:
        super().__init__(model, describe_tools)
        sign = f"{urlsplit(model.url).netloc} {model.vendor} {model.entry.model}".lower()
        self._switch = next((s for known, s in SWITCHES.items() if re.search(known, sign)), None)
        self.gemini = "gemini" in sign
        address = f"{model.vendor} {model.url}".lower()
        self._marks = {mark: True for at, mark in PREFILL_MARKS.items() if re.search(at, address)}
        if re.search("kimi|moonshot", sign):
            self.adjustments |= {"fixed_sampling", "reasoned_calls"}
        if "deepseek" in sign:
            self.adjustments.add("reasoned_turns")

    def advice(self, thinking: bool) -> str:
        written = "text_tools" in self.adjustments
        if "effortless_tools" not in self.adjustments or not (written or thinking):
            return ""
        meanwhile = "工具暂时改用了文字协议" if written else "调用工具时没有深度思考"
        return f"在现在的接口上不能边思考边调用工具，{meanwhile}。请把接口类型改成 OpenAI Responses"

    def _switches(self, request: Request, thinking: bool) -> Sequence[Json]:
        native = request.tools and "text_tools" not in self.adjustments
        if native and "effortless_tools" in self.adjustments:
            return [NO_EFFORT]
        return [self._switch(thinking)] if self._switch else []

    def _options(self, sampling: Json, thinking: bool) -> Json:
        if "fixed_sampling" in self.adjustments:
            sampling |= {"temperature": None, "top_p": None}
        if "max_completion_tokens" in self.adjustments:
            sampling["max_completion_tokens"] = sampling.pop("max_tokens", None)
        if "stream" in self.adjustments:
            sampling["stream_options"] = {"include_usage": True}
        return sampling

    def _translate(
        self, request: Request, messages: list[Message], tools: list[Json], options: Json
    ) -> Json:
        for message in messages:
            if message["role"] == "tool" and self.gemini:
                message["content"] = dumps({"result": message["content"]})
            elif message["role"] == "assistant":
                self._reason(message, bool(tools))
        if messages[-1]["role"] == "assistant" and not tools:
            messages[-1] |= self._marks
        return {"messages": messages} | ({"tools": tools} if tools else {}) | options

    def _reason(self, message: Message, with_tools: bool) -> None:
        message.pop(RECEIVED, None)
        if "unreasoned" in self.adjustments:
            message.pop("reasoning_content", None)
        elif "reasoned_calls" in self.adjustments and message.get("tool_calls"):
            message["reasoning_content"] = message.get("reasoning_content") or " "
        elif "reasoned_turns" in self.adjustments and with_tools:
            message.setdefault("reasoning_content", "")

    def _lesson(self, text: str, sent: Json) -> set[str]:
        if "reasoning_content" in text:
            wanted = re.search(r"missing|passed back|required|empty", text)
            return {"reasoned_calls", "reasoned_turns"} if wanted else {"unreasoned"}
        if "max_completion_tokens" in text and "max_tokens" in sent:
            return {"max_completion_tokens"}
        if "tools with reasoning_effort" in text:
            tried = "reasoning_effort" in sent or ("reasoning_effort", "none") in self._refused
            return {"effortless_tools", "text_tools"} if tried else {"effortless_tools"}
        return super()._lesson(text, sent)

    def completion(self, response: Json) -> Json:
        return response

    @staticmethod
    def joined(events: list[Json]) -> Json | None:
        message: Json = {}
        calls: list[Json] = []
        finish, usage = None, None
        for chunk in events:
            choice = first_choice(chunk)
            if choice.get("error") or choice.get("message"):
                return chunk
            usage = chunk.get("usage") or choice.get("usage") or usage
            finish = choice.get("finish_reason") or finish
            if isinstance(delta := choice.get("delta"), dict):
                pieces = delta.pop("tool_calls", None)
                for piece in pieces if isinstance(pieces, list) else ():
                    _extend_calls(calls, piece)
                _extend(message, delta)
        if not (finish or DONE in events):
            return None
        for call in calls:
            call.pop("index", None)
        choices = [{"message": message | {"tool_calls": calls}, "finish_reason": finish}]
        return {"choices": choices if message or calls else [], "usage": usage}


def _extend_calls(calls: list[Json], piece: Any) -> None:
    """Gemini numbers every call 0, or not at all, so a name may begin a new call too."""
    if not isinstance(piece, dict):
        return
    index = piece.get("index")
    known = next((call for call in reversed(calls) if index in (None, call.get("index"))), None)
    function = piece.get("function")
    if known and isinstance(function, dict) and function.get("name"):
        so_far = known.get("function")
        whole = isinstance(so_far, dict) and loads(str(so_far.get("arguments"))) is not None
        renamed = piece.get("id") and piece["id"] != known.get("id")
        if renamed or (whole and function.get("arguments")):
            known = None
    if known is None:
        calls.append(piece)
    else:
        _extend(known, piece)


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        old = whole.get(key)
        if not old:
            whole[key] = old if value is None else value
        elif isinstance(old, dict) and isinstance(value, dict):
            _extend(old, value)
        elif key not in WHOLE and isinstance(old, str | list) and type(value) is type(old):
            whole[key] += value
