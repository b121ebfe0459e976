"""Pictures and files from the QQ client's links.

The owner runs that client, often on this machine, so its links may be private addresses.
An address that a member or the model wrote must never come here.
"""

import asyncio
import re
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property

from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Media, UserError
from qunyou.features.vision.pictures import MAX_BYTES
from qunyou.llm.http import Http, system_trust

SECONDS = 15
DEAD = re.compile(rb'\{\s*"retcode"[^{}]{0,500}\}\s*')


class Downloader:
    def __init__(self, http: Http) -> None:
        self._http = http

    async def get(self, transport: Transport, media: Media, limit: int = MAX_BYTES) -> bytes:
        return await self.first_of(_links(transport, media), "图片", limit, SECONDS)

    async def first_of(
        self, links: AsyncGenerator[str, None], what: str, limit: int, seconds: float
    ) -> bytes:
        """From the first link that is alive. `what` names the thing in errors."""
        try:
            async with asyncio.timeout(seconds), aclosing(links):
                async for link in links:
                    if data := await self._read(link, what, limit):
                        return data
        except TimeoutError:
            raise UserError(f"{what}下载超过了 {seconds} 秒") from None
        raise UserError(f"{what}已经过期或者下载不了，可以请对方重发")

    async def _read(self, link: str, what: str, limit: int) -> bytes:
        """Empty for a dead link, which answers with JSON, not always under an error status."""
        import aiohttp

        if not link.startswith(("http://", "https://")):
            return b""
        data = bytearray()
        tls = self._tls if link.startswith("https") else True
        try:
            async with self._http.session.get(link, ssl=tls, raise_for_status=True) as response:
                async for chunk in response.content.iter_any():
                    data += chunk
                    if max(len(data), response.content_length or 0) > limit:
                        raise UserError(f"{what}太大，最大 {limit // 2**20} MB")
        except (aiohttp.ClientError, ValueError):
            return b""
        return b"" if DEAD.fullmatch(data) else bytes(data)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """QQ's picture host has refused Python's short cipher list. Certificates are checked."""
        context = system_trust()
        context.set_ciphers("DEFAULT")
        return context


async def _links(transport: Transport, media: Media) -> AsyncGenerator[str, None]:
    """A link lasts about two hours; after that the client can issue a new one."""
    yield media.url
    try:
        found = await transport.call("get_image", file=media.ref)
    except SendError:
        return
    if isinstance(found, dict):
        yield str(found.get("url"))
