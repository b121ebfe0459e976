"""日报: a group's day as one picture, at a set time or on command."""

from dataclasses import dataclass

from qunyou.agent.commands import Command
from qunyou.agent.feature import Feature, Host
from qunyou.features import markdown, memory
from qunyou.features.report.daily import Daily
from qunyou.features.report.on_request import OnRequest
from qunyou.features.report.reporter import Reporter
from qunyou.features.report.settings import ReportRules, ReportSettings

CHECK_SECONDS = 5


@dataclass(frozen=True)
class Reports:
    daily: Daily
    on_request: OnRequest


def setup(bot: Host[ReportSettings]) -> Reports:
    reporter = Reporter(bot, bot.service(memory.FEATURE))
    daily, on_request = Daily(bot, reporter), OnRequest(bot, reporter)
    bot.every(CHECK_SECONDS, daily.tick)
    bot.command(
        Command(
            "report", "本群的日报", on_request.command, usage="[昨天]", listed=on_request.allows
        )
    )
    bot.on_close(reporter.close)
    return Reports(daily, on_request)


FEATURE = Feature(
    "report",
    setup,
    settings=ReportSettings,
    rules=ReportRules,
    pages=(f"{__name__}.pages",),
    needs=(memory.FEATURE, markdown.FEATURE),
)
