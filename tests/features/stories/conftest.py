import pytest

from tests.features.stories.play import set_up, summarise


@pytest.fixture
async def bot(start_bot, model):
    bot = await start_bot()
    model.always(summarise, role="memory")
    await set_up(bot, alternate_greetings=["雨停了"])
    return bot
