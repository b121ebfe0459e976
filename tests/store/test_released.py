"""What a released version wrote opens whole. `released/make.py` made the fixtures with it."""

import shutil
from pathlib import Path

import pytest

from qunyou.testing import call
from tests.harness import KEY, cli, group, private, write

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("kind", ["data", "backup"])
async def test_format_1_opens_whole(kind, data, model, start_bot):
    archive = RELEASED / f"format-1-{kind}.zip"
    if kind == "data":
        shutil.unpack_archive(archive, data)
    else:
        status, *said = await cli(data, "restore", archive)
        assert status == 0, said
    provider = {"url": model.url, "api_key": KEY, "models": [{"model": "chat", "type": "chat"}]}
    write(data / "config/system/provider.yml", {"test": provider})
    bot = await start_bot(configured=False)

    model.queue(
        call("query_memory", query="花生") + call("call", function="list_reminders", args={})
    )
    assert await bot.ask("灯塔是谁在看", name="阿杰", message_id=1)

    asked = model.requests[-1]
    for kept in ("海边小镇的邮差", "守夜人叫老钟", "少说废话", "备用钥匙在花盆下面"):
        assert kept in asked.text
    assert "对花生过敏" in asked.results[0]
    assert "交房租" in asked.results[1]
    said = [line.text.removeprefix("@小月 ") for line in await bot.lines(group(1))]
    assert said[:5] == ["备用钥匙在花盆下面", "提醒我", "收到", "记住", "收到"]
    assert [line.text for line in await bot.lines(private(20001))] == ["私聊里的话", "收到"]
    assert len(await bot.runtime.store.runs.page(10)) == 4
