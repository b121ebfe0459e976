"""A week in which the bot starts things: each goes out once, and none in the quiet hours."""

from collections import Counter

from qunyou.testing import call
from tests.clock import settle
from tests.features.report.conftest import no_font  # noqa: F401
from tests.harness import OWNER, SELF, until, write

WEATHER = '''
from qunyou import FunctionPlugin
plugin = FunctionPlugin("weather", "天气")

@plugin.function(effect="read")
async def weather() -> str:
    """查天气"""
    return "晴，12 到 20 度"
'''
MON, TUE, WED, THU, FRI, SAT, SUN = range(7)
KINDS = ("今天晴", "该睡了", "喝水", "交周报", "日报", "面试怎么样")


def plan(request):
    brief = request.text.rpartition("<system>")[2]
    if "查天气发群里" in brief:
        return call("send_message", content="今天晴") if request.results else call("weather")
    words = {"催大家睡觉": "该睡了", "叫我喝水": "喝水", "面试": "面试怎么样？"}
    return call("send_message", content=next((v for k, v in words.items() if k in brief), "收到"))


async def arrange(bot, model):
    await bot.qq.group(1, 3, "早", name="小红")
    for where, function, args in (
        (1, "schedule_task", {"when": "每天早上八点", "task": "查天气发群里"}),
        (1, "schedule_task", {"when": "每天23点半", "task": "催大家睡觉"}),
        (1, "set_reminder", {"when": "每周五23点半", "text": "交周报", "person_name": "小红"}),
        (None, "schedule_task", {"when": "周六15点", "task": "叫我喝水"}),
        (None, "allow_writing_first", {"allow": True}),
    ):
        model.queue(call("call", function=function, args=args))
        await bot.ask("安排一下", where, 2, role="admin")
    for news in ("我周三下午有个面试", "周六还有第二场面试"):
        await bot.ask(news, None, 2)


async def test_a_week(clock, start_bot, data, model, no_font, monkeypatch):  # noqa: F811
    monkeypatch.setattr("qunyou.features.reminders.CHECK_SECONDS", 3600)
    monkeypatch.setattr("qunyou.features.report.CHECK_SECONDS", 3600)
    monkeypatch.setattr("qunyou.features.memory.memory.WORK_SECONDS", 3600)
    write(data / "plugins/agent/plugins/weather.py", WEATHER)
    chats = {"group:1": {"daily_report": "22:00"}, "private:2": {"write_first": True}}
    bot = await start_bot(quiet_hours="23:00-07:00", chats=chats, follow_up_window=0)
    await arrange(bot, model)
    model.always(plan, role="think")
    bot.qq.sent.clear()

    async def disconnect():
        await bot.qq.disconnect()
        await until(lambda: not bot.runtime.accounts.connected)

    async def connect():
        bot.qq = await bot.connect(SELF)

    async def crash_while_sending():
        bot.qq.fail("send", None, delivered=True)
        await bot.services.reminders.send_due()
        await until(lambda: bot.qq.sent)
        note()
        await bot.restart()

    def note():
        for sent in (sent for sent in bot.qq.sent if sent.user_id != OWNER):
            seen.append((day, hour, next(kind for kind in KINDS if kind in sent.text)))
        bot.qq.sent.clear()

    events = {
        (MON, 8.5): bot.restart,
        (TUE, 7.5): bot.stop,
        (TUE, 8.5): bot.start,
        (WED, 19.5): bot.restart,
        (WED, 21.5): disconnect,
        (THU, 6): connect,
        (THU, 7.5): disconnect,
        (THU, 11): connect,
        (FRI, 8): crash_while_sending,
        (SAT, 22.5): bot.restart,
    }
    seen = []
    for day, hour in ((step // 48, step % 48 / 2) for step in range(15, 7 * 48)):
        clock.set(day, hour)
        if event := events.get((day, hour)):
            await event()
        if not bot.runtime.jobs.serving:
            continue
        calls, before = len(model.requests), len(seen)
        if hour == 12 and day != SUN:
            for number in range(30):
                await bot.qq.group(1, 3 + number % 4, f"去哪里玩，第 {day * 30 + number} 个主意")
            await bot.idle()
        await settle(bot)
        note()
        assert len(model.requests) == calls or len(seen) > before, "waiting calls no model"

    def times(kind):
        return [(day, hour) for day, hour, what in seen if what == kind]

    assert times("今天晴") == [(MON, 8), (TUE, 8.5), (WED, 8), (FRI, 8), (SAT, 8), (SUN, 8)]
    assert times("日报") == [(MON, 22), (TUE, 22), (THU, 7), (THU, 22), (FRI, 22), (SAT, 22)]
    assert (times("该睡了"), times("交周报"), times("喝水")) == ([], [(SAT, 7)], [(SAT, 15)])
    assert times("面试怎么样") == [(WED, 19)]
    assert all(7 <= hour < 23 for _, hour, _ in seen)

    spent = await bot.runtime.models.ledger.totals("purpose", 7)
    assert (spent["定时任务"].calls, spent["主动开口"].calls) == (6 * 2 + 1, 1)
    assert sum(one.calls for one in spent.values()) == len(model.requests)
    print(f"\nSent: {dict(Counter(what for *_, what in seen))}")
    for purpose, one in spent.items():
        print(f"{purpose}: {one.calls} calls, {one.tokens} tokens")
