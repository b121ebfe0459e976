"""A daily check-in with streaks and a leaderboard, kept for each chat."""

from datetime import date, datetime, timedelta
from typing import Any

from qunyou import Context
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import UserError
from qunyou.prompt.transcript import as_name
from qunyou.tools.plugin import Builtins

LEADERS = 10
GUIDE = """
    每人每天可以签到一次，每个群分开算。连着签累计连签天数，漏一天就从 1 重新算，累计天数不清零。

    - 有人对你说“签到”“打卡”：call(function="check_in")。只能给本人签，不能代签、补签。
    - 有人问排行或者自己签了几天：call(function="check_in_ranking")。先比连签，再比累计。
"""


def setup(bot: Host) -> None:
    plugin = Builtins("daily_check_in", "每日签到、连签和排行榜")
    plugin.skill("每日签到", GUIDE, description="怎么签到，连签怎么算，怎么看排行榜")

    def today() -> date:
        return datetime.now(bot.config.settings.zone).date()

    def name_of(ctx: Context, user_id: str) -> str:
        """Records hold no names, so that forgetting a member removes theirs here too."""
        known = bot.store.chats.name_of(ctx.chat, user_id)
        return as_name(ctx.sender.name if user_id == ctx.sender.id else known or "某位群友")

    @plugin.command("签到", bare=True)
    @plugin.function(rare=True)
    async def check_in(ctx: Context) -> str:
        """签到"""
        if ctx.sender.id in bot.accounts.connected:
            raise UserError("没有人要求签到，不能代签")
        day, name = today(), as_name(ctx.sender.name)
        record = await ctx.storage.get(ctx.sender.id, {"last": "", "streak": 0, "total": 0})
        if record["last"] >= day.isoformat():
            return f"{name} 今天已经签过了：{_score(record, day)}"
        streak, total = _streak(record, day) + 1, record["total"] + 1
        record = {"last": day.isoformat(), "streak": streak, "total": total}
        await ctx.storage.set(ctx.sender.id, record)
        place = sum(
            other["last"] == record["last"] for other in (await ctx.storage.items()).values()
        )
        return f"{name} 签到成功，今天第 {place} 个：{_score(record, day)}"

    @plugin.command("签到排行", aliases=["签到排行榜"], bare=True)
    @plugin.function(rare=True, effect="read")
    async def check_in_ranking(ctx: Context) -> str:
        """签到排行榜"""
        day, records = today(), (await ctx.storage.items()).items()
        ranked = sorted(records, key=lambda item: (-_streak(item[1], day), -item[1]["total"]))
        lines = [
            f"{place}. {name_of(ctx, user_id)}：{_score(record, day)}"
            for place, (user_id, record) in enumerate(ranked, 1)
            if place <= LEADERS or user_id == ctx.sender.id
        ]
        return "\n".join(lines) or "还没有人签过到。"

    bot.functions(plugin)


def _streak(record: dict[str, Any], day: date) -> int:
    """A streak lasts until the end of the day after its last check-in."""
    return int(record["streak"]) if record["last"] >= (day - timedelta(1)).isoformat() else 0


def _score(record: dict[str, Any], day: date) -> str:
    return f"连签 {_streak(record, day)} 天，累计 {record['total']} 天"


FEATURE = Feature("check_in", setup)
