"""The one pool of outgoing connections."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from qunyou.config.providers import is_local

if TYPE_CHECKING:
    from aiohttp import ClientSession


class Http:
    """The session has no time limit and no connection limit: each caller sets a deadline."""

    def __init__(self) -> None:
        self._session: ClientSession | None = None
        self._proxies: dict[str, str | None] = {}

    @property
    def session(self) -> ClientSession:
        if not self._session:
            import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60, ttl_dns_cache=60),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "qunyou", "Accept-Encoding": "gzip"},
            )
        return self._session

    def proxy(self, url: str) -> str | None:
        """The system's proxy for an address that the owner set; aiohttp would ask each time."""
        if url not in self._proxies:
            from urllib.request import getproxies, proxy_bypass

            parts = urlsplit(url)
            proxy = None if is_local(url) else getproxies().get(parts.scheme)
            self._proxies[url] = proxy if proxy and not proxy_bypass(parts.hostname or "") else None
        return self._proxies[url]

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
