import pytest

from qunyou.features.moving.move import Move
from tests.features.moving.old_bots import SECRETS
from tests.harness import UNHURRIED, Bot, write


@pytest.fixture
async def new(data, model):
    """A bot as it is just after installing, with no model, owner, token or QQ."""
    write(data / "config/plugins/agent_config.json", UNHURRIED)
    bot = Bot(data, model)
    await bot.start({"ONEBOT_ACCESS_TOKEN": "", "SUPERUSERS": ""}, connect=False)
    yield bot
    await bot.stop()


@pytest.fixture
def move():
    async def run(bot, path, *facts_to, dry=False):
        """Returns what the owner reads."""
        await (one := Move(bot.services.moving._bot, path, dry, facts_to)).run()
        assert not any(secret in str(one.report) for secret in SECRETS)
        return str(one.report)

    return run
