import gc
from functools import partialmethod

import jinja2
import pytest

from qunyou.testing import ScriptedModel
from tests.browser import *  # noqa: F403
from tests.clock import clock  # noqa: F401
from tests.harness import Bot, configure


def pytest_collection_finish():
    """The modules stay to the end, so the collector need not look through them again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _templates_compile_once(tmp_path_factory):
    """Each bot would compile the console's templates again, which costs more than its start."""
    cache = jinja2.FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))
    with pytest.MonkeyPatch.context() as patch:
        caching = partialmethod(jinja2.Environment.__init__, bytecode_cache=cache)
        patch.setattr(jinja2.Environment, "__init__", caching)
        yield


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
