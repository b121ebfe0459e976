"""Dice, check-in, files, search and web pages, through QQ."""

from datetime import date, timedelta
from functools import partial

from aiohttp import web

from qunyou.features.web import fetch
from qunyou.testing import call
from tests.harness import KEY, group
from tests.tools.support import put, site, to_loopback
from tests.tools.talk import rare, result, results


def repeat_result(asked):
    return call("send_message", content=asked.results[-1])


async def test_dice_and_lots(bot):
    bot.model.queue(rare("roll_dice", dice="3d1+2"), repeat_result)
    assert await bot.ask("掷骰子") == ["3d1+2：[1, 1, 1]+2 = 5"]
    both, fortune, too_many = await results(
        bot,
        rare("draw_lots", options=["甲", "乙", "甲"], count=2)
        + rare("draw_lots")
        + rare("draw_lots", options=["甲"], count=2),
    )
    assert both in ("抽中：甲、乙", "抽中：乙、甲")
    assert fortune.endswith(("吉", "凶"))
    assert "候选数（1）" in too_many


async def test_check_in_counts_streaks_for_each_chat_across_restarts(bot):
    async def days_pass(days, user):
        storage = bot.runtime.store.values(group(1), "plugin:daily_check_in")
        record = await storage.get(user)
        earlier = date.fromisoformat(record["last"]) - timedelta(days)
        await storage.set(user, record | {"last": earlier.isoformat()})

    async def check_in(user, name, **where):
        return await result(bot, rare("check_in"), user=user, name=name, **where)

    assert await result(bot, rare("check_in_ranking")) == "还没有人签过到。"
    assert await check_in(21, "小明") == "小明 签到成功，今天第 1 个：连签 1 天，累计 1 天"
    assert "已经签过了：连签 1 天，累计 1 天" in await check_in(21, "小明")
    assert "今天第 2 个" in await check_in(22, "小红")
    await days_pass(2, "21")
    await days_pass(1, "22")
    await bot.restart()
    assert "连签 1 天，累计 2 天" in await check_in(21, "小明")
    assert "连签 2 天，累计 2 天" in await check_in(22, "小红")
    assert await result(bot, rare("check_in_ranking")) == (
        "1. 小红：连签 2 天，累计 2 天\n2. 小明：连签 1 天，累计 2 天"
    )
    assert "今天第 1 个：连签 1 天，累计 1 天" in await check_in(22, "小红", group=2)

    await bot.qq.group(1, 21, "/agent.forget", name="小明")
    await bot.idle()
    assert (await result(bot, rare("check_in_ranking"))).endswith("某位群友：连签 1 天，累计 2 天")
    assert "小明" not in str(bot.runtime.store.values(group(1), "plugin:daily_check_in").peek())


async def test_the_owners_files_are_read_and_the_keys_are_not(bot, data):
    put(data / "plugins/agent/files/群规.txt", "不许刷屏")
    tree, rules, keys = await results(
        bot,
        rare("get_dir_tree")
        + rare("read_file", path="群规.txt")
        + rare("read_file", path="../../../config/system/provider.yml"),
    )
    assert (tree, rules) == ("群规.txt（12 字节）", "不许刷屏")
    assert "只能读资料文件夹" in keys
    assert KEY not in bot.model.requests[-1].text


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
