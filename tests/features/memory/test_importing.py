import json
import tracemalloc
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.memory import importing, rows
from qunyou.features.memory.rows import read_line
from tests.features.memory.history import GROUP, add, found, import_lines, jsonl
from tests.harness import until

ROW = {"chat": "group:1", "id": "7", "time": "2024-05-01T20:00:00", "user_id": "21"}
ROW |= {"name": "阿青", "text": "吃火锅"}


async def load(bot, data):
    path = bot.data / "lines.jsonl"
    path.write_bytes(data)
    return await import_lines(bot.runtime.config, bot.runtime.store, path)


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
    result = await load(bot, (jsonl([ROW, *bad]) + '{"chat"："x"}').encode())
    causes = ["2 行：id“7”", "3 行：time", "4 行：缺少 id", "5 行：每一行", "6 行：不是有效的 JSON"]
    assert all(cause in problem for cause, problem in zip(causes, result.problems, strict=True))
    assert "外面不加 [ ]" in (await load(bot, json.dumps([ROW], indent=1).encode())).problems[0]
    assert await found(bot, "火锅") == ["吃火锅"]


def many(count, text="第{}句"):
    """Newest first, as some programs write them."""
    times = ({"id": n, "time": f"2024-05-01T20:{n // 60:02}:{n % 60:02}"} for n in range(count))
    return jsonl([ROW | row | {"text": text.format(row["id"])} for row in times][::-1])


async def test_a_file_is_never_held_in_memory(bot, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROW_CHARS", 30_000)
    path = bot.data / "lines.jsonl"
    await load(bot, jsonl([ROW | {"id": "first"}]).encode())
    path.write_text(many(400, "{}" + " " * 19_000) + "长" * 2_000_000 + "\n[]" * 30, "utf-8")
    tracemalloc.start()
    result = await import_lines(bot.runtime.config, bot.runtime.store, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.added, result.bad, len(result.problems)) == (400, 31, 20)
    assert peak < path.stat().st_size / 4


async def test_the_encoding_shows_only_late_in_a_file(bot, monkeypatch):
    monkeypatch.setattr("qunyou.config.files.SAMPLE_BYTES", 256)
    plain = many(20, "line {}").replace("阿青", "Qing")
    late = jsonl([ROW | {"id": "x", "text": "今天晚上大家一起去吃火锅吧"}])
    assert (await load(bot, (plain + late).encode("gbk"))).added == 21
    assert await found(bot, "火锅") == ["今天晚上大家一起去吃火锅吧"]
    mixed = await load(bot, many(200).encode() + late.encode("gbk"))
    assert (mixed.added, mixed.problems) == (180, ["第 201 行：混有别的编码，或者被截断了"])


async def test_an_import_on_the_page_goes_in_short_steps_and_can_be_cut_off(bot, web, monkeypatch):
    monkeypatch.setattr(importing, "STEP_CHARS", 400)
    upload, file, steps = bot.services.memory.upload, ("旧.jsonl", many(300).encode()), []
    bot.runtime.store.lines.on_insert.append(lambda _, lines: steps.append(len(lines)))
    assert "正在导入" in (await web.post("/webui/memory/import", file=file)).text
    await until(lambda: steps)
    await upload.stop()
    assert "没有导入完" in (await web.get("/webui/memory/import")).text
    assert 0 < sum(steps) < 300
    await web.post("/webui/memory/import", file=file)
    await until(lambda: not upload.running)
    assert "条原来就有" in (await web.get("/webui/memory/import")).text
    assert [line.text for line in await bot.lines(GROUP)] == [f"第{n}句" for n in range(300)]
    assert (max(steps), (await bot.services.memory.census(GROUP)).lines) == (10, {"21": 300})


async def test_importing_again_brings_back_nothing_that_was_forgotten(bot, web):
    data = jsonl([ROW, ROW | {"id": "8", "user_id": "22"}, ROW | {"id": "9", "user_id": "23"}])
    await load(bot, data.encode())
    await bot.qq.group(1, 21, "/agent.forget")
    await bot.idle()
    await web.post("/webui/memory/forget-person", chat="group:1", user="22")
    assert str(await load(bot, data.encode())).startswith("导入了 0 条，1 条原来就有，2 条已被删除")
    await web.post("/webui/memory/forget-chat", chat="group:1")
    await load(bot, data.encode())
    assert [line.user_id for line in await bot.lines(GROUP)] == ["22", "23"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(list(ROW)), st.none() | st.floats() | st.text() | st.lists(st.integers()))
def test_any_value_is_read_or_refused_in_words(key, value):
    try:
        line = read_line(json.dumps(ROW | {key: value}), ZoneInfo("UTC"))
    except UserError as error:
        assert key in str(error) or "会话" in str(error)
    else:
        assert line.alias and line.user_id and line.time > 0
