import json
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.memory.importing import import_lines, read_line
from tests.features.memory.history import GROUP, add, found, jsonl

ROW = {"chat": "group:1", "id": "7", "time": "2024-05-01T20:00:00", "user_id": "21"}
ROW |= {"name": "阿青", "text": "吃火锅"}


async def load(bot, data, **options):
    path = bot.data / "lines.jsonl"
    path.write_bytes(data)
    return await import_lines(bot.runtime.config, bot.runtime.store, path, **options)


async def test_the_same_line_saved_another_way_adds_nothing(bot):
    add(bot, "老周: 同一个平台 id", alias="7")
    assert (await load(bot, jsonl([ROW]).encode())).added == 1
    loose = {key.upper(): value for key, value in (ROW | {"id": 7, "user_id": 21}).items()}
    loose["TIME"] = "2024/5/1 20:00"
    for encoding in ("gbk", "utf-16", "utf-8-sig"):
        result = await load(bot, jsonl([loose]).replace("\n", "\r\n\r\n").encode(encoding))
        assert (result.added, result.known, result.problems) == (0, 1, [])
    assert (await bot.lines(GROUP))[0].time == 1714564800
    assert (await bot.services.memory.census(GROUP)).waiting == 1


async def test_bad_lines_are_reported_by_number_and_the_rest_kept(bot):
    bad = [ROW | {"text": "别的"}, ROW | {"time": "昨天"}, {"chat": "group:1"}, []]
    result = await load(bot, (jsonl([ROW, *bad]) + '{"chat"："x"}').encode(), digest=True)
    causes = ["2 行：id“7”", "3 行：time", "4 行：缺少 id", "5 行：每一行", "6 行：不是有效的 JSON"]
    assert all(cause in problem for cause, problem in zip(causes, result.problems, strict=True))
    assert "外面不加 [ ]" in (await load(bot, json.dumps([ROW], indent=1).encode())).problems[0]
    assert await found(bot, "火锅") == ["吃火锅"]
    assert (await bot.services.memory.census(GROUP)).waiting == 1


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(list(ROW)), st.none() | st.floats() | st.text() | st.lists(st.integers()))
def test_any_value_is_read_or_refused_in_words(key, value):
    try:
        line = read_line(json.dumps(ROW | {key: value}), ZoneInfo("UTC"))
    except UserError as error:
        assert key in str(error) or "会话" in str(error)
    else:
        assert line.alias and line.user_id and line.time > 0
