import pytest

from qunyou.testing import ScriptedModel
from tests.browser import *  # noqa: F403
from tests.harness import Bot, configure


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
async def model():
    async with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
async def start_bot(data, model):
    """`await start_bot(models=[...], **settings)`; `configured=False` leaves the folder empty."""
    bot = Bot(data, model)

    async def start(*, configured=True, variables=None, **settings):
        if configured:
            configure(data, model, **settings)
        return await bot.start(variables)

    yield start
    await bot.stop()


@pytest.fixture
async def bot(start_bot):
    return await start_bot()


@pytest.fixture
def qq(bot):
    return bot.qq
