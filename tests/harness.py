"""A bot for tests: in this process, or as a real one. Only QQ and the model are faked."""

import asyncio
import contextlib
import json
import os
import socket
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import fastapi.dependencies.models
import nonebot
import uvicorn
from nonebot.adapters.onebot.v11 import Adapter
from nonebot.config import Config, Env
from nonebot.drivers.fastapi import Driver

from qunyou.adapters.onebot import OneBotIntake
from qunyou.adapters.routes import Routes
from qunyou.agent.importing import Upload, import_upload
from qunyou.app import FEATURES, open_runtime
from qunyou.chat.types import Chat
from qunyou.cli.server import listen
from qunyou.config.environment import Environment
from qunyou.testing import FakeQQ

ROOT = Path(__file__).parents[1]
TOKEN = "test-token"
PASSWORD = "test-password-1"
KEY = "sk-test-0123456789abcdef"
SELF, OWNER = 10000, 10001
VARIABLES = {
    "ONEBOT_ACCESS_TOKEN": TOKEN,
    "SUPERUSERS": f'["{OWNER}"]',
    "QUNYOU_PASSWORD": PASSWORD,
}
LIMITS = ("user_replies_per_minute", "user_replies_per_day", "chat_sends_per_minute")
UNHURRIED = {
    "reply_inter_message_delay": 0,
    "limits": dict.fromkeys((*LIMITS, "account_sends_per_second"), 0),
}


def group(number):
    return Chat("group", str(number))


def private(number):
    return Chat("private", str(number))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def configure(data, model, models=(), **settings):
    """Point a data folder at the scripted model, if any, with pacing and quotas lifted."""
    write(data / "config/plugins/agent_config.json", UNHURRIED | settings)
    if model:
        listed = [{"model": "chat", "type": "chat"}, *models]
        provider = {"url": model.url, "api_key": KEY, "models": listed}
        write(data / "config/system/provider.yml", {"test": provider})


async def until(condition, seconds=30):
    """Wait until `condition()` is true, and return its value."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


def stored_text(data):
    """Every value of every table, for tests that something is nowhere."""
    with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as database:
        listing = "select name from sqlite_master where type = 'table' and rootpage"
        tables = database.execute(listing).fetchall()
        rows = [row for (name,) in tables for row in database.execute(f'select * from "{name}"')]
    return "\n".join(_readable(value) for row in rows for value in row)


def _readable(value):
    if isinstance(value, bytes):
        return value.decode(errors="ignore")
    with contextlib.suppress(ValueError, TypeError):
        return json.dumps(json.loads(value), ensure_ascii=False)
    return str(value)


class Bot:
    """The whole bot in this process: real WebSocket, NoneBot adapter, WebUI and SQLite file."""

    def __init__(self, data, model):
        self.data, self.model = data, model
        self._stack = contextlib.AsyncExitStack()

    async def start(self, variables=None, *, connect=True, features=FEATURES):
        opening = open_runtime(
            self.data, Environment.of(VARIABLES | (variables or {})), features=features
        )
        self.runtime = await self._stack.enter_async_context(opening)
        port = await self._stack.enter_async_context(_serving(self.runtime))
        self.url, self.ws_url = f"http://127.0.0.1:{port}", f"ws://127.0.0.1:{port}/onebot/v11/ws"
        services = {feature.name: service for feature, service in self.runtime.services.items()}
        self.services = SimpleNamespace(**services)
        self.runtime.serve()
        self.qq = await self.connect(SELF) if connect else None
        return self

    async def connect(self, self_id, history=None, **options):
        """`history` is an earlier client, whose messages this one has too."""
        client = FakeQQ(self.ws_url, self.runtime.config.onebot_token, self_id=self_id, **options)
        if history:
            client.messages, client._ids = history.messages, history._ids
        qq = await self._stack.enter_async_context(client)
        await until(lambda: str(self_id) in self.runtime.accounts.connected)
        return qq

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    def set(self, chat=None, **settings):
        self.runtime.config.update(settings, chat)

    async def heard(self, qq=None):
        """Wait until all that the client has pushed so far has been taken in."""
        qq = qq or self.qq
        link = self.runtime.accounts.connected[str(qq.self_id)]
        before = link.heartbeat_due
        await qq.push(
            {
                "post_type": "meta_event",
                "meta_event_type": "heartbeat",
                "interval": 1e7,
                "self_id": qq.self_id,
            }
        )
        await until(lambda: link.heartbeat_due not in (before, None))

    async def idle(self):
        """Wait until every message so far has been dealt with, and is in the database."""
        await self.heard()
        await until(lambda: not (self.runtime.agent.busy or self.runtime.router.busy))
        await self.runtime.store.database.write(lambda _: None)

    async def ask(self, text, group=1, user=20001, **fields):
        """Mention the bot, or with `group=None` write in private; return the texts it sent."""
        before = len(self.qq.sent)
        if group:
            await self.qq.group(group, user, self.qq.at(), f" {text}", **fields)
        else:
            await self.qq.private(user, text, **fields)
        await self.idle()
        here = (group, None if group else user)
        return [s.text for s in self.qq.sent[before:] if (s.group_id, s.user_id) == here]

    async def upload(self, name, data=None, use=False):
        """Without `data`, `name` is the path of a file or a folder."""
        upload = Upload.at(name, use=use) if data is None else Upload(name, data, use=use)
        return await import_upload(self.runtime.hooks.importers, upload)

    async def lines(self, chat):
        """Oldest first, hidden ones too."""
        return (await self.runtime.store.lines.page(chat, 1000))[::-1]

    async def last_run(self, chat=None):
        (run,) = await self.runtime.store.runs.page(1, chat)
        return await self.runtime.store.runs.get(run.id)


class _Server(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()

    async def main_loop(self):
        await self.stopping.wait()


@contextlib.asynccontextmanager
async def _serving(runtime):
    """NoneBot keeps its driver in globals, which each bot here sets afresh."""
    nonebot.logger.remove()
    config = Config(_env_file=None, onebot_access_token=runtime.config.onebot_token)
    driver = nonebot._driver = Driver(Env(_env_file=None), config)
    Driver._bot_connection_hook.clear()
    Driver._bot_disconnection_hook.clear()
    adapter = Adapter(driver)
    Routes(driver.server_app, publish=False, alone=True).runtime = runtime
    OneBotIntake(runtime, adapter, shared=False)
    server = _Server(uvicorn.Config(driver.asgi, log_config=None, timeout_graceful_shutdown=1))
    server.stopping = asyncio.Event()
    with listen("127.0.0.1", 0) as listener:
        runtime.accounts.address = listener.getsockname()
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await until(lambda: server.started or serving.done())
            yield runtime.accounts.address[1]
        finally:
            server.stopping.set()
            await serving
            # FastAPI caches facts about each endpoint, which would keep every bot in memory.
            for cached in vars(fastapi.dependencies.models).values():
                getattr(cached, "cache_clear", tuple)()


def environment(variables=None):
    """For a child process: our variables in place of any that the developer has set."""
    ours = ("QUNYOU_", "ONEBOT_", "SUPERUSERS", "NICKNAME")
    ours += ("PYTHONDONTWRITEBYTECODE",)  # Or each child compiles the whole source again.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    path = os.pathsep.join(str(ROOT / folder) for folder in ("bot", "webui"))
    return inherited | {"PYTHONPATH": path} | (VARIABLES if variables is None else variables)


async def cli(data, *arguments, stdin="", variables=None):
    """Run `qunyou ARGUMENTS --data DATA`; return (status, stdout, stderr)."""
    command = [sys.executable, "-m", "qunyou", *map(str, arguments), "--data", str(data)]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment(variables), cwd=data.parent
    )
    out, err = await process.communicate(stdin.encode())
    return process.returncode, out.decode(), err.decode()


class Process:
    """`qunyou run`, or another `command` that takes its port from `{port}`, as a real process."""

    def __init__(self, data, *options, variables=None, command=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = port = probe.getsockname()[1]
        self.url, self.ws_url = f"http://127.0.0.1:{port}", f"ws://127.0.0.1:{port}/onebot/v11/ws"
        self.data, self._variables = data, variables
        self._log = data.parent / f"process-{port}.log"
        command = command or ["-m", "qunyou", "run", "--port", "{port}", "--data", data, *options]
        self._command = [sys.executable, *(str(x).replace("{port}", str(port)) for x in command)]

    @property
    def output(self):
        return self._log.read_text("utf-8")

    async def __aenter__(self):
        with self._log.open("wb") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self._command,
                stdout=log,
                stderr=log,
                env=environment(self._variables),
                cwd=self.data.parent,
            )
        await until(lambda: "Token" in self.output or self.process.returncode is not None, 90)
        assert self.process.returncode is None, self.output
        return self

    async def __aexit__(self, *_):
        if self.process.returncode is None:
            self.process.terminate()
        await self.process.wait()

    def qq(self, token=TOKEN, **options):
        return FakeQQ(self.ws_url, token, **options)


class Held:
    """A scripted answer that is given only when the test lets it go."""

    def __init__(self, answer):
        self._answer, self.asked, self._released = answer, asyncio.Event(), asyncio.Event()

    async def __call__(self, _):
        self.asked.set()
        await self._released.wait()
        return self._answer

    def release(self):
        self._released.set()


def saved_settings(data):
    return json.loads((data / "config/plugins/agent_config.json").read_text("utf-8"))
