"""The whole bot against each vendor's profile.

The profiles follow these sources:

- DeepSeek: api-docs.deepseek.com/guides/thinking_mode and /quick_start/error_codes
- Kimi: litellm's llms/moonshot/chat/transformation.py; MoonshotAI/kimi-cli#2011 and #2531
- Zhipu: docs.bigmodel.cn/cn/api/api-code; binary-husky/gpt_academic#1684
- DashScope: help.aliyun.com/en/model-studio/error-code; can1357/oh-my-pi#8476 (`#token-limit`)
- Ark: volcengine.com/docs/82379/1299023; volcengine/MineContext#328 (the inference limit)
- Gemini: ai.google.dev/gemini-api/docs/openai and /thought-signatures; SillyTavern#3015 (penalties)
- OpenAI: the `openai` package's types; BerriAI/litellm#34569 (tools with reasoning)
- Anthropic: the `anthropic` package's types; pydantic-ai's profiles/anthropic.py;
  continuedev/continue#11185 (no balance)
- new-api: controller/relay.go (`ErrorCodeSensitiveWordsDetected`)
- OpenRouter: openrouter.ai/docs/errors; SiliconFlow: FoundationAgents/OpenManus#438
- vLLM and llama.cpp: vllm-project/vllm#6862; suitenumerique/conversations#197; Mistral's template,
  as quoted in nomic-ai/gpt4all#3273
"""

import json

import pytest

from qunyou.testing import ScriptedModel, call, say
from qunyou.testing._vendors import VENDORS
from tests.harness import KEY, OWNER, group, write
from tests.pictures import picture
from tests.talk import APOLOGY, rare

NATIVE = ("anthropic", "openai_responses")
SAMPLING = {"temperature": 1.2, "top_p": 0.9, "frequency_penalty": 0.3, "top_k": 40}
PRESET = SAMPLING | {"prompts": [{"identifier": "chatHistory", "marker": True}], "prompt_order": []}


@pytest.fixture(params=VENDORS)
def vendor(request):
    return request.param


@pytest.fixture
async def model(vendor):
    async with ScriptedModel(vendor) as scripted:
        yield scripted


@pytest.fixture
async def bot(start_bot, data, model, vendor, monkeypatch):
    monkeypatch.setattr("qunyou.llm.client.BACKOFF_SECONDS", (0.001, 0.001))
    bot = await start_bot()
    provider = {
        "provider_type": vendor if vendor in NATIVE else "openai",
        "url": model.url,
        "api_key": KEY,
        "models": [{"model": model.names[0], "type": ["chat", "image"]}],
    }
    write(data / "config/system/provider.yml", {"test": provider})
    await bot.runtime.models.reload()
    return bot


async def test_a_conversation_a_lookup_a_picture_and_each_failure(bot, model):
    qq = bot.qq
    await bot.upload("热.json", json.dumps(PRESET).encode(), use=True)
    await qq.group(1, 20002, "今天好冷")
    model.queue(call("send_message", content="在呢"), call("reply", guidance="关心一下"), "多穿点")
    assert [await bot.ask(text) for text in ("在吗", "冷不冷")] == [["在呢"], ["多穿点"]]
    assert "今天好冷" in model.asked("chat")[-1].text and "在呢" in model.asked("chat")[-1].text

    for thinking in (["think"], []):
        bot.set(model_thinking=thinking)
        model.queue(
            say("查一下") + call("query_memory", query="好冷") + rare("read_file", path="无")
        )
        assert await bot.ask("谁说冷") == ["收到"]
        first, second = model.asked("think")[-2:]
        assert second.text.count("今天好冷") > first.text.count("今天好冷")

    model.queue("一块红色", role="image")
    await qq.group(1, 20001, qq.at(), qq.image(picture()), "这是啥")
    await bot.idle()
    assert "base64" in model.asked("image")[0].text and "一块红色" in model.requests[-1].text

    spent = bot.runtime.models.ledger.today()
    counted = [model.usage[kind] for kind in ("input", "cached", "output")]
    assert [spent.input, spent.cached, spent.output] == counted and not spent.failures
    refusals = len(model.refused)
    assert await bot.ask("还在吗") == ["收到"] and len(model.refused) == refusals

    for number, (kind, fault) in enumerate(model.failures.items(), 2):
        await OUTCOMES[kind](bot, number, fault)


@pytest.mark.parametrize("vendor", NATIVE)
async def test_the_variables_alone_choose_the_protocol(start_bot, model):
    bot = await start_bot(configured=False, variables=model.environment)
    assert await bot.ask("在吗") == ["收到"]


async def passes(bot, number, fault):
    bot.model.queue(fault)
    assert await bot.ask("在吗", number) == ["收到"]


async def is_shortened(bot, number, fault):
    await passes(bot, number, fault)
    assert "缩短后重试" in str(await bot.last_run(group(number)))


async def hides_the_line(bot, number, fault):
    bot.model.always(fault, when="违禁")
    await bot.qq.group(number, 20002, "违禁")
    assert await bot.ask("在吗", number) == ["收到"]


def tells_the_owner(cause):
    async def outcome(bot, number, fault):
        bot.model.queue(fault)
        assert await bot.ask("在吗", number) == [APOLOGY]
        assert any(cause in alert.text for alert in bot.runtime.alerts.active.values())
        assert any(sent.user_id == OWNER for sent in bot.qq.sent)
        assert await bot.ask("好了吗", number) == ["收到"]

    return outcome


OUTCOMES = {
    "auth": tells_the_owner("密钥不对"),
    "balance": tells_the_owner("余额不足"),
    "limit": passes,
    "outage": passes,
    "overflow": is_shortened,
    "refused": hides_the_line,
}


@pytest.mark.parametrize("vendor", ["anthropic"])
async def test_fifty_turns_are_mostly_read_from_anthropics_cache(bot, model):
    """The cache's rules: anthropics/skills, skills/claude-api/shared/prompt-caching.md."""
    for turn in range(50):
        for line in range(25 if turn % 10 == 5 else 2):  # More than a mark looks back.
            await bot.qq.group(
                1, 20002 + line % 3, f"周末去哪里玩，第 {turn}-{line} 个主意", bot.qq.at(20009)
            )
        if turn % 5 == 0:
            model.queue(call("query_memory", query="周末"))
        model.queue(call("send_message", content=f"第 {turn} 个问题我觉得可以"))
        assert await bot.ask(f"第 {turn} 个问题，你怎么看") == [f"第 {turn} 个问题我觉得可以"]
    spent = bot.runtime.models.ledger.today()
    assert (spent.input, spent.cached) == (model.usage["input"], model.usage["cached"])
    print(f"read from the cache: {spent.cached / spent.input:.1%} of {dict(model.usage)}")
    assert spent.cached >= 0.8 * spent.input
