import pytest

from qunyou.testing.model import fail
from tests.features.memory.history import add, found
from tests.harness import configure

CAT = "我家年糕是只橘猫"


def embedder(width):
    return lambda text: [float("猫" in text or "宠物" in text), 0.3, *[0.0] * (width - 2)]


@pytest.fixture
async def bot(start_bot, model):
    model.embed = embedder(8)
    bot = await start_bot(models=[{"model": "e", "type": "embedding"}])
    add(bot, f"小满: {CAT}", ago=9000)
    add(bot, "老周: 明天下雨", "老周: 记得带伞", ago=5000)
    await bot.runtime.store.database.flush()
    await bot.services.memory.vectors.tick()
    return bot


async def test_other_words_find_a_line_which_is_embedded_once(bot, model):
    await bot.services.memory.vectors.tick()
    assert await found(bot, "宠物") == [CAT]
    assert [CAT in batch for batch in model.embedded] == [True, False]


@pytest.mark.parametrize("name", ["e", "another"])
async def test_another_width_or_model_loses_nothing_and_is_rebuilt(bot, model, name):
    await bot.stop()
    model.embed = embedder(16)
    configure(bot.data, model, [{"model": name, "type": "embedding"}])
    await bot.start()
    assert await found(bot, "年糕") == [CAT]
    await bot.services.memory.vectors.tick()
    assert await found(bot, "宠物") == [CAT]


async def test_words_still_work_when_the_model_is_down(bot, model):
    model.embed = lambda _: fail(400)
    assert await found(bot, "年糕") == [CAT]
    assert "vectors" in bot.runtime.alerts.active
