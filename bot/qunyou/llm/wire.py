"""One HTTP exchange with a provider, streamed or not."""

from typing import Any

from qunyou.llm.failures import TryError, failure
from qunyou.llm.http import Http
from qunyou.llm.parsing import encoded, loads

Json = dict[str, Any]
MAX_RESPONSE_BYTES = 16 << 20
STREAM_STARTS = (b"data:", b":", b"event:", b"id:", b"retry:")
WHOLE = ("role", "id", "type", "name", "format")
"""Fields that streams repeat instead of continuing."""


async def exchange(http: Http, url: str, key: str, body: Json | None, role: str = "") -> Json:
    """POST the body, or GET without one. Raises `TryError`; the caller sets the deadline."""
    import aiohttp

    headers = {"Content-Type": "application/json", "User-Agent": f"qunyou ({role})"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    data = bytearray()
    try:
        async with http.session.request(
            "POST" if body else "GET",
            url,
            data=encoded(body) if body else None,
            headers=headers,
            allow_redirects=False,
            proxy=http.proxy(url),
        ) as response:
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES:
                    raise TryError(f"回答超过了 {MAX_RESPONSE_BYTES >> 20} MB")
                if data[-40:].rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]")):
                    break
    except aiohttp.ClientSSLError as error:
        raise TryError("HTTPS 握手失败，请检查地址、系统时间和代理", str(error)) from None
    except (aiohttp.ClientConnectorError, aiohttp.ServerTimeoutError) as error:
        raise TryError("连不上服务商，请检查地址、网络和代理", str(error)) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise TryError("连接中途断开了", type(error).__name__) from None
    return read_response(response.status, bytes(data), response.headers.get("Retry-After", ""))


def read_response(status: int, data: bytes, retry_after: str) -> Json:
    data = data.removeprefix(b"\xef\xbb\xbf").strip()
    text = data.decode(errors="replace")
    body = loads(text)
    if body is None and data.startswith(STREAM_STARTS):
        body = _joined(data)
    if isinstance(body, dict) and isinstance(body.get("data"), dict) and "choices" not in body:
        body = body["data"]
    if status < 300 and isinstance(body, dict) and not body.get("error"):
        return body
    if status < 300 and not text:
        raise TryError("服务商返回了空的内容")
    raise failure(_inner_status(status, body), text if body is None else body, retry_after)


def _inner_status(status: int, body: Any) -> int:
    """OpenRouter answers 200, and gives the real status as the error's code."""
    error = body.get("error") if isinstance(body, dict) else None
    code = error.get("code") if isinstance(error, dict) else None
    return code if status == 200 and isinstance(code, int) and 400 <= code < 600 else status


def _joined(data: bytes) -> Json:
    """The completion that a stream's events add up to."""
    message: Json = {}
    calls: list[Json] = []
    finish, usage, done = None, None, False
    for line in data.splitlines():
        if line.startswith(b":"):
            continue
        event = line.removeprefix(b"data:").strip()
        done |= event == b"[DONE]"
        if not isinstance(chunk := loads(event.decode(errors="replace")), dict):
            continue
        choice = first_choice(chunk)
        if chunk.get("error") or choice.get("error") or choice.get("message"):
            return chunk
        usage = chunk.get("usage") or choice.get("usage") or usage
        finish = choice.get("finish_reason") or finish
        if isinstance(delta := choice.get("delta"), dict):
            pieces = delta.pop("tool_calls", None)
            for piece in pieces if isinstance(pieces, list) else ():
                _extend_calls(calls, piece)
            _extend(message, delta)
    if not (finish or done):
        raise TryError("回答传到一半就断了")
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


def first_choice(body: Json) -> Json:
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}
