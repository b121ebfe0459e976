import os
import re
from itertools import pairwise

import pytest

from qunyou.testing import fail
from tests.features.memory.history import GROUP, digest
from tests.features.report.days import talk, topic
from tests.harness import OWNER, Held, group, stored_text
from tests.pictures import opened


@pytest.fixture
async def bot(start_bot):
    return await start_bot(report_least_lines=3)


async def report(bot, *answers, **fields):
    bot.model.queue(*answers, role="memory")
    return "\n".join(await bot.ask("/日报 昨天", **fields))


def episode(title, first, last):
    return {"episodes": [{"title": title, "text": f"{title}的经过", "lines": [first, last]}]}


async def test_names_counts_and_quotes_come_from_the_store(bot, no_font, data):
    lines = talk(bot)
    talk(bot, "阿青: 我有", hour=21, quote_id=lines[4].id)
    talk(bot, "阿青: 别的群的话", chat=group(2))
    answer = topic("爬山", 1, 2, 4, 99) | {
        "questions": [{"line": 3, "text": "图书馆周一开门吗？"}, {"line": 5, "text": "充电宝"}],
        "quotes": [{"line": 1, "text": "腿已经不是我的"}, {"line": 2, "text": "编出来的话"}],
    }
    answer["topics"].append({"title": "没有根据", "lines": [99]})
    head, *sections = (await report(bot, answer)).split("\n\n")
    assert head.endswith("6 条消息，3 人发言，20:00 起的一小时最热闹")
    assert sections == [
        "【聊了什么】\n· 20:00 爬山：说好了（小满、老周）",
        "【好像还没人回答】\n· 阿青：图书馆周一开门吗",
        "【群友语录】\n· 小满：腿已经不是我的了",
        "【发言最多】\n· 老周 2 条\n· 小满 2 条\n· 阿青 2 条",
    ]
    await bot.runtime.store.lines.forget([lines[3].id], "recall")
    assert "腿已经" not in stored_text(data)


async def test_what_must_not_be_remembered_is_absent(bot, model, no_font):
    lines = talk(bot)
    await digest(bot, episode("记错的事", 1, 2))
    (wrong,) = await bot.services.memory.notes(GROUP, "episode")
    await bot.services.memory.correct(GROUP, wrong.id, "主人的说法")
    await bot.services.memory.forget.opt_out(GROUP, "21", True)
    await bot.runtime.store.lines.forget([lines[3].id], "recall")
    talk(bot, "阿青: 退出后叫机器人的话", "小王-北京: 另一个机器人", "老周: 有禁词", hour=21)
    bot.set(blocked_words=["禁词"], ignored_users=["24"])
    answer = {"topics": [{"title": "禁词", "lines": [1]}, {"title": "借东西", "lines": [2]}]}
    text = await report(bot, answer)
    assert model.asked("memory")[-1].messages[-1]["content"].splitlines() == [
        "1 20:00 （摘要）记错的事：主人的说法",
        "2 20:00 老周: 有人有充电宝吗",
    ]
    assert "借东西" in text
    assert not re.search("阿青|小王|禁词", text)


async def test_a_line_that_is_recalled_meanwhile_leaves_nothing(bot, model, qq, no_font):
    lines = talk(bot)
    model.queue(held := Held(topic("腿的事", 1)), topic("爬山", 1), role="memory")
    await qq.group(1, 5, "/日报 昨天")
    await held.asked.wait()
    await qq.group(1, 6, "/日报 昨天")
    assert "正在生成" in (await qq.next_sent()).text
    await bot.runtime.store.lines.forget([lines[3].id], "recall")
    held.release()
    text = (await qq.next_sent()).text
    assert ("腿" in text, "爬山" in text, "4 条消息" in text) == (False, True, True)


@pytest.mark.parametrize("digested", [True, False])
async def test_5000_lines_are_covered_from_start_to_end_in_three_calls(
    bot, model, no_font, digested
):
    talk(bot, *(f"老周: 这是今天的第{n}句话，不长也不短" for n in range(5000)), hour=0, step=17)
    for batch in range(42 * digested):
        await digest(bot, episode(f"事件{batch}号", 1, 120 if batch < 41 else 80))
    model.reset()
    for n in (0, 2500, 4999):
        model.always(topic(f"话题{n}", 1), role="memory", when=f"第{n}句")
    model.always(topic("中段", 1), role="memory", when=lambda a: " 12:" in a.text)
    text = await report(bot)

    read = [asked.messages[-1]["content"] for asked in model.asked("memory")]
    assert len(read) <= 3
    assert max(map(len, read)) <= 16_000
    seen = sorted(map(int, re.findall(r"第(\d+)句", "".join(read))))
    assert (seen[0], seen[-1]) == (0, 4999)
    assert max(b - a for a, b in pairwise(seen)) < 80
    assert len(set(re.findall(r"事件\d+号", "".join(read)))) == 42 * digested
    assert ("5000 条消息" in text, "话题0" in text, "话题4999" in text) == (True, True, True)


async def test_without_the_model_the_episodes_serve(bot, model, no_font):
    talk(bot)
    await digest(bot, episode("爬山", 1, 2))
    model.always(fail(400), role="memory")
    assert "爬山：爬山的经过（老周、小满）" in await report(bot)


async def test_the_command_has_limits_and_says_which(bot, model, no_font):
    bot.set(report_commands_per_day=1)
    assert await report(bot) == "只有 0 条消息，不到 3 条，没有日报"
    assert await report(bot, group=None) == "只有群里才有日报"
    for argument, cause in {"上周": "最多总结一天", "明天": "还没到", "那会儿": "看不懂"}.items():
        assert cause in (await bot.ask(f"/agent.report {argument}"))[0]
    assert not model.requests
    talk(bot)
    assert "群聊日报" in await report(bot)
    assert "次数（1 次）用完了" in await report(bot, user=7)
    bot.set(report_commands_per_day=0)
    assert "只有主人" in await report(bot)
    assert "群聊日报" in await report(bot, user=OWNER)
    await bot.ask("/agent.mute", user=OWNER)
    assert await report(bot, user=OWNER) == "现在不能发日报：管理员让它安静"


async def test_it_is_one_picture_and_text_only_if_that_is_refused(bot, qq, web):
    talk(bot, '老周: #panic("run") $x$ 🐟', "小满: 好", "阿青: 行")
    bot.model.always(topic('#panic("run")', 1) | {"quotes": [{"text": "panic"}]}, role="memory")
    form = (await web.get("/webui/report")).form("/webui/report/preview")
    page = await web.submit(form, when="昨天")
    if "缺少中文字体" in page.text and not os.environ.get("CI"):
        pytest.skip("no Chinese font")
    assert opened((await web.get(page.find(tag="img")[-1]["src"])).body).width == 780
    assert not qq.sent

    await report(bot)
    assert [len(sent.images) for sent in qq.sent] == [1]
    qq.fail("send", "rich media transfer failed")
    assert "发言最多" in await report(bot)

    await bot.services.memory.forget.opt_out(GROUP, "22", True)
    assert (await web.get("/webui/report/picture")).status == 404
    assert "panic" not in (await web.get("/webui/report")).text


async def test_history_never_has_the_text_of_one_that_may_not_have_arrived(bot, qq, no_font):
    talk(bot)
    qq.fail("send", "Timeout: NTEvent sendMsg", delivered=True)
    assert "发言最多" in await report(bot)
    assert "群聊日报" in stored_text(bot.data) and "发言最多" not in stored_text(bot.data)
