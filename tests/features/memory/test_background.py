import json

import pytest

from tests.features.memory.history import jsonl, rows
from tests.harness import cli, group, write


@pytest.fixture
def no_background_work():
    """Here the timers run."""


async def test_import_and_search_while_the_bot_runs(bot, tmp_path):
    history, batch = tmp_path / "history.jsonl", tmp_path / "batch.jsonl"
    write(history, jsonl(rows()) + "坏的一行\n")
    await bot.qq.group(1, 30, "我也养猫")
    status, out, err = await cli(bot.data, "memory", "import", history)
    assert (status, "导入了 18 条" in out, "第 19 行" in err) == (1, True, True)

    queries = [{"query": "橘猫", "limit": 1}, {"query": "猫", "person_name": "无名氏"}]
    queries += [{"query": "", "mode": "time", "time_start": "昨晚", "time_end": "昨晚"}]
    write(batch, jsonl({"chat": "group:1"} | query for query in queries))
    status, out, _ = await cli(bot.data, "memory", "search", "--batch", batch)
    ids = [[hit["id"] for hit in json.loads(line)["hits"]] for line in out.splitlines()]
    assert status == 0
    assert ids[:2] == [["40-0"], []]
    assert ids[2][:3] == ["1-0", "1-1", "1-2"]

    _, out, _ = await cli(bot.data, "memory", "search", "--chat", "group:1", "我也养猫")
    assert "我也养猫" in out


async def test_a_silent_bot_digests_and_then_knows_the_asker(bot, model):
    fact = {"who": "阿青", "topic": "职业", "text": "是兽医", "lines": [1]}
    model.queue({"facts": [fact]}, role="memory")
    for number in range(80):
        await bot.qq.group(1, 21, f"在宠物医院上班的第 {number} 天", name="阿青")
    await model.wait(1, "memory")
    while not await bot.services.memory.notes(group(1), "fact"):
        await bot.heard()
    assert not bot.qq.sent
    await bot.ask("你好", user=21, name="阿青")
    assert "关于阿青：是兽医" in model.requests[-1].text
    assert len(model.requests) == 2
