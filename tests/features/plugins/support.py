import sys
import textwrap

from tests.harness import write

HEAD = """import asyncio, enum, threading, time
from typing import Literal
from pydantic import BaseModel, Field, SecretStr
from qunyou import At, Context, FunctionPlugin, Image
plugin = FunctionPlugin("{}")
"""
PAGE = "/webui/agent/plugins"


async def install(bot, code, name="demo"):
    """Return the module, with what the reload said as `told`."""
    write(bot.data / f"plugins/agent/plugins/{name}.py", HEAD.format(name) + textwrap.dedent(code))
    told = "\n".join(await bot.runtime.reload())
    module = sys.modules[f"qunyou_plugin_{name}"]
    module.told = told
    return module


async def say(bot, *parts, group=1, user=20001, **fields):
    """Say it in a group without calling the bot, and return the texts that it sent there."""
    before = len(bot.qq.sent)
    await bot.qq.group(group, user, *parts, **fields)
    await bot.idle()
    return [sent.text for sent in bot.qq.sent[before:] if sent.group_id == group]


def faults(bot, name="demo"):
    return "\n".join(fault.cause for fault in bot.services.plugins.faults.of(name))
