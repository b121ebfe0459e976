import json

import pytest

from tests.harness import OWNER, group, until, write
from tests.talk import ADMIN, type_


def hand_edit(bot, **settings):
    path = bot.runtime.config.paths.settings
    write(path, json.loads(path.read_text("utf-8")) | settings)


async def test_reload_says_what_changed_and_keeps_the_connection(bot, model):
    hand_edit(bot, nicknames=["小月"])
    assert await type_(bot, "/agent.reload", user=OWNER) == "已重载：\n设置：nicknames"
    assert await bot.ask("／Agent.Reload", group=None, user=OWNER) == ["已重载，没有变化"]
    assert await type_(bot, "小月你好") == "收到"
    assert "agent.reload" not in model.requests[0].text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("settings", '{\n"max_history": 5，\n}', "agent_config.json 第 2 行"),
        ("settings", '{\n\n"max_history": "多"}', "第 3 行：max_history 应该是整数"),
        ("providers", "a:\n  url: [\n", "provider.yml 第 3 行"),
    ],
)
async def test_a_broken_file_is_named_and_the_last_good_state_stays(bot, name, text, cause):
    path = getattr(bot.runtime.config.paths, name)
    write(path, text)
    assert cause in await type_(bot, "/agent.reload", user=OWNER)
    assert await bot.ask("还在吗") == ["收到"]
    assert path.read_text("utf-8") == text


async def test_a_non_owners_reload_changes_nothing_and_calls_no_model(bot, model):
    hand_edit(bot, max_history=5)
    assert await type_(bot, "/agent.reload", **ADMIN) == "只有主人能用 /agent.reload"
    assert await bot.ask("/agent.reload", group=None) == ["只有主人能用 /agent.reload"]
    assert "没有这个命令" in await type_(bot, "/agent.reloadx", user=OWNER)
    assert bot.runtime.config.settings.max_history == 30
    assert not model.requests


async def test_help_and_status_show_what_the_sender_may_know(bot):
    assert "agent.off" not in await type_(bot, "/agent.help")
    assert "agent.off" in await type_(bot, "/帮助", **ADMIN)
    assert "模型：" not in await type_(bot, "/agent.status", user=OWNER)
    assert "模型：chat" in (await bot.ask("/agent status", group=None, user=OWNER))[0]


async def test_off_stops_answers_and_storage_until_on(bot):
    assert "只有" in await type_(bot, "/agent.off")
    assert "已关闭" in await type_(bot, "/agent.off", **ADMIN)
    await bot.restart()
    assert await bot.ask("关着的时候") == await bot.ask("/agent.help") == []
    assert await type_(bot, "/agent.on", **ADMIN) == "已开启"
    assert await bot.ask("开着") == ["收到"]
    assert [x.text for x in await bot.lines(group(1)) if not x.bot] == ["@群友 开着"]


async def test_reset_empties_the_context_for_good(bot, model):
    await bot.ask("旧话题")
    await type_(bot, "/agent.reset", **ADMIN)
    await bot.restart()
    await bot.ask("你好")
    assert "旧话题" not in model.requests[-1].text


async def test_the_owner_can_change_the_aliases(bot):
    bot.set(command_aliases={"安静": "mute"})
    assert await type_(bot, "/闭嘴", **ADMIN) == ""
    assert "不说话" in await type_(bot, "/安静十分钟吧。", **ADMIN)


async def test_commands_cannot_make_the_bot_flood(bot):
    bot.set(**{"limits.user_replies_per_minute": 2})
    for _ in range(5):
        await type_(bot, "/agent.help")
    await until(lambda: len(bot.qq.sent) > 2)
    assert ["太快" in sent.text for sent in bot.qq.sent] == [False, False, True]


async def test_a_crowd_of_commands_stops_at_the_chats_quota_but_an_admin_is_obeyed(bot, qq):
    bot.set(**{"limits.chat_sends_per_minute": 3, "limits.user_replies_per_minute": 2})
    for user in range(30000, 30008):
        await type_(bot, "/agent.me", user=user)
    await until(lambda: len(qq.sent) > 3)
    assert ["缓一分钟" in sent.text for sent in qq.sent] == [False, False, False, True]
    answers = [await type_(bot, f"/拉黑 {user}", **ADMIN) for user in range(30000, 30004)]
    assert [bool(answer) for answer in answers] == [True, True, False, False]
    assert bot.runtime.silence.mutes.holds(group(1), "block", "30003")


async def test_privacy_names_a_provider_from_the_environment_by_its_host(start_bot, model):
    bot = await start_bot(configured=False, variables=model.environment)
    told = await type_(bot, "/agent.privacy")
    assert "服务商：127.0.0.1。" in told and "备份里" in told


async def test_help_leaves_out_what_is_of_no_use_here(bot):
    async def listed(**asker):
        (text,) = await bot.ask("/agent.help", **asker)
        return {
            name for name in ("confirm", "admit", "report", "schedule") if f"agent.{name}" in text
        }

    assert await listed(user=OWNER) == await listed() == {"report"}
    bot.set(group(1), group_admin=True, join_requests="owner", report_commands_per_day=0)
    assert await listed(user=OWNER) == {"confirm", "admit", "report"}
    assert await listed(user=OWNER, group=None) == {"admit"}
    assert await listed() == set()


async def test_a_member_past_their_quota_can_still_opt_out(bot, qq):
    bot.set(**{"limits.user_replies_per_minute": 1})
    await bot.ask("我住在杭州")
    await type_(bot, "/agent.help")
    await until(lambda: "太快" in qq.sent[-1].text)
    assert await type_(bot, "/agent.optout") == ""
    await type_(bot, "我搬去了苏州")
    assert "州" not in "".join(line.text for line in await bot.lines(group(1)))
