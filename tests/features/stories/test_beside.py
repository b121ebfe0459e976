"""Stories beside real memories, the trash, the owner's tables and backups."""

import pytest
from sqlalchemy import delete

from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from qunyou.features.lore import story_copies
from qunyou.features.lore.owner_tables import Table
from qunyou.features.memory.overlap import first_heard
from qunyou.features.stories import saves
from qunyou.features.stories.tables import played
from qunyou.store.database import StoreError
from tests.features.memory.history import fact
from tests.features.stories.play import (
    CHAT,
    answer,
    everything_stored,
    restart,
    say,
    set_up,
    state,
    within_reach,
)
from tests.features.stories.test_pages import FILE, IMPORT
from tests.harness import group
from tests.talk import ADMIN
from tests.trash import bring_back


async def facts(bot):
    return [x.text for x in await bot.services.memory.notes(CHAT, "fact") if not x.outdated]


async def confide(bot):
    bot.set(CHAT, roleplay=False)
    await say(bot, "我住杭州", name="小王")


async def digest(bot):
    bot.model.queue(fact("小王", "住址", "住在杭州", 1), role="memory")
    await bot.services.memory.digester.digest(CHAT)
    assert await facts(bot) == ["住在杭州"]


@pytest.mark.parametrize("roleplay", [False, True])
async def test_a_person_is_told_where_their_memories_went(bot, monkeypatch, roleplay):
    monkeypatch.setattr(saves, "MAX_AUTOMATIC", 2)
    await confide(bot)
    await digest(bot)
    bot.set(CHAT, roleplay=roleplay)
    told = await say(bot, "/agent.reset" if roleplay else "/agent.new")
    assert "想不起来；发 /读档 自动1" in told
    assert await facts(bot) == []
    for number in range(3):
        await say(bot, f"更长的故事{number}")
        await say(bot, "/新故事")
    await say(bot, "/读档 自动1")
    assert await facts(bot) == ["住在杭州"]


async def test_a_fact_stays_with_its_line_through_a_retry_and_an_earlier_save(bot):
    await confide(bot)
    await say(bot, "/存档 甲")
    await digest(bot)
    await say(bot, "/重来")
    assert await facts(bot) == ["住在杭州"]
    await say(bot, "/新故事")
    await say(bot, "/读档 甲")
    assert await facts(bot) == ["住在杭州"]
    await say(bot, "/收回")
    assert await facts(bot) == []


async def test_a_load_does_not_revive_a_fact_that_had_been_replaced(bot):
    await confide(bot)
    await digest(bot)
    await say(bot, "/存档 早")
    await say(bot, "我搬到苏州了", name="小王")
    bot.model.queue(fact("小王", "住址", "住在苏州", 1), role="memory")
    await bot.services.memory.digester.digest(CHAT)
    await say(bot, "/存档 晚")
    for name, held in (("早", "住在杭州"), ("晚", "住在苏州"), ("早", "住在杭州")):
        await say(bot, f"/读档 {name}")
        assert await facts(bot) == [held]


async def test_taking_a_turn_back_revives_the_fact_that_it_replaced(bot):
    await confide(bot)
    await digest(bot)
    for city in ("苏州", "无锡"):
        await say(bot, f"我搬到{city}了", name="小王")
        bot.model.queue(fact("小王", "住址", f"住在{city}", 1), role="memory")
        await bot.services.memory.digester.digest(CHAT)
    await say(bot, "/存档 晚")
    for held in (["住在苏州"], ["住在杭州"], []):
        await say(bot, "/收回")
        assert await facts(bot) == held
    await say(bot, "/读档 晚")
    assert await facts(bot) == ["住在无锡"]


async def test_taking_a_turn_back_revives_nothing_beside_the_owner_s_word(bot):
    await confide(bot)
    await digest(bot)
    for city in ("苏州", "无锡"):
        await say(bot, f"我搬到{city}了", name="小王")
        bot.model.queue(fact("小王", "住址", f"住在{city}", 1), role="memory")
        await bot.services.memory.digester.digest(CHAT)
        if city == "苏州":
            newest, _ = await bot.services.memory.notes(CHAT, "fact")
            await bot.services.memory.correct(CHAT, newest.id, "住在苏州园区")
    await say(bot, "/收回")
    assert await facts(bot) == ["住在苏州园区"]


async def test_correcting_or_restoring_a_memory_leaves_it_in_its_own_story(bot, web):
    await say(bot, "一", answer("青铜鹤"))
    (note,) = await bot.services.memory.notes(CHAT, "episode")
    await say(bot, "/新故事")
    await bot.services.memory.correct(CHAT, note.id, "其实是白玉鹤")
    assert "白玉鹤" not in await within_reach(bot, "白玉")
    await bot.services.memory.correct(CHAT, note.id, None)
    await bring_back(web, "其实是白玉鹤")
    assert "白玉鹤" not in await within_reach(bot, "白玉")
    await say(bot, "/读档 自动1")
    assert (await state(bot))["memories"] == ["其实是白玉鹤"]


async def test_a_table_comes_out_of_the_trash_whole_after_a_new_story(bot, web):
    await say(bot, "一", answer("青铜鹤"))
    await story_copies.put_table(bot.services.lore, CHAT, "背包", None, "删除")
    await say(bot, "/新故事")
    await bring_back(web, "背包")
    assert (await state(bot))["tables"]["背包"]["rows"] == [["铁剑"], ["青铜鹤"]]
    await say(bot, "/agent.forget")
    assert "青铜鹤" not in str(await state(bot))


async def test_a_new_column_neither_loses_nor_spreads_a_storys_rows(bot):
    async def rows():
        return (await state(bot))["tables"]["背包"]["rows"]

    await say(bot, "一", answer("青铜鹤"))
    await say(bot, "/存档 甲")
    wider = Table("背包", ["名称", "重量"], [["铁剑", "重"], ["青铜鹤", "轻"]])
    await bot.services.lore.tables.put(CHAT, wider)
    await say(bot, "/新故事")
    assert await rows() == [["铁剑", "重"]]
    await say(bot, "/读档 甲")
    assert await rows() == [["铁剑", "重"], ["青铜鹤", ""]]
    await say(bot, "/读档 自动1")
    assert await rows() == wider.rows
    await bot.services.lore.tables.put(CHAT, Table("背包", ["名称", "分量"], wider.rows))
    await say(bot, "/读档 自动1")
    assert await rows() == wider.rows
    other = Table("背包", ["名称", "价钱"], [["木棍", "一文"], ["草鞋", "两文"]])
    await bot.services.lore.tables.put(CHAT, other)
    await say(bot, "/新故事")
    assert await rows() == other.rows


async def test_a_group_that_played_before_the_upgrade_keeps_its_notes(bot):
    await set_up(bot, chat := group(1))
    await say(bot, "一", answer("青铜鹤"), group=1)
    await bot.runtime.store.database.write(lambda c: c.execute(delete(played)))
    assert "自动1" in await say(bot, "/新故事", group=1, **ADMIN)
    await say(bot, "/读档 自动1", group=1, **ADMIN)
    now = await state(bot, chat)
    assert [*now["notes"].values()] == ["青铜鹤"]
    assert now["lines"][1:] == ["她说起青铜鹤"]


async def test_a_chat_file_does_not_pass_for_what_the_bot_heard(bot, web):
    """A log import leaves out the bot's own lines from that time on."""
    await say(bot, "你好")
    heard = (await bot.lines(CHAT))[0].time
    await web.post(IMPORT, chat=CHAT.key, file=("旧.jsonl", FILE.encode()))
    assert bot.services.stories.listed(CHAT)
    assert bot.runtime.store.database.peek(lambda c: first_heard(c, CHAT)) == heard


async def test_a_load_that_is_cut_off_leaves_the_story_its_history(bot, monkeypatch):
    async def stopped(*_):
        raise StoreError("停了")

    await say(bot, "我答应送你灯笼")
    await say(bot, "/新故事")
    monkeypatch.setattr(bot.services.stories.bot, "reset", stopped)
    await say(bot, "/读档 自动1")
    await restart(bot)
    await say(bot, "继续")
    assert "我答应送你灯笼" in bot.model.asked("think")[-1].text


async def test_saves_come_back_with_a_backup_but_not_what_was_recalled_since(bot, tmp_path):
    await say(bot, "一", answer("灯笼"))
    await say(bot, "/存档 早")
    early = await state(bot)
    await say(bot, "送你青铜鹤", answer("青铜鹤"))
    secret = [line.id for line in await bot.lines(CHAT) if "青铜鹤" in line.text]
    await say(bot, "/新故事")
    write_backup(Paths(bot.data), file := tmp_path / "a.zip", secrets=True)
    await bot.runtime.store.lines.forget(secret, "recall")
    await say(bot, "/删档 早")
    ids = bot.qq._ids
    await bot.stop()
    restore_backup(Paths(bot.data), file)
    await bot.start()
    bot.qq._ids = ids
    await say(bot, "/读档 自动1")
    assert "青铜鹤" not in everything_stored(bot) + str(await state(bot))
    await say(bot, "/读档 早")
    assert await state(bot) == early
