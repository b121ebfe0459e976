"""A provider's completion, made safe to act on and to replay."""

import base64
import math
import re
import secrets
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from qunyou.config.providers import Model
from qunyou.llm.decoding import MAX_CALLS, calls_of, decode, functions_of, said_by, text_of, words
from qunyou.llm.failures import TryError, failure, scrub
from qunyou.llm.ledger import estimate_tokens
from qunyou.llm.messages import AUTHOR
from qunyou.llm.meter import estimate, priced
from qunyou.llm.parsing import count, dumps, json_object, loads, mapping
from qunyou.llm.schemas import wire_name
from qunyou.llm.types import Answer, Call, Request, Usage
from qunyou.llm.wire import Json, first_choice

FAILED = ("error", "network_error", "insufficient_system_resource")
STOPPED = ("sensitive", "content_filter", "model_context_window_exceeded")
FILLER = re.compile(r"[*(（\[]*\s*(?:no response|no content|empty|none|null)\s*[*)）\]]*", re.I)
MAX_ANSWER_CHARS = 200_000


def read_answer(body: Json, request: Request, model: Model, usage: Usage) -> Answer:
    choice = first_choice(body)
    finish, received = str(choice.get("finish_reason")).lower(), choice.get("message")
    if finish in FAILED or finish.startswith(STOPPED) or choice.get("error"):
        raise failure(200, {"error": choice.get("error"), "code": finish})
    if not isinstance(received, dict):
        raise failure(200, body) if body.keys() & {"message", "msg"} else TryError("回答里没有内容")
    if received.get("refusal") and not received.get("content"):
        raise failure(200, {"message": received["refusal"], "code": "content_filter"})
    content = text_of(received.get("content")).removeprefix(request.prefill)  # Some repeat it.
    if len(content) > MAX_ANSWER_CHARS:
        raise TryError(f"回答超过了 {MAX_ANSWER_CHARS} 个字符")
    content, native = _tidy(content, model.keys), received.get("tool_calls") or []
    native = native if isinstance(native, list) else [native]
    cut, for_chat = finish == "length", request.role in ("think", "chat")
    if request.tools:
        text, written = decode(content, functions_of(request.tools))
        pairs = list(_calls((native or written)[:MAX_CALLS], request, model, cut))
    else:
        said = _tidy(said_by(calls_of(native, {})), model.keys)
        text, pairs = words(said or content, asides=not for_chat), []
    if cut and for_chat and not pairs:
        text = _whole_sentences(text)
    if pairs and FILLER.fullmatch(text):
        text = ""
    message = {key: value for key, value in received.items() if value is not None}
    message.pop("tool_calls", None)
    message |= {"role": "assistant", "content": text, AUTHOR: model.name if native else ""}
    if pairs:
        message["tool_calls"] = [replay for _, replay in pairs]
    calls = tuple(call for call, _ in pairs)
    replayed = message if text or calls else None
    return Answer(text, calls, replayed, usage, model.name, truncated=cut)


def _whole_sentences(text: str) -> str:
    """Up to the last sentence's end, unless that would lose half."""
    end = max((found.end() for found in re.finditer(r"[。！？!?\n][”」）)]*|\. ", text)), default=0)
    return text[:end].strip() if end > len(text) / 2 else text


def _tidy(text: str, keys: Iterable[str]) -> str:
    """Join the halves of an emoji that a stream split, and replace a lone half."""
    return scrub(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), keys)


def _calls(
    made: Sequence[Any], request: Request, model: Model, cut: bool
) -> Iterable[tuple[Call, Json]]:
    """Each call, and its form for replay: unknown fields kept, arguments always valid JSON."""
    names = [tool["function"]["name"] for tool in request.tools]
    ids: set[str] = set()
    for item in made:
        item = json_object(item) if isinstance(item, str) else item
        if not isinstance(item, dict):
            continue
        function = item.get("function")
        if not isinstance(function, dict):
            function, item = item, {"id": item.get("id")}
        if not (name := function.get("name")) or not isinstance(name, str):
            continue
        name = _tidy(name.removeprefix("functions.").partition("<|")[0].strip(), model.keys)[:100]
        given = function.get("arguments", function.get("parameters"))
        arguments = _arguments(given, model.keys, cut)
        id_ = item.get("id")
        if not id_ or not isinstance(id_, str) or id_ in ids:
            id_ = f"call_{secrets.token_hex(6)}"
        ids.add(id_)
        problem = "" if arguments is not None else "参数不是完整的 JSON 对象，没有执行，请重写"
        intact = isinstance(given, str) and arguments and loads(given) == arguments
        function = {"name": name, "arguments": given if intact else dumps(arguments or {})}
        replay = {key: value for key, value in item.items() if key != "index"}
        replay |= {"id": id_, "type": "function", "function": function}
        if name not in names:
            name = next((known for known in names if wire_name(known) == name), name)
        yield Call(id_, name, arguments or {}, problem), replay


def _arguments(given: Any, keys: Iterable[str], cut: bool) -> Json | None:
    text = (given if isinstance(given, str) else dumps(given)).strip()
    if text in ("", "null", "[]", '""'):
        return None if cut else {}
    found = loads(text) if cut else json_object(text)
    if not isinstance(found, dict):
        return None
    if "\\u" not in text and _tidy(text, keys) == text:
        return found
    tidy: Json | None = loads(_tidy(dumps(found), keys))
    return tidy


def read_usage(body: Json, sent: Json, model: Model) -> Usage:
    """The provider's counts; where it gives none, an estimate, so that caps still hold."""
    usage = mapping(body.get("usage"))
    taken = count(usage.get("prompt_tokens")) or estimate(sent)[0].input
    details = mapping(usage.get("prompt_tokens_details"))
    hits = details.get("cached_tokens")
    cached = count(hits or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens"))
    cached = min(cached, taken)
    output = count(usage.get("completion_tokens"))
    if usage.get("prompt_tokens"):
        output = max(output, count(usage.get("total_tokens")) - taken)
    if not output and (message := first_choice(body).get("message")):
        output = estimate_tokens(dumps(message))
    written = min(count(details.get("cache_write_tokens")), taken - cached)
    return priced(model, taken, cached, output, written)


def read_vectors(data: Any, expected: int) -> list[list[float]]:
    """Embeddings as hosts return them: lists or base64, in any order."""
    data = [data] if isinstance(data, dict) else data
    try:
        ordered = sorted(data, key=lambda item: item.get("index") or 0)
        vectors = [_vector(item["embedding"]) for item in ordered]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise TryError("返回的不是向量，请确认这是一个向量模型") from None
    if len(vectors) != expected or not all(v and math.isfinite(sum(v)) for v in vectors):
        raise TryError("返回的向量缺了几条，或者含有无效的数")
    return vectors


def _vector(value: Any) -> list[float]:
    if isinstance(value, str):
        return array("f", base64.b64decode(value)).tolist()
    return array("d", value).tolist()
