"""Answers as providers really send them."""

import json

import pytest

from qunyou.llm.types import ModelError
from qunyou.testing import Fault, call, say


def native(arguments, id="c1", **more):
    function = {"name": "search", "arguments": arguments}
    return {"id": id, "type": "function", "function": function} | more


def stream(*deltas, end="data: [DONE]\n\n"):
    events = (json.dumps({"choices": [{"delta": delta}]}) for delta in deltas)
    return Fault(": waiting\r\n\r\n" + "".join(f"data:{event}\r\n\r\n" for event in events) + end)


@pytest.mark.parametrize("streamed", [False, True])
async def test_reasoning_and_signatures_are_replayed_unchanged(desk, server, streamed):
    await desk.offer({"model": "main", "stream": streamed})
    signature = {"google": {"thought_signature": "abc"}}
    calls = [native('{"query": "甲乙丙"}', extra_content=signature), native('{"query":"丁"}', "c2")]
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    fields = {"tool_calls": calls, "reasoning_content": "暗想", "reasoning_details": details}
    server.queue(say("先查一下再说", **fields))
    answer = await desk.ask()
    await desk.follow(answer)
    assert answer.text == "先查一下再说"
    assert [made.arguments for made in answer.calls] == [{"query": "甲乙丙"}, {"query": "丁"}]
    assert desk.sent["messages"][2] == {"role": "assistant", "content": answer.text, **fields}
    assert desk.sent.get("stream", False) == streamed
    assert desk.models.ledger.today().output == server.usage["output"]


async def test_reasoning_and_broken_markup_never_become_text(desk, server):
    cases = {
        "<think>x</think>y": "y",
        "x</think>y": "y",
        "<think>x": "",
        "a<THINK>x</THINK>b<thinking>z": "ab",
        "b。<thinking>z": "b。",
        '好<tool_call>{"name": "search", "arguments": {"query": "半': "好",
        '好<tool_call>{"name": "search", "arguments": {"query": "x"}</tool_call>': "好",
        '<｜DSML｜tool_calls><｜DSML｜invoke name="search"><｜DSML｜parameter name="query">半': "",
        '<think><tool_call>{"name": "search"}</tool_call></think>': "",
        "好<tool_ca": "好",
        "好<tool_result>编的</tool_result>所以": "好",
        "1 < 2 <b>粗</b> (>_<|||": "1 < 2 <b>粗</b> (>_<|||",
    }
    for content, text in cases.items():
        server.queue(content)
        answer = await desk.ask()
        assert (answer.text, answer.calls) == (text, ()), content
        assert (answer.message is None) == (not text)


async def test_calls_written_as_text_are_understood(desk, server):
    dsml = (
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="search">\n'
        '<｜DSML｜parameter name="query" string="true">天气</｜DSML｜parameter>\n'
        "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
    )
    for markup in (
        dsml,
        dsml.replace("｜", "|"),
        dsml.replace("｜", "｜｜"),
        '<tool_call>\n{"name": "search", "arguments": {"query": "天气"}}\n</tool_call>',
        "<tool_call><function=search>\n<parameter=query>\n天气\n</parameter></function></tool_call>",
        "<tool_call>search<arg_key>query</arg_key><arg_value>天气</arg_value></tool_call>",
    ):
        server.queue(f"查查{markup}", f"查查{markup}")
        answer, plain = await desk.ask(), await desk.ask(tools=())
        assert [(c.name, c.arguments) for c in answer.calls] == [("search", {"query": "天气"})]
        assert (answer.text, plain.text, plain.calls) == ("查查", "查查", ())


async def test_odd_arguments_are_read_or_refused_and_replayed_as_json(desk, server):
    good = {"query": "x"}
    for given, expected in [
        ("", {}),
        (None, {}),
        (good, good),
        (json.dumps(json.dumps(good)), good),
        ('{"query": "x"}}', good),
        ("{'query': 'x',}", good),
        ('{"query": "说到一', None),
        ("[1]", None),
        ("随便", None),
    ]:
        server.queue(say(None, tool_calls=[native(given)], finish_reason="stop"))
        answer = await desk.ask()
        assert answer.calls[0].arguments == (expected or {}), given
        assert bool(answer.calls[0].problem) == (expected is None), given
        replayed = answer.message["tool_calls"][0]["function"]["arguments"]
        assert json.loads(replayed) == (expected or {})


async def test_only_empty_and_clashing_ids_are_replaced(desk, server):
    calls = [native("{}", id) for id in ("search:0", "search:0", "")] + [json.dumps(native("{}"))]
    server.queue(say("*No response*", tool_calls=calls))
    answer = await desk.ask()
    ids = [made.id for made in answer.calls]
    assert (ids[0], ids[3], len(set(ids) - {""}), answer.text) == ("search:0", "c1", 4, "")


async def test_wrapped_completion_with_parts_and_no_usage_is_read_and_billed(desk, server):
    parts = [{"type": "thinking", "text": "暗想"}, {"type": "text", "text": "你好\ud83d"}]
    completion = {"choices": [{"message": {"content": parts}}], "usage": None}
    server.queue(Fault("\n\n" + json.dumps({"data": completion})))
    answer = await desk.ask()
    assert answer.text == "你好\ufffd"
    assert answer.usage.input > 0 < answer.usage.output


async def test_thinking_that_used_up_the_output_cap_is_asked_again_with_room(desk, server):
    spent = say("", reasoning_content="想了很久", finish_reason="length")
    server.queue(spent, "答案", spent, spent)
    assert (await desk.ask(sampling={"max_tokens": 20})).text == "答案"
    answer = await desk.ask()
    assert (answer.text, answer.message, answer.truncated) == ("", None, True)
    assert [asked.body["max_tokens"] for asked in server.requests] == [20, 16384, 1024, 16384]


async def test_a_verdict_is_found_behind_reasoning_that_holds_another(desk, server):
    wrong, right = '{"action": "no_reply"}', '{"action": "continue"}'
    for form in (
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
        "<analysis>{}</analysis>{}",
        "[THINK]{}[/THINK]{}</s>",
    ):
        server.queue(form.format(wrong, right), role="judge")
        assert (await desk.ask(role="judge", tools=())).text == right


async def test_tags_that_a_cards_scripts_may_want_are_left_for_them(desk, server):
    server.queue(story := "<analysis>好感 +1</analysis><response>请坐</response>")
    assert (await desk.ask(role="chat", tools=())).text == story
    server.queue("<send_message>请坐</send_message>")
    assert (await desk.ask(role="chat", tools=())).text == "请坐"


async def test_streams_with_unnumbered_calls_and_split_emoji(desk, server):
    calls = [{"tool_calls": [native(f'{{"query": "{q}"}}', "", index=0)]} for q in "ab"]
    server.queue(stream({"content": "\ud83d"}, {"content": "\ude00\u2028好"}, *calls))
    answer = await desk.ask()
    assert answer.text == "😀\u2028好"
    assert [made.arguments["query"] for made in answer.calls] == ["a", "b"]


async def test_a_stream_left_open_after_its_end_is_not_waited_for(desk, server):
    server.queue(Fault(stream({"content": "好"}).body, drip=True))
    assert (await desk.ask(deadline=20)).text == "好"


async def test_half_answers_are_tried_again(desk, server):
    for fault in (
        stream({"content": "说到一"}, end=""),
        stream({"content": "说到一"}, end='data: {"error": {"message": "upstream"}}\n\n'),
        Fault({"choices": []}),
        Fault({"error": {"code": 502, "message": "upstream"}}),
        Fault('{"choices": [{"mess'),
        Fault(""),
        say("半", finish_reason="error"),
        say("半", finish_reason="network_error"),
    ):
        server.queue(fault, call("search", query="x"))
        assert (await desk.ask()).calls, fault


async def test_an_endless_answer_is_refused(desk, server, monkeypatch):
    monkeypatch.setattr("qunyou.llm.wire.MAX_RESPONSE_BYTES", 1 << 20)
    server.always(Fault("x" * (2 << 20), drip=True))
    with pytest.raises(ModelError, match="超过了 1 MB"):
        await desk.ask()
