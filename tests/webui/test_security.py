import asyncio
import re
import time
from dataclasses import replace

import pytest

from qunyou.config.current import Config
from qunyou.config.paths import Paths
from qunyou.testing import call, fail
from qunyou_webui import password
from qunyou_webui.app import create_app
from tests.browser import Client
from tests.harness import KEY, PASSWORD, cli

SWITCH = "/webui/agent/functions/switch"
OFF = {"name": "list_skills", "on": "false"}


@pytest.fixture
async def stranger(bot):
    async with Client(bot.url) as client:
        yield client


@pytest.fixture
def first_password(bot):
    config = bot.runtime.config
    config.env = replace(config.env, password="")
    return password.ensure_password(config)


async def is_in(client, **options):
    return (await client.request("GET", "/webui/settings", **options)).path == "/webui/settings"


async def test_every_route_needs_a_login(bot, stranger):
    paths = create_app(bot.runtime).openapi()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    before = bot.runtime.config.paths.settings.read_bytes()
    let_in = []
    for method, path in [*routes, ("get", "/docs"), ("get", "/static/../app.py")]:
        address = "/webui" + re.sub(r"\{.*?\}", "1", path)
        reply = await stranger.request(method, address, allow_redirects=False)
        if not reply.headers.get("location", "").startswith("/webui/login"):
            let_in.append(path)
    assert len(routes) > 40
    assert set(let_in) == {"/login"}
    assert bot.runtime.config.paths.settings.read_bytes() == before


async def test_a_plain_client_logs_in_and_returns_to_the_page_it_wanted(stranger):
    form = await stranger.get("/webui/agent/skills")
    (wanted,) = form.find(name="next")
    data = {"password": PASSWORD, "next": wanted["value"]}
    reply = await stranger.request("POST", "/webui/login", data=data, allow_redirects=False)
    assert reply.headers["location"] == "/webui/agent/skills"
    assert {"httponly", "samesite=lax"} <= set(reply.headers["set-cookie"].lower().split("; "))
    assert await is_in(stranger)


async def test_login_never_leads_to_another_site(stranger):
    data = {"password": PASSWORD, "next": "//elsewhere.invalid/webui/"}
    reply = await stranger.request("POST", "/webui/login", data=data, allow_redirects=False)
    assert reply.headers["location"] == "/webui/"


async def test_guesses_are_slowed_even_when_made_at_once(stranger):
    replies = await asyncio.gather(*(stranger.login(f"guess {n}") for n in range(8)))
    assert sorted(reply.status for reply in replies) == [401] * 5 + [429] * 3
    right = await stranger.login()
    assert right.status == 429
    assert "秒后再试" in right.text
    assert not await is_in(stranger)


def test_installs_share_neither_password_nor_session(tmp_path):
    one, other = (Config(Paths(tmp_path / name)) for name in "ab")
    first, second = password.ensure_password(one), password.ensure_password(other)
    assert first != second
    assert password.ensure_password(one) is None
    assert first not in one.paths.secrets.read_text("utf-8")
    assert one.secrets.get(password.HASH).startswith("$argon2id$")
    assert password.is_password(one, f" {first}\n")
    assert not password.is_password(one, second)
    session = password.Sessions(one).open()
    password.Sessions(other).open()
    assert password.Sessions(one).is_open(session)
    assert not password.Sessions(other).is_open(session)


def test_a_session_expires_and_cannot_be_prolonged(tmp_path, monkeypatch):
    sessions = password.Sessions(Config(Paths(tmp_path)))
    session, later = sessions.open(), time.time() + password.SESSION_SECONDS + 1
    assert not any(map(sessions.is_open, ["9" + session, "", "..", "会话.会话"]))
    monkeypatch.setattr(time, "time", lambda: later)
    assert not sessions.is_open(session)


async def test_logging_out_ends_a_copied_session(web, stranger):
    copied = {"cookies": {cookie.key: cookie.value for cookie in web.http.cookie_jar}}
    assert await is_in(stranger, **copied)
    await web.post("/webui/logout")
    assert not await is_in(stranger, **copied)


async def test_a_new_password_ends_the_other_sessions(bot, first_password, stranger):
    async with Client(bot.url) as owner:
        await owner.login(first_password)
        await stranger.login(first_password)
        for current, new, again, cause in [
            ("wrong", "a new password", "a new password", "密码不对"),
            (first_password, "a new password", "another one", "不一样"),
            (first_password, "short", "short", "8 到 256"),
        ]:
            reply = await owner.post(
                "/webui/settings/password", current=current, new=new, again=again
            )
            assert cause in reply.text
        assert await is_in(stranger)
        new = "新的密码也可以是中文"
        await owner.post("/webui/settings/password", current=first_password, new=new, again=new)
        assert await is_in(owner)
    assert not await is_in(stranger)
    assert (await stranger.login(first_password)).status == 401
    assert (await stranger.login(new)).status == 200


async def test_the_password_command_works_while_the_bot_runs(data, first_password, stranger):
    await stranger.login(first_password)
    status, out, _ = await cli(data, "password", variables={})
    assert status == 0
    assert not await is_in(stranger)
    assert (await stranger.login(out.strip().removeprefix("新密码："))).status == 200


async def test_a_password_from_the_environment_is_changed_only_there(web):
    new = "a new password"
    reply = await web.post("/webui/settings/password", current=PASSWORD, new=new, again=new)
    assert "QUNYOU_PASSWORD" in reply.text
    assert (await web.login(new)).status == 401


async def test_forged_writes_change_nothing(bot, web):
    signed = OFF | {"_csrf": web.csrf}
    for data, headers in [
        (OFF, {}),
        (OFF | {"_csrf": "错的"}, {}),
        (signed, {"origin": "http://127.0.0.1:1"}),
        (signed, {"origin": "null"}),
        (signed, {"sec-fetch-site": "same-site"}),
    ]:
        assert (await web.request("POST", SWITCH, data=data, headers=headers)).status == 403
    foreign = {"data": {"password": PASSWORD}, "headers": {"sec-fetch-site": "cross-site"}}
    assert (await web.request("POST", "/webui/login", **foreign)).status == 403
    assert not bot.runtime.config.settings.function_calling_disable
    await web.request("POST", SWITCH, data=signed, headers={"origin": bot.url})
    assert bot.runtime.config.settings.function_calling_disable == ("list_skills",)


async def test_a_huge_login_is_refused_unread(stranger):
    assert (await stranger.login("x" * 20_000)).status == 413


async def test_every_linked_page_shows_strangers_text_as_text_and_no_key(bot, web):
    markup = '<b onclick="x">\'{{7*7}}'
    bot.model.queue(fail(401, f"Incorrect API key: {KEY}"))
    await bot.ask(markup, name=markup, group_name=markup)
    waiting, seen, showing = ["/webui/"], set(), set()
    while waiting:
        if (path := (address := waiting.pop()).partition("?")[0]) in seen:
            continue
        seen.add(path)
        reply = await web.request("GET", address)
        assert reply.status == 200, address
        assert "default-src 'none'; script-src 'self';" in reply.headers["content-security-policy"]
        if "html" not in reply.headers["content-type"]:
            continue
        tags = reply.find()
        assert not [t for t in tags if t.keys() & {"onclick", "style"} or t["tag"] == "style"]
        assert KEY not in reply.html, address
        showing |= {path} if markup in reply.text else set()
        links = (tag["href"].partition("#")[0] for tag in tags if tag["tag"] == "a")
        waiting += [link for link in links if link.startswith("/webui/")]
    assert {"/webui/agent/functions", "/webui/agent/skills", "/webui/sandbox"} <= seen
    assert {"/webui/runs", "/webui/chats", "/webui/chats/lines"} <= showing


async def test_a_key_pasted_into_a_chat_is_hidden_in_its_lines_and_traces(bot, web):
    bot.model.queue(call("stop_thinking"))
    await bot.ask(f"我的密钥是 {KEY}")
    run = await bot.last_run()
    for path in ("chats", "chats/lines?chat=group:1", "runs", f"runs/{run.id}"):
        reply = await web.request("GET", f"/webui/{path}")
        assert "我的密钥是 ***" in reply.text
        assert KEY not in reply.html
