"""What a OneBot client sends is read or refused, and neither ends the link nor stalls the loop."""

import json
import time
from collections.abc import Callable
from typing import Any

from qunyou.chat.alerts import Alerts

MAX_ANSWER_BYTES = 16 << 20
"""For an answer to a call of ours, which may be a history, or a file of 12 MB as base64."""
MAX_EVENT_BYTES = 4 << 20
MAX_VALUES = 200_000
"""Parsing costs by the value, not by the byte. The members of a group of 3,000 are 60,000."""
SHOWN_SECONDS = 3600


class FrameError(ValueError):
    """What was refused, in words for the owner."""


class TooLargeError(FrameError):
    def __init__(self, size: int) -> None:
        limits = f"消息最多 {MAX_EVENT_BYTES >> 20} MB，查询结果最多 {MAX_ANSWER_BYTES >> 20} MB"
        super().__init__(f"有 {size / 2**20:.1f} MB，太大了（{limits}、{MAX_VALUES} 项）")


def parse(data: str | bytes) -> dict[str, Any]:
    """Raises `FrameError`. Only what is large is looked at before it is parsed."""
    if (size := len(data)) > MAX_ANSWER_BYTES:
        raise TooLargeError(size)
    if size > MAX_VALUES:
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        if len(raw) > (MAX_ANSWER_BYTES if b'"echo"' in raw else MAX_EVENT_BYTES):
            raise TooLargeError(len(raw))
        if sum(map(raw.count, (b",", b"[", b"{"))) > MAX_VALUES:
            raise TooLargeError(len(raw))
    try:
        frame = json.loads(data)
    except (ValueError, RecursionError):
        raise FrameError("不是 JSON") from None
    if not isinstance(frame, dict):
        raise FrameError("不是 OneBot 的事件或回应")
    if size > MAX_EVENT_BYTES and "post_type" in frame:
        raise TooLargeError(size)
    return frame


def report(alerts: Alerts, error: FrameError) -> None:
    """Never with its content. A large one may have been a member's message, so that is told."""
    large, until = isinstance(error, TooLargeError), time.monotonic() + SHOWN_SECONDS
    text = (
        f"跳过了 QQ 客户端发来的一条看不懂或收不下的数据：{error}。连接没有断，别的消息不受影响。"
    )
    key = "large frame" if large else "odd frame"
    alerts.report(key, text, tell=large, lasts=lambda: time.monotonic() < until)


class SizeFilter:
    """Takes oversized messages out of a WebSocket's incoming bytes, as they pass.

    The library could only close the link, or hold the message whole several times over. Text is
    passed on as binary, because it would also close the link for a byte that is not UTF-8.
    """

    def __init__(self, refuse: Callable[[FrameError], None]) -> None:
        self._refuse = refuse
        self._shaking_hands = True
        self._unread = bytearray()
        self._held = bytearray()
        """The frames so far of a message that is within the limit so far."""
        self._size = self._to_skip = 0

    def feed(self, data: bytes) -> bytes:
        unread, passed = self._unread, bytearray()
        unread += data
        if self._shaking_hands:
            end = unread.find(b"\r\n\r\n")
            self._shaking_hands = end < 0
            passed += self._take(max(0, len(unread) - 3) if end < 0 else end + 4)
        while not self._shaking_hands:
            self._to_skip -= len(self._take(self._to_skip))
            if not (sizes := _sizes(unread)):
                break
            head, body = sizes
            is_control, is_last = unread[0] & 0x08, unread[0] & 0x80
            if self._size + body > MAX_ANSWER_BYTES and not is_control:
                self._held.clear()
                self._to_skip, self._size = head + body, self._size + body
                if is_last:
                    self._refuse(TooLargeError(self._size))
                    self._size = 0
            elif is_control and body > 125:
                passed += self._take(len(unread))  # The library closes a link that is broken.
            elif len(unread) < head + body:
                break
            elif is_control:
                passed += self._take(head + body)
            else:
                unread[0] += unread[0] & 0x0F == 1
                self._held += self._take(head + body)
                self._size += body
                if is_last:
                    passed += self._held
                    self._held, self._size = bytearray(), 0
        return bytes(passed)

    def _take(self, count: int) -> bytearray:
        taken = self._unread[:count]
        del self._unread[:count]
        return taken


def _sizes(data: bytearray) -> tuple[int, int] | None:
    """Of the first frame's header and payload (RFC 6455, 5.2), once the header has come."""
    if len(data) < 2:
        return None
    length = data[1] & 0x7F
    extended = {126: 2, 127: 8}.get(length, 0)
    if len(data) < (head := 2 + extended + 4 * (data[1] >> 7)):
        return None
    return head, int.from_bytes(data[2 : 2 + extended]) if extended else length
