"""The guarded fetcher. Every name resolves, through a fake, to the test's own loopback server."""

import asyncio
import gzip

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.web import fetch
from qunyou.features.web.fetch import Fetcher, is_public
from qunyou.features.web.webpage import main_text
from tests.features.web.sites import site, to_loopback
from tests.talk import rare, result, results

GUARDED = Fetcher(resolve=to_loopback)
OPEN = Fetcher(resolve=to_loopback, permits=lambda address: address == "127.0.0.1")


def answering(**response):
    async def handle(request):
        return web.Response(**response)

    return site(handle)


def test_which_addresses_count_as_public():
    """Plain classification: nothing is connected to."""
    inner = ["127.0.0.1", "0.0.0.0", "10.0.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"]
    inner += ["224.0.0.1", "::1", "fe80::1", "fd00::1", "::ffff:127.0.0.1", "::127.0.0.1"]
    inner += ["64:ff9b::7f00:1", "2002:7f00:1::"]
    outer = ["11.22.33.44", "2400::1", "::ffff:11.22.33.44", "64:ff9b::11.22.33.44"]
    assert list(filter(is_public, inner + outer)) == outer


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "news.test",
        "[::ffff:127.0.0.1]",
        "2130706433",
        "127.1",
        "0x7f.0.0.1",
        "a@b.test",
    ],
)
async def test_the_bots_own_machine_gets_no_request(host):
    async with answering(text="secret") as (port, requests):
        with pytest.raises(UserError, match=r"公网|格式|用户名"):
            await GUARDED.get(f"http://{host}:{port}/", max_bytes=100)
    assert not requests


@pytest.mark.parametrize("url", ["file:///marker.txt", "ftp://news.test/", "news.test", ""])
async def test_only_http_is_fetched(url):
    with pytest.raises(UserError, match="http"):
        await GUARDED.get(url, max_bytes=100)


async def test_a_redirect_is_checked_like_the_first_address():
    verdicts = iter([True, False])
    fetcher = Fetcher(resolve=to_loopback, permits=lambda address: next(verdicts))
    async with answering(text="secret") as (inner, inner_requests):
        redirect = {"Location": f"http://inner.test:{inner}/"}
        async with answering(status=302, headers=redirect) as (port, requests):
            with pytest.raises(UserError, match="公网"):
                await fetcher.get(f"http://news.test:{port}/", max_bytes=100)
    assert (len(requests), inner_requests) == (1, [])


async def test_the_address_that_was_checked_is_the_one_used():
    asked = []

    async def resolve(host):
        asked.append(host)
        return ["127.0.0.1"]

    async with answering(text="hi") as (port, requests):
        fetched = await Fetcher(resolve, OPEN.permits).get(f"http://a.test:{port}/", max_bytes=9)
    assert (fetched.data, asked, requests[0].host) == (b"hi", ["a.test"], f"a.test:{port}")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"status": 302, "headers": {"Location": "/again"}}, "跳转超过了 5 次"),
        ({"status": 302, "headers": {"Location": "file:///marker.txt"}}, "http"),
        ({"status": 404}, "404"),
        ({"body": bytes(2**21)}, "太大"),
        ({"body": gzip.compress(bytes(2**23)), "headers": {"Content-Encoding": "gzip"}}, "太大"),
        ({"body": b"not gzip", "headers": {"Content-Encoding": "gzip"}}, "中断"),
    ],
)
async def test_a_bad_answer_names_its_cause(response, cause):
    async with answering(**response) as (port, _):
        with pytest.raises(UserError, match=cause):
            await OPEN.get(f"http://news.test:{port}/", max_bytes=2**20)


async def test_a_page_that_drips_for_ever_meets_the_deadline():
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.01)

    async with site(drip) as (port, _):
        with pytest.raises(UserError, match="超时"):
            await OPEN.get(f"http://news.test:{port}/", max_bytes=2**20, deadline=0.2)


async def read_as_if_public(bot, monkeypatch, port):
    monkeypatch.setattr(fetch, "Fetcher", lambda *_: OPEN)
    return await result(bot, rare("read_url", url=f"http://news.test:{port}/"))


async def test_a_gbk_page_gives_its_article_without_the_furniture(bot, monkeypatch):
    story = "今天下雨。" * 30
    html = f"""<meta charset="gb2312"><title>天气</title><script>var a = "<p>";</script>
        <nav>首页</nav><div>广告</div><article><h1>雨&amp;风</h1><p>{story}</p></article>"""
    async with answering(body=html.encode("gbk"), content_type="text/html") as (port, _):
        told = await read_as_if_public(bot, monkeypatch, port)
    assert told.partition("\n")[2] == f"天气\n雨&风\n{story}"


async def test_what_holds_no_text_says_so(bot, monkeypatch):
    for kind, cause in [("image/png", "不是网页"), ("text/html", "页面里没有文字")]:
        async with answering(body=b"<script>go()</script>", content_type=kind) as (port, _):
            assert cause in await read_as_if_public(bot, monkeypatch, port)


PIECES = ["<", ">", "</", "<![", "<!--", "-->", "&#", "x;", "p", "nav", "<meta ", "name", "=", "'"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_broken_markup_loses_nothing_before_it(pieces):
    assert "开头" in main_text("<p>开头</p>" + "".join(pieces))


async def test_read_url_reads_public_pages_only(bot, monkeypatch):
    async def news(request):
        return web.Response(
            text=f"<title>台风</title><p>{'雨' * 6000}停了", content_type="text/html"
        )

    async with site(news) as (port, requests):
        assert "只能打开公网地址" in await result(
            bot, rare("read_url", url=f"http://127.0.0.1:{port}")
        )
        assert not requests

        monkeypatch.setattr(fetch, "Fetcher", lambda *_: OPEN)
        url = f"http://news.test:{port}/"
        first, rest = await results(
            bot, rare("read_url", url=url), rare("read_url", url=url, start=5000)
        )
    assert "台风\n雨雨" in first
    assert "start=5000" in first
    assert rest.endswith("停了")


async def test_behind_a_fake_ip_proxy_the_real_address_is_checked_and_used(bot, monkeypatch):
    """Clash answers every name from 198.18.0.0/15 (its `fake-ip-range`). None is connected to."""

    async def fake_ip(host):
        return ["198.18.0.7"]

    async def dns(request):
        records = [{"type": 5, "data": "cdn.test."}, {"type": 1, "data": "127.0.0.1"}]
        known = request.query["name"] == "news.test"
        return web.json_response({"Answer": records} if known else {"Status": 3})

    async def read(host="news.test"):
        return await result(bot, rare("read_url", url=f"http://{host}:{port}/"))

    monkeypatch.setattr(fetch, "lookup", fake_ip)
    async with answering(text="台风") as (port, requests), site(dns) as (dns_port, _):
        assert "打开“代理开着 fake-IP”" in await read()
        bot.set(read_url={"fake_ip": True, "dns_url": f"http://127.0.0.1:{dns_port}/resolve"})
        assert "只能打开公网地址" in await read() and not requests
        assert "找不到域名" in await read("none.test")
        monkeypatch.setattr(fetch, "is_public", OPEN.permits)
        assert "台风" in await read()
        bot.set(read_url={"fake_ip": True, "dns_url": f"http://127.0.0.1:{port}/"})
        assert "DNS 地址" in await read()
