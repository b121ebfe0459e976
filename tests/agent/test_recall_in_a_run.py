"""One member's recall does not drop another's question, and nothing is done twice."""

import asyncio
import itertools

import pytest

from qunyou.testing import call
from tests.harness import UNHURRIED, Held, group


def remind(text):
    return call("call", function="set_reminder", args={"when": "明天", "text": text})


async def cut_short(bot, first, *then):
    """Somebody else recalls a line while the run waits for its second step."""
    qq, held = bot.qq, Held(call("stop_thinking"))
    bot.model.queue(first, held, *then)
    secret = await qq.group(1, 20002, "一个秘密")
    await qq.group(1, 20001, qq.at(), "问")
    await held.asked.wait()
    await qq.notice("group_recall", group_id=1, user_id=20002, message_id=secret)
    await bot.heard()
    await bot.idle()
    assert "秘密" not in bot.model.requests[-1].text
    return [sent.text for sent in qq.sent]


async def test_after_a_write(bot, model, web):
    assert await cut_short(bot, remind("吃饭"), remind("去吃饭")) == ["收到"]
    assert "已经执行过" in model.requests[-1].results[0]
    page = (await web.get("/webui/reminders")).text
    assert ("吃饭" in page, "去吃饭" in page) == (True, False)


async def test_after_a_send(bot):
    wait = call("send_message", content="我查查", more=True)
    answer = call("send_message", content="八点")
    assert await cut_short(bot, wait, wait, answer) == ["我查查", "八点"]


async def test_a_draft_that_was_dropped_is_written_again(bot):
    def note(content):
        return call("call", function="write_persist", args={"path": "甲", "content": content})

    assert await cut_short(bot, note("秘密"), note("新的")) == ["收到"]
    assert bot.runtime.store.values(group(1), "persist").peek()["甲"]["text"] == "新的"


class Storm:
    """Whenever the model is asked, members post again and recall a line that it was shown."""

    def __init__(self, bot, users, lookup=False, spared=()):
        self.bot, self.lookup, self.spared = bot, lookup, spared
        self.lead = []
        self.users, self.numbers = itertools.cycle(users), itertools.count()
        self.standing, self.recalled = {}, []
        bot.model.always(self.answer, when="灯塔")

    async def post(self):
        text, user = f"灯塔在哪里的秘密{next(self.numbers)}号", next(self.users)
        self.standing[text] = user, await self.bot.qq.group(1, user, *self.lead, text)

    async def answer(self, asked):
        seen = [text for text in self.standing if text in asked.text]
        if seen and len(self.bot.model.requests) not in self.spared:
            user, message = self.standing.pop(seen[-1])
            self.recalled.append(seen[-1])
            await self.post()
            await self.bot.qq.notice("group_recall", group_id=1, user_id=user, message_id=message)
            await asyncio.Event().wait()
        if asked.role == "judge":
            return {"action": "continue" if "群友在吗" in asked.text else "no_reply"}
        if self.lookup and asked.tools and not asked.results:
            return call("query_memory", query="灯塔在哪里")
        said = f"答：{seen}"
        return call("send_message", content=said) if asked.tools else said


@pytest.mark.parametrize(
    ("before", "options"),
    [
        (1, {"users": [20002]}),
        (12, {"users": [20002]}),
        (12, {"users": [20001]}),
        (12, {"users": range(20002, 20014)}),
        (12, {"users": [20002], "lookup": True, "spared": [1]}),
        (12, {"users": [20002], "lookup": True, "spared": [2]}),
    ],
    ids=["one by one", "posted ahead", "the asker", "a crowd", "at a lookup", "slip, then lookup"],
)
async def test_a_storm_of_recalls_costs_four_calls_at_most(bot, qq, model, before, options):
    storm = Storm(bot, **options)
    for _ in range(before):
        await storm.post()
    await bot.idle()
    await qq.group(1, 20001, qq.at(), "还记得灯塔在哪里吗")
    answer = (await qq.next_sent()).text
    assert answer.startswith("答") and storm.recalled and len(model.requests) <= 4
    assert not any(text in answer for text in storm.recalled)


async def test_a_storm_goes_no_further_with_the_judge(bot, qq, model, monkeypatch):
    monkeypatch.setattr("qunyou.agent.chat_state.PAUSE_SECONDS", 0.01)
    storm = Storm(bot, [20002])
    await storm.post()
    await qq.group(1, 20001, "群友在吗，灯塔怎么走")
    assert (await qq.next_sent()).text == "答：[]"
    await bot.idle()
    assert len(model.requests) <= 4


async def test_a_recaller_who_also_asks_waits_for_a_run_of_their_own(bot, qq, model):
    storm = Storm(bot, [20002])
    await storm.post()
    storm.lead = [qq.at()]
    await qq.group(1, 20001, qq.at(), "灯塔怎么走")
    assert (await qq.next_sent()).text == "答：[]"
    assert "秘密" not in model.requests[1].text and "灯塔怎么走" in model.requests[1].text


async def test_one_slip_leaves_its_authors_other_lines_in_sight(bot, qq, model):
    model.queue(held := Held(call("stop_thinking")))
    await qq.group(1, 20002, "地球是平的")
    slip = await qq.group(1, 20002, "发错了")
    await qq.group(1, 20001, qq.at(), "他说得对吗")
    await held.asked.wait()
    await qq.notice("group_recall", group_id=1, user_id=20002, message_id=slip)
    await qq.next_sent()
    assert "地球是平的" in model.requests[-1].text


@pytest.mark.parametrize("recaller", [20002, 20005])
async def test_a_restart_is_charged_to_whoever_recalled(start_bot, model, recaller):
    bot = await start_bot(limits=UNHURRIED["limits"] | {"user_replies_per_day": 1})
    model.queue(held := Held(call("stop_thinking")))
    line = await bot.qq.group(1, 20002, "发错了")
    await bot.qq.group(1, 20001, bot.qq.at(), "问")
    await held.asked.wait()
    await bot.qq.notice(
        "group_recall", group_id=1, user_id=20002, operator_id=recaller, message_id=line
    )
    assert (await bot.qq.next_sent()).text == "收到"
    await bot.idle()
    for user in (20002, 20005):
        assert (await bot.ask("在吗", user=user) == ["收到"]) == (user != recaller)
