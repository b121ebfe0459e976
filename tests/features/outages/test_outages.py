import base64
import hashlib
import hmac

import pytest
from aiohttp import web as server
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from qunyou.features import outages
from qunyou.features.outages.webhook import Notice, OutageSettings, compose, form_of
from tests.harness import SELF, saved_settings, until

KEY = "hookkey0123456789"
NOTICE = Notice("offline", "10000", "标题", "正文")


class Hook:
    """A webhook that records what it is sent, and gives the queued answers first."""

    def __init__(self):
        self.bodies, self.answers = [], []

    async def receive(self, request):
        self.bodies.append(await request.json())
        return self.answers.pop(0) if self.answers else server.json_response({"code": 0})

    async def events(self, count):
        await until(lambda: len(self.bodies) >= count)
        return [body["event"] for body in self.bodies]


@pytest.fixture
async def hook():
    hook, app = Hook(), server.Application()
    app.router.add_post(f"/{KEY}", hook.receive)
    async with TestServer(app) as running:
        hook.url = str(running.make_url(f"/{KEY}"))
        yield hook


@pytest.fixture
async def bot(hook, start_bot):
    return await start_bot(webhook_url=hook.url, outage_grace=0)


async def test_an_outage_reaches_the_webhook_once_and_so_does_the_recovery(bot, qq, hook):
    for _ in range(2):
        await qq.notice("bot_offline", user_id=SELF, tag="下线通知", message="被踢了")
    await hook.events(1)
    await qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    await qq.connect()
    await hook.events(2)
    assert await bot.ask("在吗") == ["收到"]
    await bot.services.outages.test()
    assert await hook.events(3) == ["offline", "online", "test"]
    assert hook.bodies[0]["account"] == str(SELF)
    assert "重新登录" in hook.bodies[0]["text"]


async def test_the_overview_opens_in_red_until_the_recovery(bot, qq, hook, web):
    await qq.notice("bot_offline", user_id=SELF)
    await hook.events(1)
    page = await web.get("/webui/")
    assert page.text.index(f"{SELF} 掉线了") < page.text.index("今天收到")
    assert "trouble" in page.find(id="connections")[0]["class"]
    assert await bot.ask("在吗") == ["收到"]
    assert "掉线" not in (await web.get("/webui/")).text
    assert len(qq.sent) == 1


async def test_missing_heartbeats_are_an_outage_with_the_socket_open(bot, qq, hook):
    beat = {"post_type": "meta_event", "meta_event_type": "heartbeat", "self_id": SELF}
    await qq.push(beat | {"interval": 1})
    assert await hook.events(1) == ["offline"]
    await bot.heard()
    assert await hook.events(2) == ["offline", "online"]


async def test_repeated_failed_sends_are_an_outage(bot, qq, hook):
    qq.fail("send", "发送失败", times=None)
    for number in range(1, 4):
        await bot.ask("在吗", group=number)
    assert await hook.events(1) == ["offline"]
    assert "发送失败" in hook.bodies[0]["text"]


async def test_a_blink_within_the_grace_is_not_reported(bot, qq, hook):
    bot.set(outage_grace=600)
    await qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    await qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    await bot.services.outages.test()
    assert await hook.events(1) == ["test"]


async def test_an_account_that_stays_away_after_a_restart_is_reported(bot, qq, hook):
    await bot.ask("在吗")
    bot.runtime.accounts.listeners.clear()
    await bot.stop()
    await bot.start(connect=False)
    for _ in range(2):
        await bot.services.outages.check_connected()
    await bot.connect(qq.self_id)
    assert await hook.events(2) == ["offline", "online"]


@pytest.mark.parametrize("long_away", [False, True])
async def test_the_recovery_is_told_once_though_the_bot_restarted(bot, qq, hook, long_away):
    await bot.ask("在吗")
    await qq.notice("bot_offline", user_id=SELF)
    await hook.events(1)
    await bot.stop()
    bot.set(outage_grace=600)
    await bot.start(connect=False)
    if long_away:
        await bot.services.outages.check_connected()
        await until(lambda: bot.runtime.alerts.active)
    await bot.connect(SELF)
    await hook.events(2)
    await bot.services.outages.test()
    assert not bot.runtime.alerts.active
    await bot.restart()
    await bot.services.outages.test()
    assert await hook.events(4) == ["offline", "online", "test", "test"]


async def test_the_test_notice_goes_to_what_is_typed_and_saves_nothing(bot, hook, tab):
    bot.set(webhook_url=(old := f"{hook.url}-gone"))
    await tab.goto("/webui/safety/outages")
    await tab.get_by_label("掉线通知地址").fill(hook.url)
    await tab.get_by_role("button", name="发一条测试通知").click()
    await expect(tab.locator("#toasts")).to_contain_text("还没有保存")
    assert await hook.events(1) == ["test"] and saved_settings(bot.data)["webhook_url"] == old
    await expect(tab.get_by_role("button", name="保存")).to_be_visible()
    await tab.get_by_label("掉线通知地址").press("Enter")
    await expect(tab.locator("#toasts")).to_contain_text("已保存")
    assert len(hook.bodies) == 1 and saved_settings(bot.data)["webhook_url"] == hook.url


async def test_a_webhooks_alert_goes_when_its_address_is_changed(bot, qq, hook, web):
    hook.answers.append(server.Response(status=404))
    await qq.notice("bot_offline", user_id=SELF)
    await until(lambda: bot.services.outages.trouble)
    form = (await web.get("/webui/safety/outages")).form("/webui/safety/outages")
    bot.set(outage_grace=7)
    assert "没能发出" not in (await web.submit(form, webhook_url=f"{hook.url}?new")).text
    assert saved_settings(bot.data)["outage_grace"] == 7


async def test_a_busy_service_is_asked_again_in_order(bot, qq, hook, monkeypatch):
    monkeypatch.setattr(outages, "RETRY_SECONDS", (0.2,))
    hook.answers.append(server.Response(status=503))
    await qq.disconnect()
    await hook.events(1)
    await qq.connect()
    assert await hook.events(3) == ["offline", "offline", "online"]
    assert "webhook" not in bot.runtime.alerts.active


async def test_the_test_button_shows_a_refusal_but_never_the_key(bot, web, hook):
    await web.post("/webui/safety/outages", webhook_form="dingtalk")
    assert "已发出" in (await web.post("/webui/safety/outages/test")).text
    assert "群友" in hook.bodies[0]["text"]["content"]
    hook.answers.append(server.json_response({"errcode": 310000, "errmsg": f"bad {KEY}"}))
    refused = await web.post("/webui/safety/outages/test")
    assert "310000" in refused.text
    assert KEY not in refused.html + (await web.get("/webui/safety/outages")).html


@pytest.mark.parametrize(
    ("url", "form", "body"),
    [
        ("https://sctapi.ftqq.com/k.send", "serverchan", {"title": "标题", "desp": "正文"}),
        ("https://1.push.ft07.com/send/k.send", "serverchan", {"title": "标题", "desp": "正文"}),
        ("https://api.day.app/k", "bark", {"title": "标题", "body": "正文", "group": "群友"}),
        (
            "https://oapi.dingtalk.com/robot/send?access_token=k",
            "dingtalk",
            {"msgtype": "text", "text": {"content": "标题\n正文"}},
        ),
        (
            "https://open.feishu.cn/open-apis/bot/v2/hook/k",
            "feishu",
            {"msg_type": "text", "content": {"text": "标题\n正文"}},
        ),
        ("https://example.com/feishu.cn", "json", NOTICE._asdict() | {"time": 7}),
    ],
)
def test_each_service_gets_its_own_form(url, form, body):
    settings = OutageSettings(webhook_url=url)
    address, composed = compose(settings, NOTICE, 7)
    assert (form_of(settings), str(address), composed) == (form, url, body)


def test_barks_sample_message_is_cut_from_its_address():
    settings = OutageSettings(webhook_url="https://api.day.app/k/这里改成你的内容?sound=bell")
    assert str(compose(settings, NOTICE, 7)[0]) == "https://api.day.app/k?sound=bell"


def test_signatures_follow_each_services_recipe():
    def signed(form):
        values = {"webhook_url": "http://hook.invalid/?a=b", "webhook_secret": "SEC1"}
        return compose(OutageSettings(webhook_form=form, **values), NOTICE, 1700000000)

    def sign(key, message):
        return base64.b64encode(hmac.new(key, message, hashlib.sha256).digest()).decode()

    url, _ = signed("dingtalk")
    expected = sign(b"SEC1", b"1700000000000\nSEC1")
    assert dict(url.query) == {"a": "b", "timestamp": "1700000000000", "sign": expected}
    _, body = signed("feishu")
    assert (body["timestamp"], body["sign"]) == ("1700000000", sign(b"1700000000\nSEC1", b""))
