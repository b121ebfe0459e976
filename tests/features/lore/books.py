"""Lore on a real store and model client, with no other feature."""

import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from qunyou.app import open_runtime
from qunyou.chat.types import Line
from qunyou.config.environment import Environment
from qunyou.features import lore
from qunyou.features.lore.situation import Situation
from qunyou.prompt.macros import Macros
from tests.harness import group

GROUP = group(1)


@asynccontextmanager
async def open_lore(folder, model=None):
    env = Environment.of(model.environment if model else {})
    async with open_runtime(folder, env, features=[lore.FEATURE]) as bot:
        parts = {name: getattr(bot, name) for name in ("config", "store", "jobs", "models")}
        yield SimpleNamespace(lore=bot.service(lore.FEATURE), model=model, **parts)


def entry(key="", content=None, skill=None, **fields):
    """A World Info entry, titled after its key unless told otherwise."""
    keys = [key] if isinstance(key, str) else key
    comment = fields.pop("comment", "".join(keys[:1]))
    if skill:
        block = json.dumps({"version": 1, "updatedBy": "agent-skillify"} | skill)
        comment += f"\n\n<!-- ACU_SKILL_META_START\n{block}\nACU_SKILL_META_END -->"
    return {"key": keys, "comment": comment, "content": content or "正文", **fields}


def situation(rig, books, *texts, chat=GROUP, timers=None, user="小明", card=""):
    """A text that starts with `bot:` is the bot's."""
    history = [
        Line(n, chat, n, "7", user, text.removeprefix("bot:"), text.startswith("bot:"))
        for n, text in enumerate(texts, 1)
    ]
    fresh = history[max((line.id for line in history if line.bot), default=0) :]
    macros = Macros(
        datetime.now(UTC),
        {"char": "群友"},
        personal={"user": user},
        passing={"lastusermessage": texts[-1]},
        fields={"description": "住在灯塔"},
        variables=rig.lore.variables(chat, books),
    )
    settings = rig.config.settings.of(chat)
    return Situation(
        chat, settings, books, history, fresh, macros, macros, card, timers or rig.lore.timers(chat)
    )


async def add_book(rig, *entries, name="书"):
    await rig.lore.add_book(name, {"entries": list(entries)})
    return [rig.lore.files.get(name)]


async def select(rig, books, *texts, **options):
    now = situation(rig, books, *texts, **options)
    return await rig.lore.selector.select(now, ask=True, log=False)


async def lit(rig, books, *texts, **options):
    """The titles of the active entries."""
    return {entry.title for entry in (await select(rig, books, *texts, **options)).outcome.active}
