import sqlite3
from contextlib import closing

import pytest

from qunyou.features.memory import forgetting
from qunyou.features.memory.index import _spell
from qunyou.testing.model import call
from tests.features.memory.history import GROUP, MODES, add, bury, digest, fact, found
from tests.harness import OWNER, group, private, stored_text

MARKER = "zebra"


async def plant(bot, chat=GROUP):
    """The marker in a line, a fact, an episode and a term."""
    lines = add(bot, f"阿青: 我的暗号是{MARKER}", "老周: 收到", chat=chat, alias="77")
    answer = fact("阿青", "暗号", f"暗号是{MARKER}", 1)
    answer["episodes"] = [{"title": "对暗号", "text": f"暗号定为{MARKER}", "lines": [1, 2]}]
    answer["jargon"] = [{"word": "暗号", "meaning": f"指{MARKER}"}]
    await digest(bot, answer, chat)
    await bot.services.memory.glossary.judge(chat, "暗号", "learned")
    return lines


async def pry(bot, where=1):
    """Everything that the model is sent when 阿青 has it look in every way."""
    bot.model.reset()
    looking = call("query_jargon", words=["暗号"])
    for mode in MODES:
        looking += call("query_memory", query="暗号", mode=mode)
    bot.model.queue(looking + call("query_memory", query="暗号", chat="private:21"))
    await bot.ask("还记得我的暗号吗", group=where, user=21, name="阿青")
    assert len(bot.model.requests[-1].results) == 7
    return "\n".join(request.text for request in bot.model.requests)


async def command(bot, *segments, user=21):
    await bot.qq.group(1, user, *segments)
    await bot.idle()
    return bot.qq.sent[-1].text


@pytest.mark.parametrize("reason", ["recall", "retention", "opt-out", "refusal", "owner"])
@pytest.mark.parametrize(("ruling", "meaning"), [("owner", f"指{MARKER}"), ("rejected", "")])
async def test_the_owners_ruling_on_slang_outlives_its_source(bot, reason, ruling, meaning):
    lines, glossary = await plant(bot), bot.services.memory.glossary
    await glossary.judge(GROUP, "暗号", ruling)
    await bot.runtime.store.lines.forget([line.id for line in lines], reason)
    kept = [(term.word, term.status, term.meaning) for term in await glossary.terms(GROUP)]
    assert kept == [("暗号", ruling, meaning)]


async def test_nothing_crosses_chats_unless_linked(bot):
    await plant(bot)
    assert MARKER in await pry(bot)
    assert MARKER not in await pry(bot, 2)
    bot.set(group(2), memory_links=["1"])
    assert "（别的群）" in await pry(bot, 2)
    assert MARKER not in await pry(bot, 3)
    bot.set(memory_links=["1"])
    assert MARKER not in await pry(bot, None)


async def test_nothing_leaves_a_private_chat(bot):
    await plant(bot, private(21))
    bot.set(memory_links=["21", "private:21"])
    assert MARKER in await pry(bot, None)
    assert MARKER not in await pry(bot)


async def test_a_recalled_message_takes_all_that_was_derived_from_it(bot):
    await plant(bot)
    await bury(bot)
    assert MARKER in await pry(bot)
    waiting = (await bot.services.memory.census(GROUP)).waiting
    await bot.qq.notice("group_recall", group_id=1, user_id=21, operator_id=21, message_id=77)
    await bot.idle()
    await bot.runtime.store.database.write(lambda _: None)
    assert MARKER not in stored_text(bot.data)
    assert (await bot.services.memory.census(GROUP)).waiting == waiting + 1
    assert MARKER not in await pry(bot)


async def test_forget_command(bot):
    await plant(bot)
    bot.model.queue(call("send_message", content=f"是{MARKER}"))
    await bot.ask("我的暗号是什么", user=21, name="阿青")
    assert MARKER in await command(bot, "/agent.me")
    assert "只有主人" in await command(bot, "/agent.forget ", bot.qq.at(21), user=22)
    assert "只发" in await command(bot, "/agent.forget 昨天的")
    assert "删除 3 条" in await command(bot, "/agent.forget")
    assert MARKER not in stored_text(bot.data)
    assert "阿青" not in stored_text(bot.data)
    assert await found(bot, "收到") == ["收到"]
    assert "删除 1 条" in await command(bot, "/agent.forget ", bot.qq.at(22), user=OWNER)


async def test_forgetting_one_quoted_line(bot):
    first = await bot.qq.group(1, 21, f"{MARKER} 一")
    await bot.qq.group(1, 21, f"{MARKER} 二")
    assert "你自己的" in await command(bot, bot.qq.quote(first), "/agent.forget", user=22)
    await command(bot, bot.qq.quote(first), "/agent.forget")
    assert "没有存着" in await command(bot, bot.qq.quote(404404), "/agent.forget")
    assert await found(bot, MARKER) == [f"{MARKER} 二"]


async def test_retention_is_off_until_set_and_purges_the_index(bot):
    def index_holds_marker():
        with closing(sqlite3.connect(bot.data / "qunyou.db")) as database:
            blocks = database.execute("select block from memory_terms_data").fetchall()
        return any(_spell([MARKER], 1 << 32)[2:].encode() in block for (block,) in blocks)

    add(bot, f"阿青: 旧的 {MARKER}", ago=40 * 86400)
    add(bot, "阿青: 新的")
    await bot.services.memory.forget.tick()
    assert await found(bot, MARKER)
    assert index_holds_marker()
    bot.set(memory_retention_days=30)
    await bot.services.memory.forget.tick()
    assert [line.text for line in await bot.lines(GROUP)] == ["新的"]
    assert not index_holds_marker()


async def test_opting_out_lasts(bot, monkeypatch):
    await plant(bot)
    await command(bot, "/agent.optout")
    await bot.restart()
    await bot.qq.group(1, 21, f"又是 {MARKER}")
    await bot.idle()
    assert MARKER not in stored_text(bot.data)
    assert await bot.ask(f"{MARKER} 是什么", user=21)
    assert await found(bot, MARKER) == []
    monkeypatch.setattr(forgetting, "OPTED_OUT_SECONDS", -60)
    await bot.services.memory.forget.tick()
    assert MARKER not in stored_text(bot.data)
    assert "不被记住" in await command(bot, "/agent.me")
    await command(bot, "/agent.optin")
    await bot.ask(f"{MARKER} 回来了", user=21)
    assert await found(bot, MARKER)


async def test_privacy_names_the_provider_the_period_and_the_readers(bot):
    add(bot, "阿青: 你好", chat=group(2))
    assert "别的群和私聊查不到" in await command(bot, "/agent.privacy")
    bot.set(group(2), memory_links=["1"])
    bot.set(memory_retention_days=30)
    told = await command(bot, "/agent.privacy")
    assert all(part in told for part in ("服务商：test", "30 天", "这里的记忆：2"))


async def test_a_word_blocked_later_stays_out(bot):
    await plant(bot)
    add(bot, f"阿青: 再说一遍 {MARKER}", "老周: 行")
    bot.set(blocked_words=[MARKER])
    assert MARKER not in await pry(bot)
    await digest(bot, {})
    assert MARKER not in bot.model.requests[-1].text
