"""Providers that fail, hang and quote the key."""

import asyncio
import base64
import struct

import pytest

from qunyou.llm.types import ModelError
from qunyou.testing import Fault, ScriptedModel, call, fail, say


async def hang(_):
    await asyncio.Event().wait()


def to(model):
    return lambda asked: asked.body["model"] == model


async def test_errors_are_classified_by_their_text_and_not_retried(desk, server):
    cases = [
        ("balance", fail(402, "Insufficient Balance")),
        ("balance", Fault({"error": {"code": "1113", "message": "请充值"}}, 429)),
        ("balance", fail(429, "account is suspended due to insufficient balance")),
        ("balance", Fault({"code": 30001, "message": "Sorry", "data": None}, 403)),
        ("balance", Fault({"error": {"code": "AccountOverdueError"}}, 403)),
        ("balance", Fault({"code": "Arrearage"}, 400)),
        ("balance", fail(403, "用户额度不足")),
        ("balance", Fault({"error": {"code": 402, "message": "buy more"}})),
        ("refused", fail(400, "Content Exists Risk")),
        ("refused", Fault({"error": {"code": "data_inspection_failed"}}, 400)),
        ("refused", Fault({"error": {"code": 1301, "message": None}}, 400)),
        ("refused", Fault({"error": {"code": "InputTextRiskDetection"}}, 400)),
        ("refused", fail(403, "Your input was flagged")),
        ("refused", say("半", finish_reason="sensitive")),
        ("refused", say(None, finish_reason="content_filter")),
        ("overflow", Fault({"detail": "This model's maximum context length is 4096"}, 400)),
        ("overflow", fail(400, "Range of input length should be [1, 30720]")),
        ("overflow", fail(400, "Invalid request: Your request exceeded model token limit")),
        ("overflow", Fault({"error": {"type": "exceed_context_size_error"}}, 500)),
        ("overflow", Fault({"error": {"code": "1261"}}, 400)),
        ("overflow", say("", finish_reason="model_context_window_exceeded")),
        ("auth", Fault([{"error": {"code": 400, "message": "API key not valid"}}], 400)),
        ("auth", Fault("Unauthorized", 401)),
        ("unavailable", Fault({"error": {"code": "unsupported_country_region_territory"}}, 403)),
        ("unavailable", fail(404, "no such route")),
        ("unavailable", Fault("", 307, {"Location": f"{server.url}/chat/completions"})),
    ]
    for count, (kind, fault) in enumerate(cases, 1):
        server.queue(fault)
        with pytest.raises(ModelError) as raised:
            await desk.ask()
        assert (raised.value.kind, len(server.requests)) == (kind, count), fault


async def test_the_key_is_in_no_error_alert_log_or_answer(desk, server, caplog):
    quoted = f"bad key {desk.key}, or first-***6789, org-abcdef123 at https://h.example/?key=zzz"
    server.queue(Fault(f"<html>{desk.key}</html>"), fail(401, quoted))
    with pytest.raises(ModelError, match="密钥不对") as raised:
        await desk.ask()
    server.queue(say(desk.key) + call("search", query=desk.key))
    shown = f"{raised.value} {desk.alerts.active} {await desk.ask()} {desk.models.catalog}"
    for secret in ("first-", "6789", "abcdef123", "zzz"):
        assert secret not in (shown + caplog.text).replace(server.url, "")
    assert len(desk.told) == 1 and not desk.alerts.active


async def test_a_web_page_is_named_as_a_wrong_address(desk, server):
    server.always(Fault("<!DOCTYPE html><title>relay</title>"))
    with pytest.raises(ModelError, match="/v1"):
        await desk.ask()


async def test_a_failed_key_rests_and_the_owner_hears_once(desk, server):
    await desk.offer("main", api_key=[{"name": name, "key": f"key-{name}"} for name in "abc"])
    server.always(fail(402), when=lambda asked: asked.key == "key-a")
    server.queue(fail(429), when=lambda asked: asked.key == "key-b")
    await desk.ask()
    await desk.ask()
    assert [asked.key[-1] for asked in server.requests] == list("abcc")
    assert len(desk.told) == 1 and "第 1 个密钥" in desk.told[0] and "余额不足" in desk.told[0]


async def test_a_limited_key_is_returned_to_when_the_others_are_dead(desk, server):
    await desk.offer("main", api_key=["key-a", "key-b"])
    server.queue(fail(429), fail(401), fail(429))
    await desk.ask()
    assert [asked.key[-1] for asked in server.requests] == list("abaa")


async def test_only_one_call_waits_for_a_model_that_may_still_be_down(desk, server):
    await desk.offer("main", "spare")
    desk.config.update({"model_fallbacks": ["spare"]})
    server.queue(fail(500), hang, when=to("main"))
    await desk.ask()
    desk.models._clients["main"].failed -= 61
    waiting = asyncio.create_task(desk.ask())
    assert (await server.wait(3)).body["model"] == "main"
    assert (await desk.ask()).model == "spare"
    waiting.cancel()


async def test_retries_end_and_a_long_retry_after_is_not_waited_for(desk, server):
    server.queue(fail(500), fail(503), fail(502), Fault("", 429, {"Retry-After": "3600"}))
    for count in (3, 4):
        with pytest.raises(ModelError):
            await desk.ask()
        assert len(server.requests) == count
    server.queue(fail(429, "please try again after 0.01 seconds"))
    assert (await desk.ask()).text


@pytest.mark.parametrize("fault", [hang, Fault(drip=True)])
async def test_the_deadline_is_total_and_the_next_call_is_served(desk, server, fault):
    server.always(fault, when="卡住")
    with pytest.raises(ModelError, match="还没有答完"):
        await desk.ask({"role": "user", "content": "卡住"}, deadline=0.3)
    assert (await desk.ask()).text == "收到"


async def test_a_hanging_model_leaves_time_for_its_fallback_and_is_tried_again_later(
    desk, server, monkeypatch
):
    await desk.offer("main", "spare")
    desk.config.update({"model_fallbacks": ["spare"]})
    server.queue(hang, when=to("main"))
    assert (await desk.ask(deadline=2)).model == "spare"
    assert (await desk.ask()).model == "spare"
    monkeypatch.setattr("qunyou.llm.models.REST_SECONDS", 0)
    assert (await desk.ask()).model == "main"
    assert not desk.alerts.active


async def test_a_fallback_gets_the_earlier_steps_as_text(desk, server):
    await desk.offer("main", "spare")
    desk.config.update({"model_fallbacks": ["spare"]})
    server.queue(say("查", reasoning_content="暗想") + call("search", query="天气"), fail(500))
    assert (await desk.follow(await desk.ask(), "晴")).model == "spare"
    assert all(message.keys() == {"role", "content"} for message in desk.sent["messages"])
    assert "天气" in server.requests[-1].text and "晴" in server.requests[-1].text


async def test_a_server_that_is_down_is_named(desk):
    async with ScriptedModel() as gone:
        await desk.offer("main", url=gone.url)
    with pytest.raises(ModelError, match="连不上"):
        await desk.ask()


async def test_two_hundred_requests_are_in_flight_together(desk, server):
    barrier = asyncio.Barrier(200)

    async def together(_):
        await barrier.wait()

    server.always(together)
    await asyncio.gather(*(desk.ask() for _ in range(200)))
    assert desk.models.ledger.today().calls == len(server.requests) == 200


async def test_embeddings_are_batched_and_the_batch_is_halved_on_refusal(desk, server):
    await desk.offer({"model": "vectors", "type": "embedding"})
    server.embed = lambda text: fail(413) if len(server.embedded[-1]) > 4 else [float(text)]
    assert await desk.models.embed([*map(str, range(10))]) == [[n] for n in range(10)]
    assert [*map(len, server.embedded)] == [8, 4, 4, 2]
    assert desk.models.ledger.today().input == server.usage["input"]


async def test_embeddings_in_base64_or_out_of_order_are_read_and_short_ones_refused(desk, server):
    await desk.offer({"model": "vectors", "type": "embedding"})
    packed = base64.b64encode(struct.pack("<f", 2)).decode()
    data = [{"index": 1, "embedding": packed}, {"index": 0, "embedding": [1]}]
    server.embed = lambda _: Fault({"data": data})
    assert await desk.models.embed(["a", "b"]) == [[1], [2]]
    with pytest.raises(ModelError, match="缺了几条"):
        await desk.models.embed(["a", "b", "c"])
