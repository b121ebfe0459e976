from qunyou.features.lore.owner_tables import Table
from qunyou.features.lore.story_copies import put_table, put_variables
from qunyou.testing import call, fail
from tests.features.stories.play import (
    CHAT,
    PLAYER,
    answer,
    everything_stored,
    say,
    set_up,
    state,
    within_reach,
)
from tests.harness import Held, group
from tests.talk import ADMIN, rare, type_


async def test_a_retry_replaces_the_answer_and_all_that_it_changed(bot):
    await say(bot, "去渡口", answer("灯笼"))
    first = await state(bot)
    await say(bot, "然后呢", answer("青铜鹤", 5))
    replaced = bot.qq.sent[-1].id

    assert await say(bot, "/重来 温柔一点", answer("白玉簪", 2)) == "她说起白玉簪"
    asked = bot.model.asked("think")[-1].text
    assert "温柔一点" in asked
    assert "青铜鹤" not in asked
    assert ("delete_msg", {"message_id": replaced}) in bot.qq.calls
    now = await state(bot)
    assert now["variables"]["stat_data"] == {"好感": 3, "心事": "白玉簪"}
    assert now["timers"].turn == 2
    reached = await within_reach(bot, "她说起")
    assert "白玉簪" in reached
    assert not any(word in reached for word in ("青铜鹤", "温柔一点"))

    assert "已收回" in await say(bot, "/agent.back")
    assert await state(bot) == first


async def test_what_the_owner_changed_since_the_turn_stays(bot):
    lore = bot.services.lore
    await say(bot, "一", answer("灯笼"))
    await say(bot, "二", answer("青铜鹤", 5))
    await put_variables(lore, CHAT, {"stat_data": {"好感": 99, "心事": "青铜鹤"}}, "")
    rows = [["宝剑"], ["灯笼"], ["青铜鹤"], ["干粮"]]
    await put_table(lore, CHAT, "背包", Table("背包", ["名称"], rows), "")
    await say(bot, "/收回")
    now = await state(bot)
    assert now["variables"]["stat_data"] == {"好感": 99, "心事": "灯笼"}
    assert now["tables"]["背包"]["rows"] == [["宝剑"], ["灯笼"], ["干粮"]]
    await say(bot, "/新故事")
    assert (await state(bot))["tables"]["背包"]["rows"] == [["宝剑"], ["干粮"]]


async def test_a_question_that_got_no_answer_is_asked_again(bot):
    assert "还没有" in await say(bot, "/agent.retry")
    await say(bot, "一", answer("灯笼"))
    await say(bot, "二", fail(400, "no"))
    assert await say(bot, "/agent.retry", answer("斗笠")) == "她说起斗笠"

    bot.model.queue(held := Held(answer("青铜鹤")))
    await bot.qq.private(PLAYER, "三")
    await held.asked.wait()
    assert await say(bot, "/agent.retry", answer("蓑衣")) == "她说起蓑衣"
    now = await state(bot)
    assert now["lines"] == ["一", "她说起灯笼", "二", "她说起斗笠", "三", "她说起蓑衣"]
    assert now["variables"]["stat_data"]["好感"] == 3


async def test_an_answer_to_a_recalled_line_can_be_taken_back(bot):
    await say(bot, "一", answer("灯笼"))
    bot.model.queue(answer("青铜鹤", 5))
    typo = await bot.qq.private(PLAYER, "打错了")
    await bot.idle()
    await bot.qq.notice("friend_recall", user_id=PLAYER, message_id=typo)
    await bot.idle()
    assert "没法重来" in await say(bot, "/重来")
    await say(bot, "/收回")
    now = await state(bot)
    assert now["lines"] == ["一", "她说起灯笼"]
    assert now["variables"]["stat_data"] == {"好感": 1, "心事": "灯笼"}


async def test_a_retry_costs_quota_and_repeats_no_lasting_deed(bot):
    bot.set(**{"limits.user_replies_per_day": 2})
    remind = rare("set_reminder", when="明天", text="吃饭")
    await say(bot, "提醒我", remind)
    await say(bot, "/重来", remind, call("send_message", content="好"))
    assert "没有再执行" in bot.model.asked("think")[-1].results[0]
    assert "用完了" in await say(bot, "/重来")
    assert (await state(bot))["lines"] == ["提醒我", "好"]


async def test_in_a_group_it_is_for_admins_unless_the_chat_is_open(bot):
    await set_up(bot, group(1))
    await say(bot, "一", answer("青铜鹤"), group=1)
    await bot.qq.group(1, 20002, bot.qq.at(20003), " 旁边的闲话")
    assert "只有群管理员" in await type_(bot, "/重来")
    bot.model.queue(answer("灯笼"))
    assert await type_(bot, "/重来", **ADMIN) == "她说起灯笼"
    assert "群管理员" not in bot.model.asked("think")[-1].messages[-1]["content"]

    bot.set(group(1), story_open=True)
    assert "别人的话" in await type_(bot, "/收回", user=20002)
    await type_(bot, "/存档 我的")
    assert "不是你存的" in await type_(bot, "/删档 我的", user=20002)
    await type_(bot, "/agent.name 独孤")
    await type_(bot, "/我的角色 怕水的剑客")
    await bot.services.stories.edit_summary(group(1), "独孤欠了船钱\n渡口封了")
    await type_(bot, "/存档 二", **ADMIN)
    await type_(bot, "/agent.optout")
    stored = everything_stored(bot)
    assert not any(word in stored for word in ("青铜鹤", "灯笼", "怕水", "船钱"))
    assert "渡口封了" in stored


async def test_an_ordinary_group_has_none_of_it(bot):
    bot.set(max_history=2)
    for number in range(4):
        await say(bot, f"第{number}句", group=1)
    assert await type_(bot, "/存档 一", **ADMIN) == ""
    assert "没有开启角色扮演" in await type_(bot, "/agent.new", **ADMIN)
    assert "agent.retry" not in await type_(bot, "/agent.help", **ADMIN)
    assert {asked.role for asked in bot.model.requests} <= {"think", "judge"}
    for table in ("lines", "saves", "changes", "folds"):
        count = f"SELECT count(*) FROM story_{table}"
        assert not bot.runtime.store.database.peek(lambda c, q=count: c.exec_driver_sql(q).scalar())


async def test_in_a_group_it_never_costs_another_player_their_answer(bot):
    await set_up(bot, group(1))
    await say(bot, "一", answer("青铜鹤"), group=1)
    bot.model.queue(held := Held(answer("灯笼")))
    await bot.qq.group(1, 20002, bot.qq.at(), " 二")
    await held.asked.wait()
    await bot.qq.group(1, ADMIN["user"], "/收回", role="admin")
    await bot.heard()
    held.release()
    await bot.idle()
    assert "先看看新的回答" in bot.qq.sent[-1].text
    assert (await state(bot, group(1)))["lines"][1::2] == ["她说起青铜鹤", "她说起灯笼"]
