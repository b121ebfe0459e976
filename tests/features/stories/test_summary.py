from qunyou.testing import call, fail
from tests.features.stories.play import CHAT, PLAYER, restart, say, set_up, state, summarise
from tests.harness import OWNER, Held, group, until


async def test_no_line_is_lost_and_the_prefix_changes_only_at_a_fold(bot):
    bot.set(max_history=4)
    for number in range(12):
        await say(bot, f"我答应第{number}件事")
        if number == 7:
            await restart(bot)
        text = bot.model.asked("think")[-1].text
        assert all(text.count(f"第{n}件事") >= 1 for n in range(number + 1))
    requests = [asked.messages for asked in bot.model.asked("think")]
    ends = [
        next(at for at, m in enumerate(r) if f"第{n}件事" in m["content"] and "#" in m["content"])
        for n, r in enumerate(requests)
    ]
    broken = [a[:end] != b[:end] for a, b, end in zip(requests, requests[1:], ends, strict=False)]
    assert sum(broken) == len(bot.model.asked("memory")) == 3


async def test_what_the_owner_writes_is_never_rewritten(bot, web):
    bot.set(max_history=2)
    for text in ("我答应送灯笼", "我答应送斗笠", "继续"):
        await say(bot, text, name="小王")
    form = (await web.get("/webui/stories", chat=CHAT)).form("/webui/stories/summary")
    await web.submit(form, summary=form.fields["summary"][0].replace("灯笼", "花灯"))
    for _ in range(3):
        await say(bot, "继续")
    assert "主人定下的事：\n小王: 我答应送花灯" in bot.model.asked("memory")[-1].text
    bot.model.always("全忘了", role="memory")
    for _ in range(3):
        await say(bot, "继续")
    assert "全忘了\n  小王: 我答应送花灯" in bot.model.asked("think")[-1].text


async def test_a_fold_that_read_a_forgotten_line_is_not_kept(bot):
    bot.set(max_history=2)
    secret = await bot.qq.private(PLAYER, "我答应送青铜鹤")
    await bot.idle()
    await say(bot, "继续")
    bot.model.queue(held := Held("青铜鹤"), role="memory")
    await bot.ask("继续", group=None)
    await held.asked.wait()
    await bot.qq.notice("friend_recall", user_id=PLAYER, message_id=secret)
    await bot.idle()
    held.release()
    await until(lambda: not bot.services.stories.folder.busy)
    assert (await state(bot))["summary"] == []


async def test_a_run_that_saw_a_forgotten_summary_starts_again(bot):
    bot.set(max_history=2, memory_hints=False)
    secret = await bot.qq.private(PLAYER, "我答应送青铜鹤")
    await bot.idle()
    for _ in range(2):
        await say(bot, "继续")
    bot.model.queue(held := Held("青铜鹤"))
    await bot.qq.private(PLAYER, "然后呢")
    await held.asked.wait()
    assert "青铜鹤" in bot.model.asked("think")[-1].text
    await bot.qq.notice("friend_recall", user_id=PLAYER, message_id=secret)
    await bot.idle()
    assert "青铜鹤" not in bot.model.asked("think")[-1].text
    assert bot.qq.sent[-1].text == "收到"


async def test_the_story_goes_on_while_the_summary_fails_and_it_then_catches_up(bot):
    bot.set(max_history=2)
    bot.model.always(fail(400, "no"), role="memory")
    for number in range(5):
        assert await say(bot, f"我答应第{number}件事") == "收到"
    assert len(bot.model.asked("memory")) == 1
    assert any("前情提要没能更新" in alert.text for alert in bot.runtime.alerts.active.values())
    bot.model.always(summarise, role="memory")
    await restart(bot)
    await say(bot, "继续")
    summary = str((await state(bot))["summary"])
    assert all(f"第{n}件事" in summary for n in range(5))


async def test_a_promise_deep_in_a_long_line_is_one_lookup_away_under_the_players_name(bot):
    bot.set(max_history=2, story_summary_chars=0)
    await set_up(bot, group(1))
    player, prose = {"group": 1, "user": OWNER}, "雾从河面上漫过来，船慢慢离了岸。" * 30
    await say(bot, "/agent.name 独孤", **player)
    await say(bot, f"{prose}我答应明年把油纸伞还给你。{prose}", **player)
    for _ in range(3):
        await say(bot, "继续", **player)
    lookup = call("query_memory", query="油纸伞", person_name="独孤")
    await say(bot, "还记得油纸伞吗", lookup, **player)
    first, second = bot.model.asked("think")[-2:]
    for shown in (first.text, second.results[0]):
        assert "独孤: …" in shown
        assert "我答应明年把油纸伞还给你" in shown
    assert "说话人是你的主人" not in first.text
