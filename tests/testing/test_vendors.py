"""The profiles' answers as the vendors' own SDKs read them, and the rules of Anthropic's cache."""

import aiohttp
import pytest

from qunyou.testing import ScriptedModel, call, say

LOOKUP = say("查一下天气") + call("search", query="北京") + call("stop")
HELLO = [{"role": "user", "content": "在吗"}]
CLAUDE = {"model": "claude-sonnet-5-5", "max_tokens": 99}
STRICTLY = {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}


async def test_anthropics_sdk_reads_answers_streams_lists_and_errors():
    import anthropic

    async with (
        ScriptedModel("anthropic") as model,
        anthropic.AsyncAnthropic(base_url=model.url.removesuffix("/v1"), **STRICTLY) as client,
    ):
        model.always(LOOKUP)
        whole = await client.messages.create(messages=HELLO, **CLAUDE)
        async with client.messages.stream(messages=HELLO, **CLAUDE) as stream:
            streamed = await stream.get_final_message()
        for message in (whole, streamed):
            thought, text, search, stop = message.content
            assert (text.text, search.input, stop.input) == ("查一下天气", {"query": "北京"}, {})
            assert thought.signature and message.usage == whole.usage
        assert [entry.id async for entry in client.models.list()][:2] == model.names
        for kind, error in {
            "auth": anthropic.AuthenticationError,
            "balance": anthropic.BadRequestError,
            "limit": anthropic.RateLimitError,
            "outage": anthropic.OverloadedError,
        }.items():
            model.queue(model.failures[kind])
            with pytest.raises(error) as raised:
                await client.messages.create(messages=HELLO, **CLAUDE)
            anthropic.types.ErrorResponse.model_validate(raised.value.body)
        model.queue(model.failures["refused"])
        assert (await client.messages.create(messages=HELLO, **CLAUDE)).stop_reason == "refusal"


async def test_openais_sdk_reads_both_protocols():
    import openai

    async with (
        ScriptedModel("openai_responses") as model,
        openai.AsyncOpenAI(base_url=model.url, **STRICTLY) as client,
    ):
        model.always(LOOKUP)
        whole = await client.responses.create(model="m", input=HELLO)
        stream = await client.responses.create(model="m", input=HELLO, stream=True)
        *_, last = [event async for event in stream]
        for response in (whole, last.response):
            assert response.output_text == "查一下天气" and response.output[2].name == "search"
        model.queue(model.failures["balance"])
        with pytest.raises(openai.RateLimitError) as raised:
            await client.responses.create(model="m", input=HELLO)
        assert raised.value.code == "insufficient_quota"
    async with (
        ScriptedModel("openai") as model,
        openai.AsyncOpenAI(base_url=model.url, **STRICTLY) as client,
    ):
        model.always(LOOKUP)
        whole = await client.chat.completions.create(model="m", messages=HELLO)
        async with client.chat.completions.stream(model="m", messages=HELLO) as stream:
            streamed = await stream.get_final_completion()
        for completion in (whole, streamed):
            assert (
                completion.choices[0].message.tool_calls[0].function.arguments
                == '{"query": "北京"}'
            )
        assert [entry.id async for entry in client.models.list()] == model.names
        assert (await client.embeddings.create(model="m", input=["猫"])).data[0].embedding


async def test_anthropic_caches_only_a_long_marked_prefix_within_twenty_blocks():
    headers = {"x-api-key": "k", "anthropic-version": "2023-06-01"}
    async with ScriptedModel("anthropic") as model, aiohttp.ClientSession(headers=headers) as http:

        async def read(blocks, *marks):
            content = [{"type": "text", "text": "字" * 100} for _ in range(blocks)]
            for mark in marks:
                content[mark - 1]["cache_control"] = {"type": "ephemeral"}
            body = CLAUDE | {"messages": [{"role": "user", "content": content}]}
            async with http.post(f"{model.url}/messages", json=body) as response:
                return (await response.json()).get("usage", {}).get("cache_read_input_tokens")

        assert [await read(11), await read(11), await read(10, 10), await read(10, 10)] == [0] * 4
        assert [await read(11, 11), await read(30, 30), await read(50, 50)] == [0, 1100, 0]
        assert [await read(12, 12), await read(50), await read(9, 1, 2, 3, 4, 5)] == [1100, 0, None]
        assert len(model.refused) == 1
