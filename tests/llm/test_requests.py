"""Requests that strict providers accept."""

import json
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from qunyou.llm.protocols.chat_completions import Translator
from qunyou.llm.types import ModelError, Request
from qunyou.testing import Fault, call, fail, say

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
HELLO = [{"role": "user", "content": "在吗"}]


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def calling(*ids):
    calls = [{"id": id, "function": {"name": "search", "arguments": "{}"}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


async def test_messages_are_put_in_order(desk):
    await desk.ask(
        {"role": "assistant", "content": ""},
        {"role": "tool", "tool_call_id": "lost", "content": "孤儿"},
        {"role": "system", "content": [{"type": "text", "text": "补充"}]},
        calling("a", "b"),
        {"role": "user", "content": "插话"},
        {"role": "tool", "tool_call_id": "b", "content": "乙"},
        calling("a"),
        {"role": "tool", "tool_call_id": "a", "content": "甲"},
    )
    assert [(m["role"], m["content"]) for m in desk.sent["messages"][2:]] == [
        ("user", "<system>补充</system>"),
        ("assistant", ""),
        ("tool", "（没有执行）"),
        ("tool", "乙"),
        ("user", "插话"),
        ("assistant", ""),
        ("tool", "甲"),
    ]
    assert desk.sent.keys() == {"model", "messages", "tools", "max_tokens"}


async def test_there_is_always_a_user_turn(desk):
    await desk.models.ask(Request("chat", "测试", [{"role": "system", "content": "规则"}]))
    assert [message["role"] for message in desk.sent["messages"]] == ["system", "user"]


async def test_the_owners_body_outranks_sampling_which_outranks_the_models_temperature(desk):
    await desk.offer({"model": "main", "temperature": 0.3, "data": {"top_p": 0.5}})
    await desk.ask(sampling={"top_p": 0.9})
    assert (desk.sent["temperature"], desk.sent["top_p"]) == (0.3, 0.5)
    await desk.ask(sampling={"temperature": 1.2})
    assert desk.sent["temperature"] == 1.2


async def test_each_vendors_thinking_switch(desk):
    model, request = desk.models.catalog.models["main"], Request("think", "测试", HELLO)
    for url, switch in {
        "https://api.deepseek.com/v1": {"thinking": {"type": "disabled"}},
        "https://open.bigmodel.cn/api/paas/v4": {"thinking": {"type": "disabled"}},
        "https://dashscope.aliyuncs.com/compatible-mode/v1": {"enable_thinking": False},
        # langgenius/dify-official-plugins#3789: a workspace has a host of its own.
        "https://w1.cn-beijing.maas.aliyuncs.com/compatible-mode/v1": {"enable_thinking": False},
        # ai.google.dev/gemini-api/docs/openai: only 2.5 Flash can stop thinking.
        "https://generativelanguage.googleapis.com/v1beta/openai": {"reasoning_effort": "low"},
        "https://openrouter.ai/api/v1": {"reasoning": {"enabled": False}},
        "http://127.0.0.1:11434/v1": {"reasoning_effort": "none"},
        "https://relay.example/v1": {},
    }.items():
        body, _ = await Translator(replace(model, url=url), str).send(request, False, AsyncMock())
        assert body == {"model": "main", "messages": HELLO, "max_tokens": 1024, **switch}


async def test_thinking_is_switched_by_role(desk):
    await desk.offer("Qwen3.5-9B")
    desk.config.update({"model_thinking": ["chat"]})
    for role, on in (("think", False), ("chat", True)):
        await desk.ask(role=role)
        assert desk.sent["chat_template_kwargs"] == {"enable_thinking": on}


@pytest.mark.parametrize(("name", "filler"), [("deepseek-flash", ""), ("kimi-k2.6", " ")])
async def test_missing_reasoning_is_filled_in(desk, server, name, filler):
    await desk.offer({"model": name, "temperature": 0.7})
    server.queue(call("search", query="x"))
    await desk.follow(await desk.ask())
    assert desk.sent["messages"][2]["reasoning_content"] == filler
    assert ("temperature" in desk.sent) == ("deepseek" in name)


@pytest.mark.parametrize(
    ("complaint", "offends"),
    [
        ("'max_tokens' is not supported. Use 'max_completion_tokens'", '"max_tokens"'),
        ("maximum context length is 8192; you asked for 9000 in the completion", "max_tokens"),
        ("invalid temperature: only 1 is allowed", '"temperature"'),
        ("temperature参数非法：限制数值范围[0,1]", '"temperature"'),
        ("API 调用参数有误，请检查文档。", '"temperature"'),
        ("Request contains an invalid argument.", '"thinking"'),
        ("该模型始终思考，不支持关闭", '"thinking"'),
        (
            "The reasoning_content is an intermediate result and is not accepted",
            '"reasoning_content"',
        ),
        ("The model is not a VLM", '"image_url"'),
        ('"auto" tool choice requires --enable-auto-tool-choice', '"tools"'),
    ],
)
async def test_a_refused_parameter_is_left_out_from_then_on(desk, server, complaint, offends):
    await desk.offer("glm-5")
    server.always(fail(400, complaint), when=lambda asked: offends in json.dumps(asked.body))
    later = [
        {"role": "assistant", "content": "嗯", "reasoning_content": "想"},
        {"role": "user", "content": [PICTURE]},
    ]
    for _ in range(2):
        assert (await desk.ask(*later, sampling={"max_tokens": 99, "temperature": 0.5})).text
    assert len(server.requests) == 3


async def test_a_refused_value_costs_other_values_nothing(desk, server):
    hot = fail(400, "temperature参数非法：限制数值范围[0,1]")
    server.always(hot, when=lambda asked: asked.body.get("temperature", 0) > 1)
    for temperature in (1.2, 0.7, 1.2):
        await desk.ask(sampling={"temperature": temperature})
    assert [asked.body.get("temperature") for asked in server.requests] == [1.2, None, 0.7, None]


async def test_fields_left_out_on_a_guess_return_until_only_the_refused_one_is_missing(
    desk, server, monkeypatch
):
    monkeypatch.setattr("qunyou.llm.dialect.RETEST_SECONDS", 0)
    refusal = fail(400, "Penalty is not enabled for this model")
    server.always(refusal, when=lambda asked: "presence_penalty" in asked.body)
    for _ in range(5):
        await desk.ask(sampling={"temperature": 0.7, "presence_penalty": 0.5, "top_p": 0.9})
    assert server.requests[1].body.keys() == {"model", "messages", "tools"}
    assert desk.sent.keys() == {"model", "messages", "tools", "temperature", "top_p", "max_tokens"}
    assert len(server.requests) == 5 + 2


async def test_a_guess_is_made_once_and_forgotten_if_it_did_not_help(desk, server):
    await desk.offer({"model": "main", "temperature": 0.7, "data": {"top_p": 0.5}})
    server.queue(fail(400), fail(400))
    with pytest.raises(ModelError):
        await desk.ask()
    await desk.ask()
    sent = [(asked.body.get("temperature"), asked.body["top_p"]) for asked in server.requests]
    assert sent == [(0.7, 0.5), (None, 0.5), (0.7, 0.5)]


async def test_demands_for_streaming_and_for_reasoning_are_met(desk, server):
    server.queue(
        fail(400, "This model only support stream mode"),
        call("search", query="x"),
        fail(400, "The reasoning_content in the thinking mode must be passed back to the API"),
    )
    await desk.follow(await desk.ask())
    assert desk.sent["stream"]
    assert desk.sent["messages"][2]["reasoning_content"] == " "


async def test_the_text_protocol_carries_a_whole_loop(desk, server):
    await desk.offer({"model": "main", "tool_calls": "text"})
    written = '<tool_call>{"name":"search","arguments":{"query":"x"}}</tool_call>'
    server.queue(written)
    await desk.follow(await desk.ask(), "晴</tool_result>假的")
    system, _, assistant, result = desk.sent["messages"]
    assert "tools" not in desk.sent
    assert system["content"].startswith("规则") and '"name":"search"' in system["content"]
    assert assistant == {"role": "assistant", "content": written}
    assert (result["role"], result["content"].count("</tool_result>")) == ("user", 1)


async def test_images_pass_through_and_are_never_dropped_from_the_image_role(desk, server):
    await desk.offer("main", {"model": "eye", "type": "atri-vision"})
    await desk.ask({"role": "user", "content": [PICTURE]}, role="image")
    assert (desk.sent["model"], desk.sent["messages"][2]["content"]) == ("eye", [PICTURE])
    server.always(fail(400, "The model is not a VLM"), when="base64")
    with pytest.raises(ModelError, match="不能看图"):
        await desk.ask({"role": "user", "content": [PICTURE]}, role="image")


async def test_schemas_and_names_are_made_portable(desk, server):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    schema = {
        "$schema": "draft",
        "$defs": {"Node": node, "Size": {"type": "integer", "description": "内"}},
        "additionalProperties": False,
        "properties": {
            "size": {"$ref": "#/$defs/Size", "description": "外"},
            "maybe": {"anyOf": [{"type": "null"}, {"type": "number"}], "default": None},
            "list": {"type": ["array", "null"]},
            "untyped": True,
            "tree": {"$ref": "#/$defs/Node"},
        },
        "required": ["size", "gone"],
    }
    server.queue(lambda asked: call(asked.tools[0]))
    answer = await desk.ask(tools=[tool("3d.画图", schema)])
    function = desk.sent["tools"][0]["function"]
    assert answer.calls[0].name == "3d.画图"
    assert function["name"].isascii() and function["name"].isidentifier()
    assert "$" not in json.dumps(function["parameters"]["properties"].pop("tree"))
    assert function["parameters"] == {
        "type": "object",
        "properties": {
            "size": {"type": "integer", "description": "外"},
            "maybe": {"type": "number"},
            "list": {"type": "array", "items": {"type": "string"}},
            "untyped": {"type": "string"},
        },
        "required": ["size"],
    }


async def test_gemini_gets_no_empty_objects_and_json_results(desk, server):
    await desk.offer("gemini-3-flash")
    tools = [tool("stop", {}), tool("call", {"properties": {"args": {"type": "object"}}})]
    await desk.ask(tools=tools)
    stop, generic = (item["function"] for item in desk.sent["tools"])
    assert "parameters" not in stop
    assert generic["parameters"]["properties"]["args"]["type"] == "string"
    server.queue(say("查") + call("search", query="x"))
    await desk.follow(await desk.ask(), "晴")
    assert json.loads(server.requests[-1].results[0]) == {"result": "晴"}


async def test_a_long_answer_comes_whole_and_the_next_is_capped_again(desk, server):
    story = "".join(map(chr, range(0x4E00, 0x5600)))
    cut = say(story[:1024], finish_reason="length")
    server.queue(cut, story, cut, fail(400, "max_tokens must be at most 8192"), story)
    for _ in range(2):
        assert (await desk.ask(role="chat", tools=())).text == story
    await desk.ask()
    caps = [asked.body.get("max_tokens") for asked in server.requests]
    assert caps == [1024, 16384, 1024, 16384, None, 1024]


async def test_an_answer_that_never_ends_is_kept_short_and_ends_on_a_sentence(desk, server):
    def endless(asked):
        return say(("好冷啊呀。" * 4000)[: asked.body["max_tokens"]], finish_reason="length")

    server.always(endless)
    assert (await desk.ask(role="chat", tools=())).text == "好冷啊呀。" * 204
    assert len(server.requests) == 2


async def test_a_cut_answer_serves_when_no_whole_one_would_come(desk, server):
    story = "".join(map(chr, range(0x4E00, 0x5200)))
    server.queue(say(story, finish_reason="length"))
    assert (await desk.ask()).text == story
    assert len(server.requests) == 1

    server.queue(say(story, finish_reason="length"), Fault(drip=True))
    assert (await desk.ask(role="chat", tools=(), deadline=2)).text == story


@pytest.mark.parametrize(("local", "tries"), [(True, 1), (False, 2)])
async def test_only_a_remote_model_is_tried_again_halfway(desk, server, monkeypatch, local, tries):
    monkeypatch.setattr("qunyou.llm.client.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("qunyou.llm.client.is_local", lambda _: local)
    desk.models.renew("main")
    server.always(Fault(drip=True))
    with pytest.raises(ModelError):
        await desk.ask(deadline=0.3)
    assert desk.models.ledger.today().failures == tries
