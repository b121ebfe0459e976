"""The three search services, each faked on loopback."""

import pytest
from aiohttp import web

from qunyou.chat.errors import UserError
from qunyou.features.web.search import search_web
from qunyou.features.web.settings import Search
from qunyou.llm.http import Http
from tests.features.web.sites import site

HIT = {"title": "台风", "url": "https://news.test/1", "content": "明天\n登陆"}
BOCHA_HIT = {"name": "台风", "url": "https://news.test/1", "snippet": "", "summary": "明天 登陆"}


async def search(provider, response, path=""):
    async def handle(request):
        return response

    http = Http()
    async with site(handle) as (port, requests):
        settings = Search(provider=provider, api_key="sk-1", url=f"127.0.0.1:{port}{path}")
        try:
            return await search_web(http, settings, "台风"), requests[0]
        finally:
            await http.close()


@pytest.mark.parametrize(
    ("provider", "typed", "path", "answer"),
    [
        ("tavily", "/search/", "/search", {"results": [HIT, None, {}]}),
        ("bocha", "/v1", "/v1/web-search", {"data": {"webPages": {"value": [BOCHA_HIT]}}}),
        ("searxng", "/x", "/x/search", {"results": [HIT]}),
    ],
)
async def test_results_come_with_their_sources(provider, typed, path, answer):
    text, request = await search(provider, web.json_response(answer), typed)
    assert text.splitlines()[1:] == ["1. 台风", "明天 登陆", "来源：https://news.test/1"]
    assert request.path == path
    if provider == "searxng":
        assert dict(request.query) == {"q": "台风", "format": "json"}
        assert "Authorization" not in request.headers
    else:
        assert (await request.json())["query"] == "台风"
        assert request.headers["Authorization"] == "Bearer sk-1"


async def test_no_results_is_an_answer():
    text, _ = await search("bocha", web.json_response({"code": 200, "data": None}))
    assert text == "没有搜到结果。"


@pytest.mark.parametrize(
    ("provider", "status", "body", "cause"),
    [
        ("tavily", 401, "bad key sk-1", "密钥无效"),
        ("tavily", 432, "", "额度用完"),
        ("tavily", 200, "<html>", "JSON"),
        ("bocha", 200, '{"code": "403", "msg": "sk-1"}', "余额不足"),
        ("searxng", 403, "", "search.formats"),
    ],
)
async def test_a_failure_names_its_cause_and_never_the_key(provider, status, body, cause):
    with pytest.raises(UserError, match=cause) as failure:
        await search(provider, web.Response(status=status, text=body))
    assert "sk-1" not in str(failure.value)
