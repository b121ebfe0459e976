import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.config.providers import Model, ModelEntry
from qunyou.llm.answers import read_answer, read_usage
from qunyou.llm.decoding import decode, words
from qunyou.llm.failures import TryError, failure
from qunyou.llm.parsing import json_object
from qunyou.llm.protocols import translator
from qunyou.llm.schemas import Schemas
from qunyou.llm.types import Request
from qunyou.llm.wire import read_response

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
KEYS = "content tool_calls function name arguments id index error code type items properties anyOf"
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*KEYS.split(), "$ref"]), inner, max_size=3)
    ),
    max_leaves=8,
)
TAGS = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "<｜DSML｜tool_calls>",
    "{}\n",
    "a。",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ('按{规则}来：{"a": 1} 完}', {"a": 1}),
        ("{a: 'x',}", {"a": "x"}),
        ("｛“a”：1｝", {"a": 1}),
        ("{}", {}),
        ('{"a": [{"b": 1}, {"b', None),
        ("没有", None),
        ("[" * 100_000, None),
    ],
    ids=range(8),
)
def test_json_object(text, expected):
    assert json_object(text) == expected


@seeded
@given(st.dictionaries(st.text(max_size=5), values, max_size=3))
def test_an_object_is_found_in_prose(value):
    assert json_object(f"好的：\n{json.dumps(value)}\n以上") == value


@seeded
@given(st.lists(st.dictionaries(st.text("ab_", min_size=1), st.text('字a"\\{}\n ')), max_size=3))
def test_calls_written_as_text_are_read_back_and_a_cut_one_never_runs(arguments):
    calls = [{"name": "f", "arguments": given_} for given_ in arguments]
    text = "先查" + "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)
    assert decode(text, {}) == ("先查", calls)
    assert decode(text.removesuffix("}</tool_call>"), {}) == ("先查", calls[:-1])


@seeded
@given(st.lists(st.sampled_from(TAGS), max_size=12).map("".join))
def test_no_tag_survives(text):
    assert "<" not in words(text)


@seeded
@given(values, values)
def test_any_json_is_an_answer_or_a_named_failure(message, usage):
    model = Model("m", "p", "", (), frozenset(), ModelEntry(model="m"))
    request = Request("think", "", (), tools=[{"function": {"name": "f"}}])
    events = [{"choices": [{"delta": part}], "usage": usage} for part in (message, usage, message)]
    stream = "".join(f"data: {json.dumps(event)}\n" for event in events) + "data: [DONE]"
    assert failure(400, message).explain(())
    for text in (stream, json.dumps({"choices": [{"message": message}], "usage": usage})):
        with contextlib.suppress(TryError):
            body = read_response(200, text.encode(), "", translator("openai").joined)
            answer = read_answer(body, request, model, read_usage(body, {}, model))
            assert (answer.message is None) == (not answer.text and not answer.calls)


@seeded
@given(values, values, st.sampled_from(["text", "tool_use", "message", "function_call"]))
def test_any_json_in_another_protocol_is_an_answer_or_a_named_failure(one, other, kind):
    model = Model("m", "p", "", (), frozenset(), ModelEntry(model="m"))
    request = Request("think", "", (), tools=[{"function": {"name": "f"}}])
    part = {"type": kind, "name": "f", "id": one, "text": one, "input": other, "content": other}
    whole = {"content": [part, one], "output": [part, one], "usage": other, "stop_reason": one}
    events = [
        {"type": "content_block_start", "content_block": part, "index": one, "message": other},
        {"delta": part | {"stop_reason": "max_tokens", "partial_json": one}, "usage": other},
        {"type": "response.completed", "response": one},
    ]
    for protocol in ("anthropic", "openai_responses"):
        dialect = translator(protocol)(model, str)
        for response in (whole, dialect.joined(events)):
            with contextlib.suppress(TryError):
                body = dialect.completion(response)
                answer = read_answer(body, request, model, read_usage(body, {}, model))
                assert (answer.message is None) == (not answer.text and not answer.calls)


@seeded
@given(values)
def test_any_schema_comes_out_with_one_type(schema):
    tool = {"function": {"name": "f", "parameters": {"properties": {"x": schema}}}}
    node = Schemas().portable(tool, gemini=False)["function"]["parameters"]["properties"]["x"]
    assert isinstance(node["type"], str) and not node.keys() & {"anyOf", "$ref"}


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*TAGS, *"`\"'{}[]()\\\0 \n字", "```\n", "send_message(", "a="])))
def test_any_jumble_is_read_and_never_grows(pieces):
    assert len(words("".join(pieces))) <= len("".join(pieces))
