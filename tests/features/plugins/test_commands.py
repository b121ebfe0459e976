"""Plugins' commands: reading them, whom they obey, and what they may say and spend."""

from qunyou.testing import fail
from tests.features.plugins.support import PAGE, faults, install, say
from tests.harness import OWNER, group, stored_text, until
from tests.pictures import picture
from tests.talk import rare, result

PLUGIN = '''
@plugin.command("报名", aliases=["BM"], bare=True)
async def sign_up(ctx: Context, role: Literal["奶妈", "DPS"], count: int = 1) -> str:
    """报个名。

    count: 人数，算上自己
    """
    return f"{ctx.sender.name} {role} {count}"

@plugin.command("说")
def repeat(words: str):
    return words

@plugin.command("和")
async def add(negate: bool, numbers: list[float]):
    return sum(numbers) * (-1 if negate else 1)

@plugin.command("清空", access="admin", bare=True)
async def clear():
    raise ValueError("本来就是空的")

@plugin.command("叫")
async def call(ctx: Context, whom: str):
    await ctx.send(At(whom), " 来", Image(PICTURE))

@plugin.command("问")
async def ask(ctx: Context, times: int = 1):
    return "".join([await ctx.ask(ctx.text) for _ in range(times)])

@plugin.command("连发")
async def many(ctx: Context, words: list[str]):
    for word in words:
        await ctx.send(word)

@plugin.function(rare=True)
async def show(ctx: Context):
    """看"""
    await ctx.send(text="先说")
    await ctx.send(At(ctx.sender.id), await ctx.ask(ctx.text), Image(PICTURE))
    await ctx.send(At(ctx.sender.id), "收到", Image(PICTURE + b"0"))
'''
PLUGIN += f"PICTURE = {picture()!r}"
USAGE = "用法：/报名 <奶妈|DPS> [人数]"


async def test_the_signature_gives_the_arguments_and_the_usage(bot):
    await install(bot, PLUGIN)
    for typed, answer in {
        "/报名 奶妈 2": "小明 奶妈 2",
        "／ｂｍ　dps　３": "小明 DPS 3",
        "报名 奶妈": "小明 奶妈 1",
        "报名": f"role 不能缺少。{USAGE}",
        "/报名 奶妈 两个": f"人数 应该是整数。{USAGE}",
        "/报名 奶妈 2 3": f"参数太多了。{USAGE}",
        "/说 a  b\nc": "a  b\nc",
        "/和 是 1 ２.5": "-3.5",
        "/清空": "只有群管理员和主人能用 /清空",
    }.items():
        assert await say(bot, typed, name="小明") == [answer]
    for talk in ("报名 什么时候截止", "报名了吗", "说 你好", "清空", "/报名费"):
        assert await say(bot, talk) == []
    assert await say(bot, bot.qq.at(30000), " /说 给别的机器人") == []
    assert await say(bot, "清空", user=20002, role="admin") == ["本来就是空的"]
    assert await bot.ask("/说 私聊", group=None) == ["私聊"]
    assert not bot.model.requests  # Nor was the talk after an answer put to the judge.

    (helped,) = await bot.ask("/agent.help")
    assert "/报名 <奶妈|DPS> [人数]：报个名（也可以 /bm、不带斜杠）" in helped
    assert "/清空" not in helped


async def test_the_model_sees_the_exchange_until_the_member_is_forgotten(bot):
    await install(bot, PLUGIN)
    await say(bot, "/报名 奶妈 2", name="小明")
    await bot.ask("刚才谁报名了", user=20002)
    assert "小明: /报名 奶妈 2" in bot.model.requests[-1].text
    assert "你: 小明 奶妈 2" in bot.model.requests[-1].text
    await bot.ask("/agent.forget")
    assert "奶妈" not in stored_text(bot.data)


async def test_only_an_at_makes_an_at(bot):
    await install(bot, PLUGIN)
    await say(bot, "大家好", user=20002, name="小红")
    await say(bot, "/说 [CQ:at,qq=all] @小红")
    assert bot.qq.sent[-1].segments == [{"type": "text", "data": {"text": "[CQ:at,qq=all] @小红"}}]
    for everyone in ("all", "0", "００"):
        assert await say(bot, f"/叫 {everyone}") == ["只能 @ 一个人的 QQ 号"]
    assert await say(bot, "/叫 20002") == [" 来"]
    assert (bot.qq.sent[-1].data("at"), bot.qq.sent[-1].images) == ([{"qq": "20002"}], [picture()])
    assert (await bot.lines(group(1)))[-1].text == "@小红 来[图片]"
    await say(bot, "/说 " + "长" * 4000)
    assert len(bot.qq.sent[-1].data("node")) == 3

    assert await result(bot, rare("show")) == "完成"
    assert len([sent for sent in bot.qq.sent if sent.data("at") == [{"qq": "20001"}]]) == 2
    assert "先说" in [sent.text for sent in bot.qq.sent]


async def test_every_switch_is_obeyed(start_bot):
    bot = await start_bot(blocked_words=["赌博"], ignored_users=[20009])
    await install(bot, PLUGIN)
    assert await say(bot, "/说 赌博") == await say(bot, "/说 好", user=20009) == []
    assert await say(bot, "/说 好", time=1) == []
    assert await say(bot, "/连发 赌 一 二") == ["赌", "一", "二"]
    assert len(await say(bot, "/连发 1 2 3 4 5 6 7")) == 5
    assert "最多发 5 条" in faults(bot)
    for chat, key, value in (
        (None, "function_plugin_disable", ["demo"]),
        (None, "function_calling_disable", ["/说"]),
        (None, "agent_chat_whitelist", ["2"]),
        (group(1), "chat_functions_disable", ["demo"]),
        (group(1), "enabled", False),
    ):
        bot.set(chat, **{key: value})
        assert await say(bot, "/说 好", user=OWNER) == [], key
        bot.set(chat, **{key: None})
    for order in ("/agent.mute", "/agent.block 20001"):
        await say(bot, order, user=OWNER)
        assert await say(bot, "/说 好") == [], order
        await say(bot, f"{order} 0", user=OWNER)
    assert await say(bot, "/说 好") == ["好"]
    bot.model.queue("去赌博")
    assert await say(bot, "/问") == ["命令已执行，但结果含有屏蔽词，不能发在这里"]
    bot.set(new_chats="ask")
    assert await say(bot, "/说 好", group=3) == []


async def test_asking_is_within_the_quotas_and_the_caps(bot):
    await install(bot, PLUGIN)
    bot.set(**{"limits.user_replies_per_day": 3, "limits.user_replies_per_minute": 4})
    bot.model.always("答")
    assert await say(bot, "/问 2") == ["答答"]
    assert bot.model.requests[0].messages == [{"role": "user", "content": "/问 2"}]
    assert await say(bot, "/问 50") == ["今天的回复次数用完了"]
    assert len(bot.model.requests) == bot.runtime.models.ledger.today(group(1)).calls == 3
    assert await say(bot, "/说 四") == ["四"]
    assert await say(bot, "/说 五") == ["说得太快啦，歇一分钟再找我"]
    assert await say(bot, "/说 六") == []
    bot.model.queue(fail(400, "the provider's own words"))
    assert await say(bot, "/问", user=20002) == ["模型暂时用不了"]
    bot.set(group(1), chat_daily_tokens=1)
    assert await say(bot, "/问", user=OWNER) == ["今天的额度用完了"]
    assert len(bot.model.requests) == 4


FRAGILE = """
released = asyncio.Event()

@plugin.command("坏")
async def broken():
    raise KeyError("sk-test-0123456789abcdef")

@plugin.command("等")
async def wait():
    await released.wait()

@plugin.command("转")
async def spin():
    while True:
        pass

@plugin.command("加")
async def add(ctx: Context):
    await ctx.storage.set("n", count := await ctx.storage.get("n", 0) + 1)
    return count
"""


async def test_a_command_that_fails_or_hangs_affects_nothing_else(bot, web):
    await install(bot, FRAGILE)
    for user in range(20001, 20006):
        await bot.qq.group(1, user, "/加")
    await bot.idle()
    assert [sent.text for sent in bot.qq.sent] == list("12345")
    assert await say(bot, "/坏") == ["这个命令出错了，主人可以在功能插件页看到原因"]
    assert "demo.py 第 11 行 KeyError: '***'" in (await web.get(PAGE)).text
    bot.set(function_timeout=0.3)
    assert await say(bot, "/转") == ["这个命令超时了"]
    bot.set(function_timeout=600)
    for text in ("/等", "/加", "/agent.status"):
        await bot.qq.group(1, 20001, text)
    await until(lambda: {"6", "状态"} <= {sent.text[:2] for sent in bot.qq.sent})


async def test_a_reload_replaces_commands_and_a_clash_rejects_the_later_plugin(bot, web):
    await install(bot, FRAGILE)
    await say(bot, "/坏")
    await install(bot, '@plugin.command("签到", aliases="加")\ndef mine(): return "我的"')
    assert await say(bot, "/坏") == []
    assert await say(bot, "/加") == await say(bot, "/签到") == ["我的"]
    assert not faults(bot)
    assert "名字被占用" in (await web.get(PAGE)).text
    for code, cause in {
        '@plugin.command("加")\ndef f(): ...': "命令名 加 重复",
        "@plugin.command\ndef f(): ...": "第 6 行 ValueError: 命令的名字要是文字",
        '@plugin.command("agent.off")\ndef f(): ...': "不能占用 /agent",
        '@plugin.command("x")\ndef f(a: dict): ...': "参数 a 没法在命令里输入",
        '@plugin.on("join")\ndef f(): ...': "事件 只能是 message、",
        '@plugin.on("poke")\ndef f(ctx, who): ...': "不能有参数 who",
        '@plugin.schedule("得空的时候")\ndef f(): ...': "“得空的时候”不对",
        '@plugin.schedule("明天8点")\ndef f(): ...': "要写会重复的时间",
        '@plugin.command("x")\nasync def f(): yield': "不能用 yield",
        '@plugin.command("x")\ndef f(a, ctx: Context): ...': "ctx 要放在第一个参数",
        "plugin.settings(dict)": "BaseModel",
    }.items():
        assert cause in (await install(bot, code, "later")).told


async def test_what_is_no_message_is_an_error_and_not_said(bot):
    code = """
    @plugin.command("忘了等")
    async def forgot(): return asyncio.Future()

    plugin.command("字节")(lambda: b"PNG")
    """
    await install(bot, code)
    for typed, cause in (("/忘了等", "少写了 await"), ("/字节", "Image(字节)")):
        assert "出错了" in (await say(bot, typed))[0]
        assert cause in faults(bot)


async def test_long_help_can_be_searched(bot):
    await install(bot, 'for n in range(250):\n    plugin.command(f"命令{n}")(lambda: "好")')
    assert (await bot.ask("/agent.help"))[0].endswith("发 /agent.help 关键词 来查")
    assert (await bot.ask("/agent.help 命令249"))[0].endswith("：\n/命令249")


async def test_commands_can_be_rehearsed_and_wiped(bot, web):
    async def rehearse():
        await web.post("/webui/sandbox", text="/加")
        await bot.idle()
        (known,) = bot.runtime.store.chats.all()
        return (await bot.lines(known.chat))[-1].text

    await install(bot, FRAGILE)
    assert [await rehearse(), await rehearse()] == ["1", "2"]
    await web.post("/webui/sandbox/wipe")
    assert await rehearse() == "1"
    assert not bot.qq.sent
