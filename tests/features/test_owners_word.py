"""What the owner corrected, approved or rejected outlives the lines that it came from."""

import pytest

from qunyou.features import stickers
from tests.features.memory.history import digest, fact, found
from tests.harness import group, until
from tests.pictures import picture


@pytest.mark.parametrize(
    ("reason", "left"),
    [("recall", 1), ("retention", 1), ("refusal", 1), ("opt-out", 0), ("owner", 1)],
)
async def test_a_corrected_fact(bot, web, reason, left):
    await bot.qq.group(1, 20001, "我住杭州", name="阿青")
    await bot.idle()
    (line,) = await bot.lines(group(1))
    await digest(bot, fact("阿青", "住址", "住在杭州", 1))
    (note,) = await bot.services.memory.notes(group(1), "fact")
    await web.post("/webui/memory/correct", chat="group:1", id=note.id, text="住在余杭")
    await bot.runtime.store.lines.forget([line.id], reason)
    assert await found(bot, "余杭") == ["住在余杭"] * left
    assert ("住在余杭" in (await web.get("/webui/memory/facts", chat="group:1")).text) == left


@pytest.mark.parametrize("reason", ["recall", "retention"])
async def test_stickers_that_the_owner_decided_on(start_bot, monkeypatch, reason):
    monkeypatch.setattr(stickers, "COLLECT_SECONDS", 0.01)
    bot = await start_bot()
    qq, service = bot.qq, bot.services.stickers
    for colour in ("red", "green", "blue") * 3:
        await qq.group(1, 20001, qq.image(picture(colour), sticker=True))
    await until(lambda: service.rows.count("pending") == 3)
    approved, rejected, _ = await service.rows.all("pending")
    await service.approve(approved.id, "开心")
    await service.remove(rejected.id)
    await bot.runtime.store.lines.forget([line.id for line in await bot.lines(group(1))], reason)
    assert [service.rows.count(state) for state in ("approved", "rejected", "pending")] == [1, 1, 0]
