import contextlib

import pytest
import yaml

from qunyou.app import open_runtime
from qunyou.config.environment import Environment
from qunyou.llm.types import Request
from qunyou.testing import ScriptedModel
from tests.harness import write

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

    def __init__(self, runtime, server):
        self.server, self.told = server, []
        self.config, self.store, self.http = runtime.config, runtime.store, runtime.http
        self.models, self.alerts = runtime.models, runtime.alerts
        self.alerts.listeners.append(lambda alert: alert.tell and self.told.append(alert.text))

    async def offer(self, *models, **provider):
        entry = {"url": self.server.url, "api_key": self.key, "models": list(models)} | provider
        write(self.config.paths.providers, yaml.safe_dump({"vendor": entry}))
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
def vendor():
    return ""


@pytest.fixture
async def server(vendor):
    async with ScriptedModel(vendor) as server:
        yield server


@pytest.fixture
def open_desk(tmp_path, server):
    """Each one shares only the data folder with the others, as another process would."""

    @contextlib.asynccontextmanager
    async def opened():
        async with open_runtime(tmp_path, Environment(), features=[]) as runtime:
            yield Desk(runtime, server)

    return opened


@pytest.fixture
async def desk(open_desk, monkeypatch):
    monkeypatch.setattr("qunyou.llm.client.BACKOFF_SECONDS", (0.001, 0.001))
    async with open_desk() as desk:
        await desk.offer("main")
        yield desk
