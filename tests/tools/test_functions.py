"""From a Python function to its schema, and from a model's arguments to its result."""

import asyncio
import json
import sys
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from qunyou import Context, FunctionPlugin
from qunyou.chat.types import Access
from tests.harness import until
from tests.tools.support import GROUP, bare, told


@pytest.fixture
def declared(tmp_path):
    def declare(handler, timeout=30, **options):
        tools, config = bare(tmp_path)
        config.update({"function_timeout": timeout})
        plugin = FunctionPlugin("test")
        plugin.function(**options)(handler)
        tools.add(plugin)
        return tools

    return declare


class Point(BaseModel):
    x: int


async def plan(
    ctx: Context,
    json: Annotated[str, "去哪"],
    pace: Literal["快", "慢"] | None = None,
    days: int = Field(3, ge=1),
    stops: list[Point] | None = None,
):
    """排行程。

    Args:
        pace: 节奏，
            可以不填
    Returns:
        行程
    """
    return [json, pace, days, [stop.x for stop in stops or ()]]


def test_the_schema_is_compact_and_has_one_type_on_every_node(declared):
    point = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
    properties = {
        "json": {"type": "string", "description": "去哪"},
        "pace": {"type": "string", "description": "节奏， 可以不填", "enum": ["快", "慢"]},
        "days": {"type": "integer", "default": 3, "minimum": 1},
        "stops": {"type": "array", "items": point},
    }
    [tool] = declared(plan).offer(GROUP).tools
    assert tool["function"] == {
        "name": "plan",
        "description": "排行程。",
        "parameters": {"type": "object", "properties": properties, "required": ["json"]},
    }


async def test_arguments_are_taken_as_models_really_send_them(declared):
    arguments = {"json": 7, "pace": None, "days": "2", "stops": '[{"x": 1}]'}
    assert await told(declared(plan), "plan", arguments) == '["7",null,2,[1]]'


@pytest.mark.parametrize("blank", ["", " ", "null", "None", "N/A", "NULL"])
async def test_a_blank_is_not_given_unless_it_is_required_or_a_choice(declared, blank):
    class Stop(BaseModel):
        name: str
        hours: int = 1

    def tour(to: str, stops: list[Stop], days: int = 3, meal: Literal["all", "None"] = "all"):
        return [to, stops[0].name, stops[0].hours, days, meal]

    stops = json.dumps([{"name": blank, "hours": blank}])
    arguments = {"to": blank, "stops": stops, "days": blank, "meal": blank, "stray": blank}
    result = json.loads(await told(declared(tour), "tour", arguments))
    assert result == [blank, blank, 1, 3, "None" if blank == "None" else "all"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "json 不能缺少"),
        ({"json": "a", "days": 0}, "days 不能小于 1"),
        ({"json": "a", "stops": "[oops"}, "stops 应该是列表"),
        ({"json": "a", "speed": 1}, "没有 speed"),
    ],
)
async def test_wrong_arguments_get_the_parameter_list_back(declared, arguments, cause):
    answer = await told(declared(plan), "plan", arguments)
    assert cause in answer
    assert "json（文字，必填）去哪" in answer
    assert "days（整数，默认 3）" in answer


def test_line_names_the_person_unless_the_function_has_such_a_parameter(declared):
    def goto(line: int): ...

    acting = declared(plan).resolve(GROUP, "plan", {"json": "a", "line": "#4"}, Access.MEMBER)
    own = declared(goto).resolve(GROUP, "goto", {"line": 4}, Access.MEMBER)
    assert (acting.line, acting.arguments) == (4, {"json": "a"})
    assert (own.line, own.arguments) == (None, {"line": 4})


async def test_a_plain_function_runs_off_the_event_loop(declared):
    def where():
        return threading.current_thread() is threading.main_thread()

    assert await told(declared(where), "where") == "false"


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ValueError("太大了"), "功能 fails 出错：太大了"),
        (KeyError("sk-secret"), "功能 fails 出错：KeyError"),
        (SystemExit(1), "功能 fails 出错：SystemExit"),
        (asyncio.CancelledError(), "功能 fails 出错：CancelledError"),
    ],
)
async def test_whatever_is_raised_becomes_a_result(declared, error, text):
    async def fails():
        raise error

    assert await told(declared(fails), "fails") == text


async def test_exiting_in_a_plain_function_ends_only_the_call(declared):
    def leave():
        sys.exit(1)

    assert "出错" in await told(declared(leave), "leave")


async def test_a_hanging_function_times_out(declared):
    async def hang():
        await asyncio.Event().wait()

    assert await told(declared(hang, 0.05), "hang") == "功能 hang 超时：0.05 秒内没有结果"


async def test_a_busy_loop_times_out_and_its_thread_ends(declared):
    threads = []

    def spin():
        threads.append(threading.current_thread())
        while True:
            pass

    assert "超时" in await told(declared(spin, 0.1), "spin")
    await until(lambda: threads and not threads[0].is_alive())


async def test_cancelling_the_run_cancels_the_call(declared):
    started = asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    run = asyncio.create_task(told(declared(hang), "hang"))
    await started.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run


async def test_a_huge_result_is_cut_and_says_so(declared):
    async def flood():
        return "\ud800" + "长" * 99_999

    answer = await told(declared(flood), "flood")
    assert len(answer.encode().decode()) < 12_100
    assert "88000 字已截断" in answer


async def test_a_failing_needs_makes_only_its_function_unavailable(declared):
    answer = await told(declared(plan, needs=lambda settings: settings.nope), "plan")
    assert answer == "功能 plan 当前不可用：检查使用条件时出错：AttributeError"


def test_bad_declarations_name_their_cause():
    def 掷(): ...

    def spread(*names): ...

    plugin = FunctionPlugin("test")
    with pytest.raises(ValueError, match="英文字母"):
        plugin.function()(掷)
    with pytest.raises(ValueError, match="names"):
        plugin.function()(spread)
    with pytest.raises(ValueError, match="member、admin、owner"):
        plugin.function(access="root")
    with pytest.raises(ValueError, match="不能为空"):
        FunctionPlugin(" ")
