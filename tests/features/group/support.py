import re

from qunyou.testing import call
from tests.harness import SELF

HEAD, ADMIN, DEPUTY, MING, HONG = 30001, 30002, 30003, 20001, 20002
PEOPLE = {
    SELF: ("机器人", "admin"),
    HEAD: ("老王", "owner"),
    ADMIN: ("阿杰", "admin"),
    DEPUTY: ("阿珍", "admin"),
    MING: ("小明", "member"),
    HONG: ("小红", "member"),
}


async def join(bot, client="napcat"):
    bot.qq = await bot.connect(SELF, client=client)
    for user_id, (name, role) in PEOPLE.items():
        bot.qq.member(1, user_id, name=name, role=role)


def rare(function, **args):
    return call("call", function=function, args=args)


async def say(bot, user, *parts, group=1, **fields):
    """What the bot sends in answer."""
    before = len(bot.qq.sent)
    await bot.qq.group(group, user, *parts, **fields)
    await bot.idle()
    return "\n".join(sent.text for sent in bot.qq.sent[before:])


async def order(bot, user, parts, answer):
    """Ask, with the model answering so. Return what the function told it, and what was sent."""
    bot.model.reset()
    bot.model.queue(answer)
    sent = await say(bot, user, bot.qq.at(), *([f" {parts}"] if isinstance(parts, str) else parts))
    return "\n".join([*bot.model.requests[-1].results, sent])


def called(qq, action):
    return [params for name, params in qq.calls if name == action]


def mutes(qq):
    return [(params["user_id"], params["duration"]) for params in called(qq, "set_group_ban")]


def confirmation(text):
    return re.search(r"/agent\.confirm \d+", text)[0]


async def logged(bot):
    """Oldest first."""
    entries = await bot.services.group.log.page(None, 100)
    return [(e.kind, int(e.user_id), int(e.asker or 0), e.outcome) for e in entries[::-1]]
