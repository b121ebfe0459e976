import pytest
import yaml

from qunyou.chat.alerts import Alerts
from qunyou.config.current import Config
from qunyou.config.files import write_file
from qunyou.config.paths import Paths
from qunyou.llm.http import Http
from qunyou.llm.models import Models
from qunyou.llm.types import Request
from qunyou.store.store import Store
from qunyou.testing import ScriptedModel

SEARCH = {
    "type": "function",
    "function": {
        "name": "search",
        "parameters": {"type": "object", "properties": {"query": {"type": "string"}}},
    },
}


class Desk:
    """`Models` over a real database and the scripted server."""

    key = "first-key-0123456789"

    def __init__(self, folder, server):
        self.server, self.alerts, self.http, self.told = server, Alerts(), Http(), []
        self.alerts.listeners.append(lambda alert: alert.tell and self.told.append(alert.text))
        self.config = Config(Paths(folder))
        self.store = Store(self.config.paths, self.alerts)
        self.models = Models(self.config, self.store, self.alerts, self.http)

    async def offer(self, *models, **provider):
        entry = {"url": self.server.url, "api_key": self.key, "models": list(models)} | provider
        write_file(self.config.paths.providers, yaml.safe_dump({"vendor": entry}))
        return await self.models.reload()

    async def ask(self, *later, role="think", tools=(SEARCH,), **options):
        messages = [{"role": "system", "content": "规则"}, {"role": "user", "content": "在吗"}]
        request = Request(role, "测试", [*messages, *later], tools=tools, **options)
        return await self.models.ask(request)

    async def follow(self, answer, result="结果"):
        results = [{"role": "tool", "tool_call_id": c.id, "content": result} for c in answer.calls]
        return await self.ask(answer.message, *results)

    @property
    def sent(self):
        return self.server.requests[-1].body


@pytest.fixture
async def server():
    async with ScriptedModel() as server:
        yield server


@pytest.fixture
async def desk(tmp_path, server, monkeypatch):
    monkeypatch.setattr("qunyou.llm.client.BACKOFF_SECONDS", (0.001, 0.001))
    desk = Desk(tmp_path, server)
    await desk.offer("main")
    yield desk
    await desk.http.close()
    await desk.store.close()
