"""One HTTP exchange with a provider, streamed or not."""

from collections.abc import Callable, Mapping
from typing import Any

from qunyou.llm.failures import TryError, failure
from qunyou.llm.http import Http
from qunyou.llm.parsing import encoded, loads

Json = dict[str, Any]
MAX_RESPONSE_BYTES = 16 << 20
STREAM_STARTS = (b"data:", b":", b"event:", b"id:", b"retry:")
DONE = {"type": "done"}
"""The event that stands for `[DONE]`."""
Joining = Callable[[list[Json]], Json | None]


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


async def exchange(
    http: Http,
    url: str,
    body: Json | None = None,
    headers: Mapping[str, str] | None = None,
    join: Joining | None = None,
) -> Json:
    """POST the body, or GET without one. Raises `TryError`; the caller sets the deadline."""
    headers = {"Content-Type": "application/json", **(headers or {})}
    return read_response(*await transfer(http, url, encoded(body) if body else None, headers), join)


async def transfer(
    http: Http, url: str, body: object, headers: Mapping[str, str]
) -> tuple[int, bytes, str]:
    """As `exchange`, for any body. The status, the bytes and `Retry-After`, whatever they are."""
    import aiohttp

    data = bytearray()
    try:
        async with http.session.request(
            "POST" if body else "GET",
            url,
            data=body,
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
    except aiohttp.ClientProxyConnectionError as error:
        raise TryError(
            "连不上系统设置的代理，请打开代理软件，或者关掉系统代理", str(error)
        ) from None
    except (aiohttp.ClientConnectorError, aiohttp.ServerTimeoutError) as error:
        raise TryError("连不上服务商，请检查地址、网络和代理", str(error)) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise TryError("连接中途断开了", type(error).__name__) from None
    return response.status, bytes(data), response.headers.get("Retry-After", "")


def read_response(status: int, data: bytes, retry_after: str, join: Joining | None) -> Json:
    data = data.removeprefix(b"\xef\xbb\xbf").strip()
    text = data.decode(errors="replace")
    body = loads(text)
    if body is None and join and data.startswith(STREAM_STARTS):
        body = _joined(data, join)
    if isinstance(body, dict) and isinstance(body.get("data"), dict) and "choices" not in body:
        body |= body["data"]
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


def _joined(data: bytes, join: Joining) -> Json:
    events = []
    for line in data.splitlines():
        line = line.removeprefix(b"data:").strip()
        event = DONE if line == b"[DONE]" else loads(line.decode(errors="replace"))
        if isinstance(event, dict):
            if event.get("error") or event.get("type") == "error":
                return {"error": event.get("error") or event}
            events.append(event)
    if (whole := join(events)) is None:
        raise TryError("回答传到一半就断了")
    return whole


def first_choice(body: Json) -> Json:
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}
