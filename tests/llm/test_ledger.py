import asyncio
import time

import pytest

from qunyou.llm.types import ModelError
from qunyou.testing import Fault
from tests.harness import Held, group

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


PRICED = {"model": "main", "pricing": {"input": 1000, "output": 1000}}


async def crowd(desk, **options):
    """How many of 200 groups that ask at once are answered. The rest must have met a cap."""
    asking = (desk.ask(**{"chat": group(number)} | options) for number in range(200))
    results = await asyncio.gather(*asking, return_exceptions=True)
    errors = [result for result in results if isinstance(result, Exception)]
    assert all(error.kind == "cap" for error in errors)
    return len(results) - len(errors)


@pytest.mark.parametrize(
    ("cap", "options"),
    [
        ({"limits.daily_tokens": 10_500}, {}),
        ({"limits.daily_tokens": 0, "limits.daily_yuan": 10.5}, {}),
        ({"chat_daily_tokens": 10_500}, {"chat": A}),
        ({"limits.daily_tokens": 35_000}, {"background": True}),
        ({"limits.daily_yuan": 35}, {"background": True, "role": "memory"}),
    ],
)
async def test_a_crowd_spends_a_cap_and_passes_it_by_one_call_at_most(desk, server, cap, options):
    await desk.offer(PRICED)
    desk.config.update(cap)
    server.always(costing(1000), when="在吗")
    assert await crowd(desk, **options) == len(server.requests) == 11


async def test_reservations_alone_refuse_nobody(desk, server):
    desk.config.update({"limits.daily_tokens": 10_000})
    server.always(costing(20))
    assert await crowd(desk) == 200
    assert not desk.told


async def test_a_provider_that_counts_more_than_was_sent_is_reserved_for(desk, server):
    desk.config.update({"limits.daily_tokens": 105_000})
    server.always(costing(10_000))
    await desk.ask()
    assert await crowd(desk) == 10


async def test_a_second_longer_try_is_reserved_too(desk, server):
    def endless(asked):
        usage = {"prompt_tokens": 10, "completion_tokens": asked.body["max_tokens"]}
        choice = {"message": {"content": "好。"}, "finish_reason": "length"}
        return Fault({"choices": [choice], "usage": usage})

    desk.config.update({"limits.daily_tokens": 100_000})
    server.always(endless)
    await crowd(desk, role="chat", tools=())
    assert 100_000 <= desk.models.ledger.today().billed < 100_000 + 16_394


async def test_a_call_that_is_given_up_costs_its_estimate_and_one_that_waits_nothing(desk, server):
    await desk.offer(PRICED)
    desk.config.update({"limits.daily_tokens": 1000})
    server.queue(held := Held("好"))
    first = asyncio.create_task(desk.ask())
    await held.asked.wait()
    with pytest.raises(ModelError, match="没等到"):
        await desk.ask(deadline=0.01)
    assert desk.models.ledger.today().tokens == 0 and not desk.alerts.active
    first.cancel()
    await asyncio.wait([first])
    one = desk.models.ledger.today().tokens
    assert 1024 < one < 1300 and desk.models.ledger.today().yuan == pytest.approx(one / 1000)
    desk.config.update({"limits.daily_tokens": 0})
    server.always(Fault(drip=True))
    with pytest.raises(ModelError, match="还没有答完"):
        await desk.ask(deadline=0.05)
    assert desk.models.ledger.today().tokens == 2 * one


async def test_a_call_that_the_provider_turns_away_costs_nothing(desk, server):
    desk.config.update({"limits.daily_tokens": 100})
    server.queue(Fault("", 500), costing(20))
    await desk.ask()
    assert desk.models.ledger.today().tokens == 20
