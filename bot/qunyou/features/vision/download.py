"""Pictures from the QQ client's links.

The owner runs that client, often on this machine, so its links may be private addresses.
An address that a member or the model wrote must never come here.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property

from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Media, UserError
from qunyou.features.vision.pictures import MAX_BYTES
from qunyou.llm.http import Http, system_trust

SECONDS = 15


class Downloader:
    def __init__(self, http: Http) -> None:
        self._http = http

    async def get(self, transport: Transport, media: Media, limit: int = MAX_BYTES) -> bytes:
        try:
            async with asyncio.timeout(SECONDS), aclosing(_links(transport, media)) as links:
                async for link in links:
                    if data := await self._read(link, limit):
                        return data
        except TimeoutError:
            raise UserError(f"图片下载超过了 {SECONDS} 秒") from None
        raise UserError("图片已经过期或者下载不了，可以请对方重发")

    async def _read(self, link: str, limit: int) -> bytes:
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
                        raise UserError(f"图片太大，最大 {limit // 2**20} MB")
        except (aiohttp.ClientError, ValueError):
            return b""
        return b"" if data.startswith(b"{") else bytes(data)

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
