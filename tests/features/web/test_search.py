"""The three search services, each faked on loopback."""

from aiohttp import web

from qunyou.testing import call
from tests.features.web.sites import site
from tests.talk import result

HIT = {"title": "台风", "url": "https://news.test/1", "content": "明天\n登陆"}
BOCHA_HIT = {"name": "台风", "url": "https://news.test/1", "snippet": "", "summary": "明天 登陆"}


async def search(bot, provider, response, path=""):
    """What the model is told, and the request that the service got."""

    async def handle(request):
        return response

    async with site(handle) as (port, requests):
        url = f"127.0.0.1:{port}{path}"
        bot.set(search={"enable": True, "provider": provider, "api_key": "sk-1", "url": url})
        return await result(bot, call("search", query="台风")), requests[0]


async def test_results_come_with_their_sources(bot):
    for provider, typed, path, answer in [
        ("tavily", "/search/", "/search", {"results": [HIT, None, {}]}),
        ("bocha", "/v1", "/v1/web-search", {"data": {"webPages": {"value": [BOCHA_HIT]}}}),
        ("searxng", "/x", "/x/search", {"results": [HIT]}),
    ]:
        text, request = await search(bot, provider, web.json_response(answer), typed)
        assert text.splitlines()[1:] == ["1. 台风", "明天 登陆", "来源：https://news.test/1"]
        assert request.path == path
        if provider == "searxng":
            assert dict(request.query) == {"q": "台风", "format": "json"}
            assert "Authorization" not in request.headers
        else:
            assert (await request.json())["query"] == "台风"
            assert request.headers["Authorization"] == "Bearer sk-1"


async def test_no_results_is_an_answer(bot):
    text, _ = await search(bot, "bocha", web.json_response({"code": 200, "data": None}))
    assert text == "没有搜到结果。"


async def test_a_failure_names_its_cause_and_never_the_key(bot):
    for provider, status, body, cause in [
        ("tavily", 401, "bad key sk-1", "密钥无效"),
        ("tavily", 432, "", "额度用完"),
        ("tavily", 200, "<html>", "JSON"),
        ("bocha", 200, '{"code": "403", "msg": "sk-1"}', "余额不足"),
        ("searxng", 403, "", "search.formats"),
    ]:
        text, _ = await search(bot, provider, web.Response(status=status, text=body))
        assert cause in text
        assert "sk-1" not in text


async def test_search_gives_the_model_sources(bot):
    async def tavily(request):
        hit = {"title": "台风", "url": "https://news.test/1", "content": "明天登陆"}
        return web.json_response({"results": [hit]})

    async with site(tavily) as (port, _):
        bot.set(search={"enable": True, "api_key": "k", "url": f"http://127.0.0.1:{port}"})
        assert "明天登陆\n来源：https://news.test/1" in await result(
            bot, call("search", query="台风")
        )
