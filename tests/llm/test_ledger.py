import time

import pytest

from qunyou.llm.types import ModelError
from qunyou.testing import Fault
from tests.harness import group

A, B = group(1), group(2)


def costing(tokens, **usage):
    usage = {"prompt_tokens": tokens - 10, "completion_tokens": 10} | usage
    return Fault({"choices": [{"message": {"content": "好"}}], "usage": usage})


async def refused(desk, **options):
    before = len(desk.server.requests)
    with pytest.raises(ModelError) as raised:
        await desk.ask(**options)
    return raised.value.kind == "cap" and len(desk.server.requests) == before


async def test_totals_equal_the_providers_and_survive_a_restart(desk, open_desk, server):
    for chat in (A, A, B, None):
        await desk.ask(chat=chat)
    for by in ("day", "chat", "model", "purpose"):
        rows = (await desk.models.ledger.totals(by, 7)).values()
        assert {name: sum(getattr(r, name) for r in rows) for name in server.usage} == server.usage
    assert len(await desk.models.ledger.totals("day", 7)) == 7
    assert (await desk.models.ledger.totals("model", chat=A))["main"].calls == 2
    async with open_desk() as restarted:
        ledger = restarted.models.ledger
        assert (ledger.today().calls, ledger.today(B).calls) == (4, 1)


async def test_what_another_process_spends_counts_within_seconds(desk, open_desk, monkeypatch):
    desk.config.update({"limits.daily_tokens": 100_000})
    await desk.ask()
    desk.server.queue(costing(100_000), role="skillify")
    async with open_desk() as other:
        await other.ask(role="skillify")
    await desk.store.database.flush()
    later = time.time() + 5
    monkeypatch.setattr("time.time", lambda: later)
    assert await refused(desk)
    assert desk.models.ledger.today().calls == 2


async def test_cached_tokens_count_a_tenth_and_have_their_own_price(desk, server):
    await desk.offer({"model": "main", "pricing": {"input": 2, "output": 8, "cache_hit": 0.5}})
    server.queue(costing(1010, prompt_cache_hit_tokens=800, prompt_tokens_details=None))
    answer = await desk.ask()
    assert answer.usage.yuan == pytest.approx((200 * 2 + 800 * 0.5 + 10 * 8) / 1e6)
    assert desk.models.ledger.today().billed == 200 + 80 + 10


async def test_the_owner_hears_once_near_a_cap_and_once_at_it(desk, server):
    desk.config.update({"limits.daily_tokens": 1000})
    server.queue(costing(790), costing(20), costing(20), costing(200))
    for told in (0, 1, 1, 2):
        await desk.ask()
        assert len(desk.told) == told
    assert await refused(desk) and len(desk.told) == 2
    desk.config.update({"limits.daily_tokens": 5000})
    assert (await desk.ask()).text and not desk.alerts.active


async def test_background_work_has_three_tenths_and_stops_first(desk, server):
    desk.config.update({"chat_daily_tokens": 1000})
    server.queue(costing(300), costing(800))
    await desk.ask(chat=A, background=True)
    await desk.ask(chat=B)
    for chat in (A, B):
        assert await refused(desk, chat=chat, background=True)
        assert (await desk.ask(chat=chat)).text


async def test_a_chats_cap_in_yuan_stops_only_that_chat_until_tomorrow(desk, server, monkeypatch):
    await desk.offer({"model": "main", "pricing": {"input": 1000, "output": 1000}})
    desk.config.update({"chat_daily_yuan": 0.5}, A)
    server.always(costing(600))
    for chat in (A, B, B):
        await desk.ask(chat=chat)
    assert await refused(desk, chat=A)
    tomorrow = time.time() + 86400
    monkeypatch.setattr("time.time", lambda: tomorrow)
    assert desk.models.ledger.refusal(A) == "" and not desk.alerts.active
