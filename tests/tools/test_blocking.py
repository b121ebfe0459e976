"""A plugin's `async def` that blocks."""

import asyncio
import gc
import sys
import threading

from tests.harness import OWNER, until, write
from tests.talk import rare, result

PLUGIN = '''
import asyncio, sys, threading, time
from qunyou import Context, FunctionPlugin

plugin = FunctionPlugin("slow")
entered, released, lock = threading.Event(), threading.Event(), asyncio.Lock()

@plugin.function(rare=True)
async def stuck(ctx: Context) -> str:
    """等"""
    entered.set()
    released.wait(60)
    await ctx.send("醒了")
    async with lock:
        await ctx.storage.set("n", await ctx.storage.get("n", 0) + 1)
    return f"{ctx.chat.id} {ctx.sender.id} {await ctx.storage.items()}"

@plugin.function(rare=True)
async def spin() -> str:
    """转"""
    while True:
        pass

@plugin.function(rare=True)
async def leave() -> str:
    """走"""
    sys.exit(1)

@plugin.function(rare=True)
async def nap(seconds: float) -> str:
    """睡"""
    time.sleep(seconds)
    await asyncio.sleep(0)
    return "好了"
'''


async def install(bot, text=PLUGIN):
    write(bot.data / "plugins/agent/plugins/slow.py", text)
    await bot.runtime.reload()
    return sys.modules["qunyou_plugin_slow"]


async def test_other_chats_are_answered_meanwhile_and_the_context_still_works(bot):
    plugin = await install(bot)
    bot.model.queue(rare("stuck"))
    await bot.qq.group(1, 20001, bot.qq.at(), "等着")
    await until(plugin.entered.is_set)
    await bot.qq.group(2, 20002, bot.qq.at(), "在吗")
    await until(lambda: bot.qq.sent)
    assert [sent.group_id for sent in bot.qq.sent] == [2]
    plugin.released.set()
    await bot.idle()
    assert "醒了" in [sent.text for sent in bot.qq.sent if sent.group_id == 1]
    assert await result(bot, rare("stuck")) == "1 20001 {'n': 2}"


async def test_a_call_that_timed_out_while_blocked_says_nothing_later(start_bot):
    bot = await start_bot(function_timeout=1)
    plugin = await install(bot)
    assert "超时" in await result(bot, rare("stuck"))
    plugin.released.set()
    assert await result(bot, rare("nap", seconds=0)) == "好了"
    assert "醒了" not in [sent.text for sent in bot.qq.sent]


async def test_a_busy_loop_or_an_exit_ends_only_its_call(start_bot):
    bot = await start_bot(function_timeout=1)
    await install(bot)
    assert "超时" in await result(bot, rare("spin"))
    assert "出错" in await result(bot, rare("leave"))
    assert await result(bot, rare("nap", seconds=0)) == "好了"


async def test_a_replaced_plugins_thread_ends(bot):
    before = set(threading.enumerate())
    await install(bot)
    await result(bot, rare("nap", seconds=0))
    [thread] = [t for t in set(threading.enumerate()) - before if t.name == "plugin"]
    await install(bot, PLUGIN + "# changed")
    await result(bot, rare("nap", seconds=0))
    gc.collect()
    await asyncio.to_thread(thread.join, 20)
    assert not thread.is_alive()


async def test_one_that_uses_nonebot_shares_its_loop_and_is_named_for_blocking(bot):
    await install(bot, "import nonebot\n" + PLUGIN)
    assert await result(bot, rare("nap", seconds=0.3)) == "好了"
    told = await until(lambda: [sent.text for sent in bot.qq.sent if sent.user_id == OWNER])
    assert "插件 slow 的功能 nap 让所有会话卡了" in told[0]
    await result(bot, rare("nap", seconds=0))
    assert "blocking:nap" not in bot.runtime.alerts.active
