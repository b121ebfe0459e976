"""A batch of uploads: each has its own outcome, and one that would replace something waits."""

from __future__ import annotations

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from starlette.datastructures import UploadFile

from qunyou.agent.importing import Change, Report, Upload
from qunyou.chat.types import UserError

if TYPE_CHECKING:
    from qunyou_webui.page import Visit

HOLD_SECONDS, MAX_HELD_BYTES, MAX_HELD = 3600, 256 << 20, 1000
MAX_SHOWN_CHARS = 1000
Load = Callable[[Upload], Awaitable[Report]]
Place = tuple[str, str]
"""The address that takes the files, and the chat that they are for."""


class Outcome(NamedTuple):
    report: Report
    failed: bool = False


@dataclass
class Held:
    place: Place
    upload: Upload
    preview: Report
    since: float


class Uploads:
    """The files that await the owner's answer, and the outcomes that no page has shown yet."""

    def __init__(self) -> None:
        self._held: dict[str, Held] = {}
        self._outcomes: dict[Place, list[Outcome]] = {}

    async def take(self, page: Visit[Any], load: Load, limit: int, at_once: int = 1) -> None:
        """Load the posted files, or carry out the answer to a preview.

        `load` is first given each file with the way "ask". Raises `UserError` if all were refused.
        """
        place, slots = (page.request.url.path, page.text("chat")), asyncio.Semaphore(at_once)

        async def one(file: UploadFile) -> list[Outcome]:
            name = PureWindowsPath(file.filename or "").name
            if (file.size or 0) > limit:
                return [Outcome(Report([f"{name} 太大，最多 {limit >> 20} MB"]), failed=True)]
            async with slots:
                return await self._load(place, load, Upload(name, await file.read(), way="ask"))

        if key := page.text("held"):
            outcomes = await self._answer(place, load, key, page.text("way"))
        else:
            files = [f for f in page.form.getlist("file") if isinstance(f, UploadFile)]
            if not (files := [file for file in files if file.filename]):
                raise UserError("请先选择文件")
            each = await asyncio.gather(*map(one, files))
            outcomes = [outcome for some in each for outcome in some]
            if all(some and some[0].failed for some in each):
                raise UserError("；".join(outcome.report.lines[0] for outcome in outcomes))
        self._outcomes[place] = outcomes

    def waiting(self, href: str, chat: str = "") -> dict[str, Held]:
        self._trim()
        return {key: held for key, held in self._held.items() if held.place == (href, chat)}

    def outcomes(self, href: str, chat: str = "") -> list[Outcome]:
        """Each is given once."""
        return self._outcomes.pop((href, chat), [])

    @staticmethod
    def sides(change: Change) -> list[str]:
        """Its two values as text. Long ones are shown from just before they part."""
        texts = [
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for value in (change.old, change.new)
        ]
        alike = sum(takewhile(bool, map(str.__eq__, *texts)))
        start = alike - 100 if alike > MAX_SHOWN_CHARS // 2 else 0
        end = start + MAX_SHOWN_CHARS
        return [
            "（没有）"
            if value is None
            else "…" * bool(start) + text[start:end] + "…" * (len(text) > end) or "（空）"
            for value, text in zip((change.old, change.new), texts, strict=True)
        ]

    async def _answer(self, place: Place, load: Load, key: str, way: str) -> list[Outcome]:
        if key not in self.waiting(*place):
            cause = "这个文件已经处理过，或者等得太久了。还要导入的话，请重新上传"
            return [Outcome(Report([cause]), failed=True)]
        held = self._held.pop(key)
        if not (chosen := [known for known in held.preview.ways if known == way]):
            return [Outcome(Report([f"{held.upload.name}：已取消，没有改动"]))]
        try:
            now = await load(held.upload)
        except UserError as error:
            return [_refused(held.upload, error)]
        if now == held.preview:
            return await self._load(place, load, held.upload._replace(way=chosen[0]))
        if not now.ways:
            return [Outcome(now)]
        self._hold(place, held.upload, now)
        cause = f"{held.upload.name} 还没有导入：预览之后这里又有了改动，请看过新的预览再选"
        return [Outcome(Report([cause]), failed=True)]

    async def _load(self, place: Place, load: Load, upload: Upload) -> list[Outcome]:
        try:
            report = await load(upload)
        except UserError as error:
            return [_refused(upload, error)]
        if report.ways:
            self._hold(place, upload, report)
            return []
        inside = [await self._load(place, load, u._replace(way="ask")) for u in report.carried]
        return [Outcome(report), *(outcome for some in inside for outcome in some)]

    def _hold(self, place: Place, upload: Upload, preview: Report) -> None:
        for key, held in self.waiting(*place).items():
            if held.upload == upload:
                del self._held[key]
        self._held[secrets.token_hex(8)] = Held(place, upload, preview, time.monotonic())
        self._trim()

    def _trim(self) -> None:
        total = 0
        for count, (key, held) in enumerate(reversed(list(self._held.items()))):
            total += len(held.upload.data)
            expired = time.monotonic() - held.since > HOLD_SECONDS
            if expired or total > MAX_HELD_BYTES or count >= MAX_HELD:
                del self._held[key]


def _refused(upload: Upload, error: UserError) -> Outcome:
    cause = str(error) if upload.name in str(error) else f"{upload.name}：{error}"
    return Outcome(Report([cause]), failed=True)
