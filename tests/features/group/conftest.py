import pytest

from qunyou.features.group import actions, welcome
from tests.features.group.support import join
from tests.harness import Bot, configure


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(actions, "NOTICE_SECONDS", 0.02)
    monkeypatch.setattr(welcome, "PAUSE_SECONDS", 0.1)


@pytest.fixture
def client():
    return "napcat"


@pytest.fixture
async def bot(data, model, client):
    """In group 1, where it is an admin."""
    configure(data, model)
    bot = Bot(data, model)
    await join(await bot.start(connect=False), client)
    yield bot
    await bot.stop()
