"""`qunyou run` and `qunyou chat` as real processes."""

import json
import re
import sys

import aiohttp
import pytest

from qunyou.testing import FakeQQ
from qunyou.testing.model import call
from tests.browser import Client
from tests.harness import OWNER, TOKEN, VARIABLES, Process, cli, configure, until, write


async def test_a_day_in_a_group_and_a_restart(data, model):
    configure(data, model)
    async with Process(data) as bot, bot.qq() as qq:
        await qq.group(1, 20002, "城西那家老王面馆真不错", name="小红")
        model.queue(call("send_message", content="早"), call("send_message", content="在呢"))
        await qq.group(1, 20001, qq.at(), " 早上好")
        assert (await qq.next_sent()).text == "早"
        await qq.private(20001, "在吗")
        private = await qq.next_sent()
        assert (private.user_id, private.text) == (20001, "在呢")
        assert "面馆" not in model.requests[1].text

        model.queue(call("stop_thinking"))
        await qq.group(2, 20003, qq.at(), " 没事，不用回")
        await model.wait(3)
        model.queue(call("query_jargon", words=["YYDS"]), call("reply", guidance="解释"), "就是神")
        await qq.group(3, 20004, qq.at(), " yyds 是啥")
        assert (await qq.next_sent()).text == "就是神"
        assert "永远的神" in model.asked("chat")[0].text

        status, _, error = await cli(data, "run", "--port", "0")
        assert (status, "已经有一个群友" in error) == (1, True)
        await qq.group(1, 20002, "最后一句")
        await qq.private(OWNER, "/agent.status")
        await qq.next_sent()
    assert len(qq.sent) == 4
    assert bot.process.returncode == 0 or sys.platform == "win32"
    assert "Traceback" not in bot.output

    async with Process(data) as bot, bot.qq() as qq:
        model.queue(call("query_memory", query="面馆"))
        await qq.group(1, 20001, qq.at(), " 上次说的那家店叫啥")
        await qq.next_sent()
        assert "最后一句" in model.requests[-1].text
        assert re.search("小红.*老王面馆", model.requests[-1].results[0])


async def test_s1_and_s2_a_first_start_makes_a_token_and_nothing_opens_without_it(data, model):
    settings = "\r\n".join(f"{key}={value}" for key, value in model.environment.items())
    (data.parent / ".env").write_bytes(
        f"NICKNAME=小月\r\nSUPERUSERS={OWNER}\r\n{settings}".encode("gbk")
    )
    async with Process(data, variables={}) as bot, aiohttp.ClientSession(bot.url) as http:
        assert bot.ws_url in bot.output
        token = re.search(r"Token：(\w{32})", bot.output)[1]
        password = re.search(r"密码：(\w+)", bot.output)[1]
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            with pytest.raises(aiohttp.WSServerHandshakeError):
                await http.ws_connect("/onebot/v11/ws", headers={"X-Self-ID": "10000"} | headers)
        for path in ("/onebot/v11/", "/onebot/v11/http", "/onebot/v11/http/"):
            async with http.post(path, json={}, headers={"X-Self-ID": "10000"}) as response:
                assert response.status == 401
        async with bot.qq(token) as qq:
            await qq.group(1, 20001, "小月你好")
            assert (await qq.next_sent()).text == "收到"
            async with http.get("/healthz") as response:
                assert await response.json() == {"status": "ok", "online": True}
        form = {"password": password}
        async with http.post("/webui/login", data=form, allow_redirects=False) as response:
            assert response.cookies
        async with http.get("/webui/login", headers={"X-Forwarded-For": "192.0.2.1"}) as response:
            assert response.status == 403
    log = (data / "logs/qunyou.log").read_text("utf-8")
    assert "token 不对" in log
    assert token not in log
    assert password not in log


async def test_a_forward_connection(data, model):
    configure(data, model)
    async with FakeQQ() as gone:
        pass
    async with FakeQQ(token="another") as qq:
        urls = {"ONEBOT_WS_URLS": json.dumps([qq.url, gone.url])}
        async with Process(data, variables=VARIABLES | urls) as bot, Client(bot.url) as web:
            await until(lambda: "说 token 不对" in bot.output and "连不上" in bot.output)
            await web.login()
            page = (await web.get("/webui/setup/connect")).text
            assert f"{qq.url[5:-1]} 说 token 不对" in page and f"连不上 {gone.url[5:-1]}" in page
            qq.token = TOKEN
            await qq.connect()
            await qq.private(20001, "在吗", raw_message="x" * 2**21)
            assert (await qq.next_sent()).text == "收到"


async def test_a_broken_file_stops_the_start_with_one_message(data):
    write(data / "config/system/provider.yml", "a:\n  url: x\n b: [")
    status, _, error = await cli(data, "run", "--port", "0")
    assert status == 1
    assert re.fullmatch(r"错误：provider\.yml 第 3 行[^\n]*\s*", error)


async def test_the_terminal_works_offline_and_says_so(data):
    typed = "我家猫叫年糕\nyyds 是什么意思\n还记得我的猫吗\n你有哪些技能\n"
    status, out, error = await cli(data, "chat", stdin=typed)
    assert (status, error) == (0, "")
    _, jargon, memory, skills = out.split("群友> 【离线模式】")[1:]
    assert "永远的神" in jargon
    assert "年糕" in memory
    assert "骰子" in skills


HOST = """
import sys
import nonebot
from nonebot.adapters import Adapter as Base, Bot, Event
from nonebot.adapters.onebot.v11 import Adapter, Message

class Note(Event):
    words: str
    get_type = lambda self: "message"
    get_event_name = get_event_description = lambda self: "note"
    get_user_id = get_session_id = lambda self: "ann"
    get_message = lambda self: Message(self.words)
    is_tome = lambda self: True

class Paper(Bot):
    async def send(self, event, message, **_):
        print(f"paper: {message}", flush=True)

class Post(Base):
    get_name = classmethod(lambda cls: "Post")
    async def _call_api(self, bot, api, **data): ...

nonebot.init(port=int(sys.argv[1]))
driver = nonebot.get_driver()
driver.register_adapter(Adapter)
nonebot.load_plugin("qunyou.plugin")
nonebot.load_plugin("theirs")

@nonebot.on_command("post").handle()
async def _():
    await nonebot.message.handle_event(Paper(Post(driver), "1"), Note(words="你好"))

nonebot.run()
"""
THEIRS = '''
import nonebot
from nonebot.adapters import Event
from qunyou import FunctionPlugin

plugin = FunctionPlugin("theirs", "别人的")

@plugin.function()
async def their_function() -> str:
    """别人的功能。"""

weather = nonebot.on_command("天气")

@weather.handle()
async def _():
    await weather.send("晴")

@nonebot.on_message(priority=0, block=False).handle()
async def _(event: Event):
    print("seen:", event.get_plaintext().strip(), flush=True)
'''


async def test_inside_another_nonebot_project_nothing_is_hidden_or_taken(data, model):
    configure(data, model)
    write(data.parent / "bot.py", HOST)
    write(data.parent / "theirs.py", THEIRS)
    variables = VARIABLES | {"COMMAND_START": '["/", ""]', "PYTHONUTF8": "1"}
    host = Process(data, variables=variables, command=["bot.py", "{port}"])
    async with host, host.qq() as qq, aiohttp.ClientSession(host.url) as http:
        await qq.private(20001, "天气 北京")
        assert (await qq.next_sent()).text == "晴"
        await qq.group(1, 20001, "闲聊")
        await qq.group(1, 20001, qq.at(), " 在吗")
        assert (await qq.next_sent()).text == "收到"
        (asked,) = model.requests
        assert "their_function" in asked.tools
        await until(lambda: "seen: 闲聊" in host.output and "seen: 在吗" in host.output)

        await qq.private(20001, "/post")
        await until(lambda: "paper: 收到" in host.output)
        assert "send_face" not in model.requests[-1].tools
        async with http.post("/onebot/v11/", json={}, headers={"X-Self-ID": "2"}) as response:
            assert response.status == 401
        async with http.get("/webui/login") as response:
            assert response.status == 200
