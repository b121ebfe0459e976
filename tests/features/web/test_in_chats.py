"""Search and web pages, through QQ."""

from functools import partial

from aiohttp import web

from qunyou.features.web import fetch
from qunyou.testing import call
from tests.features.web.sites import site, to_loopback
from tests.talk import rare, result, results


async def test_search_gives_the_model_sources(bot):
    async def tavily(request):
        hit = {"title": "台风", "url": "https://news.test/1", "content": "明天登陆"}
        return web.json_response({"results": [hit]})

    async with site(tavily) as (port, _):
        bot.set(search={"enable": True, "api_key": "k", "url": f"http://127.0.0.1:{port}"})
        assert "明天登陆\n来源：https://news.test/1" in await result(
            bot, call("search", query="台风")
        )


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

        as_if_public = partial(fetch.Fetcher, to_loopback, lambda address: address == "127.0.0.1")
        monkeypatch.setattr(fetch, "Fetcher", as_if_public)
        url = f"http://news.test:{port}/"
        first, rest = await results(
            bot, rare("read_url", url=url), rare("read_url", url=url, start=5000)
        )
    assert "台风\n雨雨" in first
    assert "start=5000" in first
    assert rest.endswith("停了")
