"""The request that one model wants: what every protocol shares, and what its errors teach."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, TypeVar

from qunyou.config.providers import Model
from qunyou.llm.failures import TryError
from qunyou.llm.messages import (
    GO_ON,
    RECEIVED,
    alternating,
    flattened,
    foreign,
    instructed,
    well_formed,
    without_images,
)
from qunyou.llm.parsing import count, dumps
from qunyou.llm.schemas import Schemas
from qunyou.llm.types import Message, Request
from qunyou.llm.wire import Json, bearer

T = TypeVar("T")
Option = tuple[str, Any]
"""A field that a request can do without, and its value: another value may well be accepted."""
CAPS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
CAP_TOKENS = 1024
SAFE_TOKENS = 4096
"""A cap that every model takes."""
LONG_TOKENS = 16_384
"""The cap for a second try at an answer that was cut off: enough for the longest message."""
CAPPED_ROLES = ("think", "chat", "judge")
MAX_LESSONS = 16
RETEST_SECONDS = 60
NO_TOOLS = (
    r"(?:not support|unsupported|不支持).{0,30}(?:tool|function|工具|函数)"
    r"|\b(?:tools?|function.?call\w*)\W{1,3}(?:\w+ ){0,3}"
    r"(?:not (?:support|enabled|allowed)|unsupported)"
    r"|enable-auto-tool-choice|--jinja|support tool use|(?:unrecognized|unknown).{0,40}\btools\b"
)
STREAM_ONLY = r"only support.{0,10}stream|non-stream|stream.{0,20}must be.{0,10}true|仅支持流式"
NO_IMAGES = r"not a vlm|(?:not support|unsupported).{0,30}(?:image|vision)|variant .image_url"
STALE_THOUGHTS = r"signature. in .thinking|encrypted content .{0,80}verified"
ONCE = {"unsigned"}
"""Adjustments that hold for one request: a clock or a new line has changed a signed prompt."""


class Dialect(ABC):
    """Requests and answers have the form of Chat Completions; a subclass translates them."""

    models_path: ClassVar[str] = "/models"
    gemini = False

    def __init__(self, model: Model, describe_tools: Callable[[str], str]) -> None:
        self.model, self._describe_tools, self._schemas = model, describe_tools, Schemas()
        self.adjustments: set[str] = set()
        """What it needs, such as `stream`."""
        if model.entry.stream:
            self.adjustments.add("stream")
        if model.entry.tool_calls == "text":
            self.adjustments.add("text_tools")
        self._refused: list[Option] = []
        self._suspects: list[Option] = []
        """Left out together after an error that named none. They return one at a time."""
        self._retest = 0.0

    @staticmethod
    def headers(url: str, key: str) -> dict[str, str]:
        return bearer(key)

    @abstractmethod
    def _translate(
        self, request: Request, messages: list[Message], tools: list[Json], options: Json
    ) -> Json:
        """The body, but for the model's name, `stream` and the owner's own fields."""

    @abstractmethod
    def _options(self, sampling: Json, thinking: bool) -> Json:
        """The optional fields. Those that are None are not sent."""

    @abstractmethod
    def _switches(self, request: Request, thinking: bool) -> Sequence[Json]:
        """The fields that switch thinking. Each way is tried when the one before is refused."""

    @abstractmethod
    def completion(self, response: Json) -> Json:
        """The response as a chat completion."""

    @staticmethod
    @abstractmethod
    def joined(events: list[Json]) -> Json | None:
        """The response that a stream adds up to, or None if it broke off."""

    def advice(self, thinking: bool) -> str:
        """What the owner should know of how its tools are called."""
        return ""

    def is_capped(self, request: Request, thinking: bool) -> bool:
        """Without a cap, a model that loops writes on until the deadline, and is paid for it."""
        capped = CAPS & {*request.sampling, *self.model.entry.data}
        return request.role in CAPPED_ROLES and not (thinking or capped)

    async def send(
        self, request: Request, thinking: bool, post: Callable[[Json], Awaitable[T]]
    ) -> tuple[Json, T]:
        """The body that was accepted, and what `post` returned for it. Raises `TryError`."""
        once: set[str] = set()
        guessed: list[Option] = []
        retested = self._due(request, thinking)
        for _ in range(MAX_LESSONS):
            known, left_out = self.adjustments | once, self._suspects + guessed
            wanted, switch = self._wanted(request, thinking)
            options = dict(option for option in wanted if option not in left_out)
            sent = self._body(request, options, known)
            try:
                result = await post(sent)
            except TryError as error:
                lesson, refused = self._learn(error, sent, options, switch)
                if "alternating" in lesson & known:  # Its template has no place for a result.
                    lesson |= {"text_tools"} if "tools" in sent else set()
                if not (lesson or refused) and _is_unexplained(error) and request.prefill:
                    lesson = {"user_last"}
                if lesson - known or refused:
                    once |= lesson & ONCE
                    self.adjustments |= lesson - ONCE
                    self._refused += refused
                elif guessed or not (guessed := _guess(error, options, retested)):
                    raise
                continue
            if guessed:
                (self._refused if guessed == retested else self._suspects).extend(guessed)
                self._retest = time.monotonic() + RETEST_SECONDS
            return sent, result
        raise TryError("服务商一再拒绝请求里的参数", status=400)

    def _due(self, request: Request, thinking: bool) -> list[Option]:
        """The suspect that this request is to try again, if any."""
        if not self._suspects or time.monotonic() < self._retest:
            return []
        due = [each for each in self._wanted(request, thinking)[0] if each in self._suspects][:1]
        if due:
            self._suspects = [each for each in self._suspects if each not in due]
            self._retest = time.monotonic() + RETEST_SECONDS
        return due

    def _wanted(self, request: Request, thinking: bool) -> tuple[list[Option], Json]:
        """The options that are neither refused nor the owner's, and the switch among them."""
        entry, refused = self.model.entry, self._refused
        sampling = {"temperature": entry.temperature, **request.sampling}
        if self.is_capped(request, thinking):
            sampling["max_tokens"] = CAP_TOKENS
        ways = self._switches(request, thinking)
        switch = next((way for way in ways if not any(o in refused for o in way.items())), {})
        return [
            (name, value)
            for name, value in (self._options(sampling, thinking) | switch).items()
            if value is not None and name not in entry.data and (name, value) not in refused
        ], switch

    def _body(self, request: Request, options: Json, adjustments: set[str]) -> Json:
        messages = well_formed(request.messages)
        tools = [self._schemas.portable(tool, self.gemini) for tool in request.tools]
        if "blind" in adjustments and request.role != "image":
            messages = [*map(without_images, messages)]
        if tools and "text_tools" in adjustments:
            listed = "\n".join(dumps(tool["function"]) for tool in tools)
            messages, tools = instructed(messages, self._describe_tools(listed)), []
        if not tools or foreign(request.messages, self.model.name):
            messages = flattened(messages)
        if "unsigned" in adjustments:
            messages = [{k: v for k, v in each.items() if k != RECEIVED} for each in messages]
        if "user_last" in adjustments and messages[-1]["role"] == "assistant":
            messages.append(dict(GO_ON))
        if "alternating" in adjustments:
            messages = alternating(messages)
        body = {"model": self.model.entry.model.strip()}
        body |= self._translate(request, messages, tools, options)
        return body | ({"stream": True} if "stream" in adjustments else {}) | self.model.entry.data

    def _learn(
        self, error: TryError, sent: Json, options: Json, switch: Json
    ) -> tuple[set[str], list[Option]]:
        """The adjustments that would avoid this error, or else the options that it refuses."""
        text = error.detail.lower()
        if error.kind == "overflow" and re.search("max_tokens|in the completion", text):
            return set(), [option for option in options.items() if option[0] in CAPS]
        if error.kind != "unavailable" or error.status == 429:
            return set(), []
        if lesson := self._lesson(text, sent):
            return lesson, []
        optional = [] if error.passing else list(options.items())
        # A Chinese character beside the name must count as a boundary.
        named = [each for each in optional if re.search(rf"(?a)\b{each[0]}\b", text)]
        if named:
            return set(), [each for each in named if each[0] not in switch] or named
        if re.search(NO_IMAGES, text):
            return {"blind"}, []
        if "tools" in sent and re.search(NO_TOOLS, text, re.ASCII):
            return {"text_tools"}, []
        of_thinking = re.search("thinking|reasoning|思考", text)
        return set(), [each for each in optional if of_thinking and each[0] in switch]

    def _lesson(self, text: str, sent: Json) -> set[str]:
        """For an error that is about the request's form, whichever options it mentions."""
        if re.search(STREAM_ONLY, text) and not sent.get("stream"):
            return {"stream"}
        if "must alternate" in text:
            return {"alternating"}
        if re.search(STALE_THOUGHTS, text):
            return {"unsigned"}
        return {"user_last"} if re.search("prefill|final .assistant", text) else set()


def _is_unexplained(error: TryError) -> bool:
    return error.kind == "unavailable" and error.status in (400, 422)


def _guess(error: TryError, options: Json, retested: list[Option]) -> list[Option]:
    """What to leave out after an error that names nothing. A modest cap alone is no suspect."""
    if not _is_unexplained(error):
        return []
    if all(name in CAPS and count(value) <= SAFE_TOKENS for name, value in options.items()):
        return []
    return [each for each in retested if each in options.items()] or list(options.items())


def as_completion(
    received: list[Json], text: str, calls: list[Json], finish: str, usage: Json | None
) -> Json:
    message = {"content": text, "tool_calls": calls, RECEIVED: received}
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def as_call(id_: Any, name: Any, arguments: Any) -> Json:
    return {"id": id_, "function": {"name": name, "arguments": arguments}}
