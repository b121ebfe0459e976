"""Talking to a whole bot: typing commands, having the model call functions, seeing its prompt."""

import itertools

from qunyou.testing import call

ADMIN = {"user": 20005, "role": "admin"}
APOLOGY = "我这会儿有点卡，等一下再叫我吧"
_numbers = itertools.count()


def rare(name, /, **arguments):
    return call("call", function=name, args=arguments)


async def results(bot, *steps, **asker):
    """Have the model make one answer after another; return what its calls were told."""
    bot.model.queue(*steps)
    await bot.ask(f"第 {next(_numbers)} 问", **asker)
    return bot.model.asked("think")[-1].results


async def result(bot, step, **asker):
    [text] = await results(bot, step, **asker)
    return text


async def prompt(bot, **asker):
    """The request that a plain question leads to."""
    await results(bot, **asker)
    return bot.model.asked("think")[-1]


async def type_(bot, *parts, user=20001, **fields):
    before = len(bot.qq.sent)
    await bot.qq.group(1, user, *parts, **fields)
    await bot.idle()
    return "\n".join(sent.text for sent in bot.qq.sent[before:])
