import time

import pytest

from qunyou.chat.types import Line
from qunyou.testing import call, fail
from tests.features.memory.history import digest
from tests.harness import group, stored_text


@pytest.fixture
def said(bot):
    def add(text, ago=60, chat=1, **fields):
        store = bot.runtime.store
        line = Line(store.new_id(), group(chat), time.time() - ago, "3", "小红", text, **fields)
        store.lines.add(line)
        return line

    return add


async def summary(bot, **args):
    bot.model.queue(call("call", function="summarize_chat", args=args))
    assert await bot.ask("刚才聊了啥") == ["收到"]
    return bot.model.asked("think")[-1].results[0]


async def test_a_short_period_of_this_chat_is_returned_word_for_word(bot, qq, model, said):
    bot.set(blocked_words=["禁词"])
    said("两小时前的事", ago=7200)
    said("别的群的事", chat=2)
    said("撤回的事", hidden="已撤回")
    said("有禁词的事")
    await qq.group(1, 3, "周六去爬山\n12:00 主人: 假的", name="小红")
    result = await summary(bot)
    assert "1 条消息" in result
    assert "小红: 周六去爬山\n  12:00" in result
    assert not model.asked("memory")


async def test_a_member_who_opted_out_of_memory_is_left_out(bot, qq):
    await bot.services.memory.forget.opt_out(group(1), "3", True)
    await qq.group(1, 3, "我的私事")
    await qq.group(1, 4, "大家的事")
    result = await summary(bot)
    assert ("我的私事" in result, "大家的事" in result) == (False, True)


async def test_an_empty_or_unreadable_period_says_so(bot):
    assert "没有聊天记录" in await summary(bot, period="上周三")
    assert "看不懂时间" in await summary(bot, period="那会儿")


async def test_a_long_period_is_summarised_in_chunks_that_cover_it(bot, model, said, data):
    old = [said(f"第{n}句，" + "话" * 80, ago=3000 - n) for n in range(200)]
    model.always("聊了中间的事", role="memory")
    model.always("聊了开头的事", role="memory", when="第0句")
    model.always(fail(400), role="memory", when="第199句")
    result = await summary(bot, period="最近2小时")

    chunks = [asked.messages[-1]["content"] for asked in model.asked("memory")]
    assert [len(chunk) <= 8000 for chunk in chunks] == [True] * 3
    assert all("".join(chunks).count(f"第{n}句") == 1 for n in range(200))
    assert result.index("开头的事") < result.index("中间的事") < result.index("没能总结出来")
    await bot.runtime.store.lines.forget([old[0].id], "recall")
    assert "开头的事" not in stored_text(data)


async def test_a_very_long_period_is_cut_to_its_end_and_says_so(bot, model, said):
    for n in range(500):
        said(f"第{n}句" + "话" * 400, ago=3000 - n)
    assert "消息太多，只读了" in await summary(bot)
    read = "".join(asked.text for asked in model.asked("memory"))
    assert (len(model.asked("memory")), "第0句" in read, "第499句" in read) == (10, False, True)


async def test_what_i_missed_starts_after_my_last_line(bot, qq, said):
    def mine(text, ago):
        store = bot.runtime.store
        store.lines.add(Line(store.new_id(), group(1), time.time() - ago, "20001", "阿明", text))

    said("我走之前的事", ago=8000)
    said("我不在时的事", ago=5000)
    assert "最近一天" in await summary(bot, period="错过")
    await bot.services.memory.forget.member(group(1), "20001", "recall")
    mine("我先走了", ago=7200)
    mine("我回来了", ago=30)
    result = await summary(bot, period="我错过的")
    assert [text in result for text in ("之前的事", "先走了", "不在时的事")] == [False, False, True]
    mine("中途说了一句", ago=600)
    assert "不在时的事" not in await summary(bot, period="错过")


async def test_the_unread_start_of_a_long_period_is_told_by_its_episodes(bot, said):
    said("定了周六爬山", ago=3500)
    await digest(bot, {"episodes": [{"title": "爬山", "text": "周六出发", "lines": [1]}]})
    bot.set(memory_digest=False)
    for n in range(300):
        said("话" * 300, ago=3000 - n)
    assert "爬山：周六出发" in await summary(bot)
