"""Messages and Responses, and what single vendors need. The sources are in test_vendors.py."""

import json

import pytest

from qunyou.llm.types import ModelError, Request
from qunyou.testing import Fault, call, fail, say
from tests.llm.conftest import SEARCH

ANTHROPIC = pytest.mark.parametrize("vendor", ["anthropic"])
RESPONSES = pytest.mark.parametrize("vendor", ["openai_responses"])
BOTH = pytest.mark.parametrize("vendor", ["anthropic", "openai_responses"])
LOOKUP = say("查一下") + call("search", query="天气") + call("search")


@pytest.fixture
def offer(desk, server, vendor):
    async def offered(model=server.names[0], thinking=(), **entry):
        await desk.offer({"model": model, **entry}, provider_type=vendor)
        desk.config.update({"model_thinking": list(thinking)})

    return offered


@ANTHROPIC
@pytest.mark.parametrize(
    ("model", "off", "on"),
    [
        ("claude-haiku-4-5", "disabled", "enabled"),
        ("claude-sonnet-4-6", "disabled", "adaptive"),
        ("claude-sonnet-5-5", "between_tools", "adaptive"),
        ("claude-opus-5-5", None, "adaptive"),
    ],
)
async def test_each_claude_gets_the_switch_and_the_sampling_it_takes(
    desk, server, offer, model, off, on
):
    await offer(model, ["chat"], temperature=1.3)
    prefill, sampling = {"role": "assistant", "content": "好的"}, {"top_p": 0.9, "max_tokens": 300}
    for role, kind in (("chat", on), ("think", off)):
        await desk.ask(prefill, role=role, sampling=sampling)
        assert desk.sent.get("thinking", {}).get("type") == kind and desk.sent["tools"]
    assert desk.sent.get("temperature") == (1 if off == "disabled" else None)
    assert ("output_config" in desk.sent) == (off is None)
    assert (desk.sent["messages"][-1]["role"] == "assistant") == ("haiku" in model)


@pytest.mark.parametrize(("kind", "mark"), [("openai", {}), ("moonshot", {"partial": True})])
async def test_a_prefill_is_flagged_where_the_provider_needs_that(desk, kind, mark):
    await desk.offer({"model": "m"}, provider_type=kind)
    await desk.ask(prefill := {"role": "assistant", "content": "好的"}, role="chat", tools=())
    assert desk.sent["messages"][-1] == prefill | mark


@BOTH
@pytest.mark.parametrize("stream", [False, True])
async def test_thinking_is_echoed_as_received_and_never_said(desk, server, offer, stream):
    await offer(thinking=["think"], stream=stream)
    server.queue(LOOKUP)
    answer = await desk.ask()
    assert answer.text == "查一下" and [c.arguments for c in answer.calls] == [
        {"query": "天气"},
        {},
    ]
    await desk.follow(answer, "晴")
    items = desk.sent.get("input", [])[1:] or desk.sent["messages"][1]["content"]
    assert items[0].get("signature") or items[0]["encrypted_content"]
    assert "查一下" in str(items[1]) and server.requests[-1].results == ["晴", "晴"]
    spent = desk.models.ledger.today()
    assert (spent.input, spent.output) == (server.usage["input"], server.usage["output"])
    assert not server.refused and desk.sent.get("store", False) is False


@ANTHROPIC
async def test_thinking_is_dropped_for_one_request_when_its_prompt_has_changed(desk, server, offer):
    await offer(thinking=["think"])
    server.queue(LOOKUP)
    answer = await desk.ask()
    results = [{"role": "tool", "tool_call_id": c.id, "content": "晴"} for c in answer.calls]
    await desk.ask({"role": "user", "content": "新的一句"}, answer.message, *results)
    kinds = [block["type"] for block in desk.sent["messages"][1]["content"]]
    assert kinds == ["text", "tool_use", "tool_use"]
    await desk.follow(answer)
    assert desk.sent["messages"][1]["content"][0]["type"] == "thinking"
    assert len(server.refused) == 1


@BOTH
async def test_a_fallback_in_another_protocol_gets_the_steps_as_text(desk, server, offer, vendor):
    await offer(thinking=["think"])
    server.queue(LOOKUP)
    answer = await desk.ask()
    answer.message["_author"] = "another"
    await desk.follow(answer, "晴")
    assert "天气" in server.requests[-1].text and not server.requests[-1].results


@BOTH
async def test_a_cut_answer_is_asked_for_again_and_a_filtered_one_is_refused(desk, server, offer):
    await offer()
    server.queue(say(None, finish_reason="length"), "好", say("半", finish_reason="content_filter"))
    assert (await desk.ask(role="chat", tools=())).text == "好"
    assert 16384 in desk.sent.values()
    with pytest.raises(ModelError, match="审核"):
        await desk.ask()


@ANTHROPIC
async def test_a_call_that_was_cut_never_runs(desk, server, offer):
    await offer(data={"max_tokens": 50})
    server.queue(LOOKUP + call("search", query="半") + say(None, finish_reason="length"))
    assert [bool(made.problem) for made in (await desk.ask()).calls] == [False, False, True]


@BOTH
async def test_a_stream_that_breaks_off_or_reports_an_error_is_tried_again(desk, server, offer):
    await offer(stream=True)
    opening = 'event: ping\ndata: {"type": "ping"}\n\n'
    error = {"type": "error", "code": "server_error", "message": "Overloaded"}
    server.queue(Fault(opening), Fault(f"{opening}data: {json.dumps(error)}\n\n"))
    assert (await desk.ask()).text == "收到" and len(server.requests) == 3


@ANTHROPIC
@pytest.mark.parametrize(("given", "write"), [({}, 12.5), ({"cache_write": 20}, 20)])
async def test_writing_the_cache_costs_more_than_reading_it(desk, server, offer, given, write):
    await offer(pricing={"input": 10, "cache_hit": 1, "output": 0} | given)
    messages = [{"role": "system", "content": "规" * 2000}, {"role": "user", "content": "在吗"}]
    request = Request("chat", "测试", messages, stable=2000)
    first, second = [(await desk.models.ask(request)).usage for _ in range(2)]
    tail = (first.input - 2000) * 10
    assert (first.cached, second.cached, second.input) == (0, 2000, first.input)
    assert first.yuan * 1e6 == pytest.approx(2000 * write + tail)
    assert second.yuan * 1e6 == pytest.approx(2000 + tail)
    assert desk.models.ledger.today().yuan == pytest.approx(first.yuan + second.yuan)


@ANTHROPIC
async def test_a_system_text_that_changes_is_cached_up_to_the_change(desk, offer):
    await offer()
    for clock in ("八点", "九点"):
        messages = [{"role": "system", "content": "规" * 2000 + clock}]
        answer = await desk.models.ask(
            Request("think", "测试", messages, None, [SEARCH], stable=2000)
        )
    assert answer.usage.cached > 2000 and desk.sent["system"][1] == {"type": "text", "text": "九点"}


@ANTHROPIC
async def test_the_cache_is_found_again_after_a_burst_of_lines(desk, offer):
    await offer()
    usages = []
    for count in (15, 70):
        lines = [{"role": "user", "content": f"{n:03}" + "字" * 97} for n in range(count)]
        request = Request("chat", "测试", lines, stable=count * 100)
        usages.append((await desk.models.ask(request)).usage)
    assert usages[1].cached == usages[0].input


@RESPONSES
async def test_a_template_that_wants_turns_gets_them_in_any_protocol(desk, server, offer):
    await offer()
    server.queue(fail(400, "Conversation roles must alternate user/assistant/user/assistant/..."))
    await desk.ask({"role": "user", "content": "喂"})
    assert desk.sent["input"] == [{"role": "user", "content": "在吗\n喂"}] and desk.sent["tools"]


@ANTHROPIC
async def test_a_parameter_with_a_chinese_name_does_not_silence_the_bot(desk, offer):
    await offer()
    roll = {"function": {"name": "roll", "parameters": {"properties": {"面数": {}}}}}
    assert (await desk.ask(tools=[roll])).text and "面数" in str(desk.sent["system"])
    assert "改成英文" in str(desk.alerts.active)


@RESPONSES
async def test_a_model_that_must_reason_reasons_little(desk, offer):
    await offer("gpt-6-astra")
    await desk.ask()
    assert desk.sent["reasoning"] == {"effort": "low"} and desk.sent["tools"]


@pytest.mark.parametrize("vendor", ["openai"])
async def test_gpt_keeps_its_tools_on_chat_completions_or_the_owner_is_told(desk, offer):
    await offer()
    await desk.ask()
    assert desk.sent["tools"] and desk.sent["reasoning_effort"] == "none"
    assert not desk.alerts.active
    for model, thinking, told in (
        ("gpt-5.6", ["think"], "没有深度思考"),
        ("astra", [], "文字协议"),
    ):
        await offer(model, thinking)
        await desk.ask()
        (alert,) = desk.alerts.active.values()
        assert told in alert.text and "Responses" in alert.text


@pytest.mark.parametrize("vendor", ["vllm"])
async def test_merged_lines_keep_their_prefix(desk, server, offer):
    await offer()
    lines = [{"role": "user", "content": text} for text in "甲乙丙"]
    for count in (2, 3):
        await desk.ask(*lines[:count])
    texts = [asked.messages[1]["content"] for asked in server.requests]
    assert texts == ["在吗\n甲\n乙", "在吗\n甲\n乙\n丙"] and len(server.refused) == 1


@pytest.mark.parametrize("vendor", ["ark"])
async def test_arks_multimodal_models_embed_one_text_at_a_time(desk, server, offer):
    """songquanpeng/one-api#2287; erda-project/erda#6770 (`data` is an object)."""
    await offer("ep-20260101", type="embedding")
    server.embed = lambda text: [float(text)]
    assert await desk.models.embed(["1", "2"]) + await desk.models.embed(["3"]) == [[1], [2], [3]]
    assert len(server.refused) == 1 and desk.models.ledger.today().input == 3
