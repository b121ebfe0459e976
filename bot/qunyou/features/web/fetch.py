"""Fetching an address that came from a chat or a model: public hosts only, within limits."""

import asyncio
import ipaddress
import json
import socket
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from qunyou.chat.types import UserError
from qunyou.features.web.settings import Reading
from qunyou.llm.http import Http
from qunyou.llm.parsing import mapping, mappings

MAX_URL_CHARS = 4096
MAX_REDIRECTS = 5
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; qunyou)",
    "Accept-Encoding": "gzip, deflate",
    "Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8",
}
GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
NAT64 = ipaddress.ip_network("64:ff9b::/96")
FAKE_IPS = ipaddress.ip_network("198.18.0.0/15")
MAX_DNS_BYTES = 65536
AZURE_HOST = ipaddress.ip_address("168.63.129.16")


@dataclass(frozen=True)
class Fetched:
    url: str
    """After redirects."""
    data: bytes
    content_type: str
    charset: str | None


def is_public(address: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by what it wraps."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        if ip not in GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and ip != AZURE_HOST


async def lookup(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def lookup_over_https(http: Http, dns_url: str, host: str) -> list[str]:
    """A fake IP can stand for any host, one in the LAN too, so the real one is checked."""
    query, accept = {"name": host, "type": "A"}, {"Accept": "application/dns-json"}
    try:
        async with http.session.get(
            dns_url, params=query, headers=accept, proxy=http.proxy(dns_url), raise_for_status=True
        ) as response:
            answer = mapping(json.loads(await read_capped(response, MAX_DNS_BYTES)))
        records = [record for record in mappings(answer.get("Answer")) if record.get("type") == 1]
        addresses = [str(ipaddress.IPv4Address(record.get("data"))) for record in records]
    except (aiohttp.ClientError, OSError, ValueError):
        raise UserError("加密 DNS 没有正常回答，请主人检查设置里“读网页”的 DNS 地址") from None
    if not addresses:
        raise socket.gaierror(host)
    return addresses


@dataclass(frozen=True)
class Fetcher:
    """Connects only to the addresses that it checked, with no proxy and no cookies."""

    resolve: Callable[[str], Awaitable[list[str]]] = lookup
    permits: Callable[[str], bool] = is_public
    tls: ssl.SSLContext | bool = True

    async def get(
        self, url: str, *, max_bytes: int, deadline: float = 15, truncate: bool = False
    ) -> Fetched:
        """Raises `UserError`. A body over `max_bytes` is refused, or with `truncate` cut."""
        try:
            async with asyncio.timeout(deadline):
                return await self._follow(url, max_bytes, truncate)
        except TimeoutError:
            raise UserError(f"网址超时：{deadline:g} 秒内没有下载完") from None
        except aiohttp.ClientSSLError:
            raise UserError("网站的 HTTPS 证书无效") from None
        except (aiohttp.ClientError, OSError):
            raise UserError("连不上这个网址，或者连接中断了") from None
        except ValueError:
            raise UserError("网址的格式不对") from None

    async def _follow(self, start: str, max_bytes: int, truncate: bool) -> Fetched:
        url = URL(start.strip())
        for _ in range(MAX_REDIRECTS + 1):
            resolver = _Pinned(await self._addresses(url))
            connector = aiohttp.TCPConnector(resolver=resolver, ssl=self.tls)
            async with (
                aiohttp.ClientSession(connector=connector, headers=HEADERS) as session,
                session.get(url, allow_redirects=False) as response,
            ):
                if 300 <= response.status < 400 and "Location" in response.headers:
                    url = url.join(URL(response.headers["Location"]))
                    continue
                if response.status >= 300:
                    raise UserError(f"网站返回了 HTTP {response.status}")
                data = await read_capped(response, max_bytes, truncate=truncate)
                return Fetched(str(url), data, response.content_type, response.charset)
        raise UserError(f"网址跳转超过了 {MAX_REDIRECTS} 次")

    async def _addresses(self, url: URL) -> list[str]:
        if url.scheme not in ("http", "https") or not (host := url.raw_host):
            raise UserError("只能打开 http:// 或 https:// 开头的网址")
        if url.user or url.password or len(str(url)) > MAX_URL_CHARS:
            raise UserError(f"网址不能带用户名和密码，也不能超过 {MAX_URL_CHARS} 个字符")
        # aiohttp connects to whatever looks like an address without asking the resolver.
        if ":" in host or host.replace(".", "").isdigit():
            addresses = [str(ipaddress.ip_address(host))]
        else:
            try:
                addresses = await self.resolve(host)
            except OSError:
                raise UserError(f"找不到域名 {host[:100]}") from None
            if any(ipaddress.ip_address(address) in FAKE_IPS for address in addresses):
                raise UserError(
                    "域名被代理解析成了假地址，请主人在设置的“读网页”里打开“代理开着 fake-IP”"
                )
        if not addresses or not all(map(self.permits, addresses)):
            raise UserError("只能打开公网地址，这个网址指向本机或内网")
        return addresses


def fetcher_for(http: Http, settings: Reading) -> Fetcher:
    over_https = partial(lookup_over_https, http, settings.dns_url.strip())
    return Fetcher(over_https if settings.fake_ip else lookup, is_public, http.tls)


async def read_capped(
    response: aiohttp.ClientResponse, max_bytes: int, *, truncate: bool = False
) -> bytes:
    """The limit counts bytes after decompression."""
    data = bytearray()
    async for chunk in response.content.iter_chunked(65536):
        data += chunk
        if len(data) > max_bytes:
            if not truncate:
                raise UserError(f"内容太大，超过了 {max_bytes / 2**20:.3g} MiB")
            break
    return bytes(data[:max_bytes])


class _Pinned(AbstractResolver):
    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass
