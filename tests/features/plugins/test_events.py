"""Plugins' event handlers."""

from qunyou.features.plugins import lanes
from tests.features.plugins.support import faults, install, say
from tests.harness import OWNER, SELF, group, until

PLUGIN = """
seen = []

@plugin.on("message")
async def echo(ctx: Context):
    seen.append(ctx.text)
    await ctx.send("复读 ", ctx.text)

for event in ("member_joined", "member_left", "poke"):
    plugin.on(event)(lambda ctx, event=event: f"{event} {ctx.sender.id} {ctx.sender.name}")
"""


async def test_members_come_go_and_poke(bot):
    async def after(kind, group_id=1, user_id=20002, **fields):
        before = len(bot.qq.sent)
        await bot.qq.notice(kind, group_id=group_id, user_id=user_id, **fields)
        await bot.heard()
        await bot.idle()
        return [sent.text for sent in bot.qq.sent[before:] if sent.group_id]

    plugin = await install(bot, PLUGIN)
    await bot.qq.group(1, 20002, "在别处取的名字", name="新人", missed=True)
    assert await after("group_increase") == ["member_joined 20002 新人"]
    await say(bot, "再见", user=20002, card="老人")
    assert "poke 20002 老人" in await after("notify", sub_type="poke", target_id=SELF)
    assert await after("notify", sub_type="poke", target_id=20003) == []
    await after("group_decrease", sub_type="leave")  # Other features hear of it first.
    await until(lambda: bot.qq.sent[-1].text == "member_left 20002 老人")
    assert plugin.seen == ["再见"]
    assert await after("group_increase", user_id=SELF) == []
    bot.set(group(1), quiet_hours="0:00-24:00")
    assert await after("group_increase") == []
    assert "安静时段" in faults(bot)
    bot.set(group(1), enabled=False, quiet_hours=None)
    bot.set(new_chats="ask")
    assert await after("group_increase") == await after("group_increase", group_id=2) == []


async def test_lines_that_are_not_for_a_plugin_never_reach_it(start_bot):
    bot = await start_bot(blocked_words=["赌博"], ignored_users=[20009])
    plugin, bot.qq.echo = await install(bot, PLUGIN), "both"
    assert await say(bot, "早") == ["复读 早"]
    await say(bot, "/agent.optout", user=20002)
    await say(bot, "/agent.block 20003", user=OWNER)
    for user in (20002, 20003, 20009):
        await say(bot, "不该听到", user=user)
    await say(bot, bot.qq.at(), "也不该听到", user=20002)
    await say(bot, "赌博")
    await say(bot, "积压的", time=1)
    assert "签到成功" in (await say(bot, "签到", user=20002))[0]
    assert plugin.seen == ["早"]


async def test_an_exchange_with_another_bot_ends(bot):
    await install(bot, PLUGIN)
    bot.set(**{"limits.user_replies_per_minute": 6})
    answered = [bool(await say(bot, "复读", user=30000)) for _ in range(15)]
    assert answered == [True] * 12 + [False] * 3
    assert "机器人在互聊" in faults(bot)
    assert await say(bot, "我呢") == ["复读 我呢"]
    bot.set(**{"limits.user_replies_per_day": 2})  # However slowly it answers.
    assert [len(await say(bot, "再来")) for _ in range(2)] == [1, 0]
    bot.set(**{"limits.chat_sends_per_minute": 14})
    assert await say(bot, "满了", user=20002) == []


SLOW = """
seen, released = [], threading.Event()

@plugin.on("message")
async def slow(ctx: Context):
    seen.append(ctx.text)
    while not released.is_set():
        await asyncio.sleep(0.01)

plugin.command("在吗")(lambda: "在")
"""


async def test_a_slow_handler_has_a_bounded_backlog(bot, monkeypatch):
    monkeypatch.setattr(lanes, "TURN_SECONDS", 0.001)
    plugin = await install(bot, SLOW)
    for number in range(300):
        await bot.qq.group(1, 20001, str(number))
        if number == 9:
            await until(lambda: len(plugin.seen) == 10)
    await bot.qq.group(1, 20001, "/在吗")
    assert (await bot.qq.next_sent()).text == "在"
    assert len(plugin.seen) == 10
    assert "处理得太慢" in faults(bot)
    plugin.released.set()
    await bot.idle()
    assert plugin.seen == [str(number) for number in range(110)]


async def test_a_task_left_behind_cannot_speak_after_a_reload(bot):
    code = """
    go, outcome = threading.Event(), []

    async def later(ctx):
        await asyncio.to_thread(go.wait, 30)
        outcome.extend(await asyncio.gather(ctx.send("迟到"), return_exceptions=True))

    @plugin.on("message")
    async def start(ctx: Context):
        global task
        task = asyncio.create_task(later(ctx))
    """
    old = await install(bot, code)
    await say(bot, "开始")
    await install(bot, "")
    old.go.set()
    assert str((await until(lambda: old.outcome))[0]) == "插件已经重载"
    assert not bot.qq.sent


async def test_another_account_greets_while_the_groups_own_is_away(bot):
    await install(bot, PLUGIN)
    await say(bot, "早")
    other = await bot.connect(10002)
    await other.notice("group_increase", group_id=1, user_id=20002)
    await bot.heard(other)
    await bot.idle()
    assert [sent.text for sent in (*bot.qq.sent, *other.sent)] == ["复读 早"]
    await bot.qq.disconnect()
    await until(lambda: str(SELF) not in bot.runtime.accounts.connected)
    await other.notice("group_increase", group_id=1, user_id=20003)
    [greeting] = await until(lambda: [sent for sent in other.sent if sent.group_id])
    assert greeting.text.startswith("member_joined 20003")
