"""The one pool of outgoing connections."""

from __future__ import annotations

import ssl
import sys
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from qunyou.config.providers import is_local

if TYPE_CHECKING:
    from aiohttp import ClientSession


def system_trust() -> ssl.SSLContext:
    """The system's certificates: python.org's build for macOS has none of its own."""
    if sys.platform.startswith("linux"):  # truststore would read the same file for each connection.
        return ssl.create_default_context()
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Http:
    """The session has no time limit and no connection limit: each caller sets a deadline."""

    def __init__(self) -> None:
        self._session: ClientSession | None = None
        self._proxies: dict[str, str] = {}
        self._bypassed: dict[str, bool] = {}

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return system_trust()

    @property
    def session(self) -> ClientSession:
        if not self._session:
            import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, keepalive_timeout=60, ttl_dns_cache=60, ssl=self.tls
                ),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "qunyou", "Accept-Encoding": "gzip"},
            )
        return self._session

    def proxy(self, url: str) -> str | None:
        """The system's proxy as it is now, for an address that the owner set."""
        if is_local(url):
            return None
        from urllib.request import getproxies, proxy_bypass

        if (proxies := getproxies()) != self._proxies:
            self._proxies, self._bypassed = proxies, {}
        parts = urlsplit(url)
        if not (proxy := proxies.get(parts.scheme)):
            return None
        if (host := parts.hostname or "") not in self._bypassed:  # It may look the name up.
            self._bypassed[host] = bool(proxy_bypass(host))
        return None if self._bypassed[host] else proxy

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
