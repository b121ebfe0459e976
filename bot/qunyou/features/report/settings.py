"""Settings of the daily report."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from qunyou.chat.types import UserError
from qunyou.config.section import Section
from qunyou.config.settings import Settings
from qunyou.text.times.clock import CLOCK
from qunyou.text.times.schedule import parse_schedule


def _time_of_day(text: str) -> str:
    if not (text := text.strip()):
        return ""
    with suppress(UserError):
        now = datetime.now(UTC)
        due, repeat = parse_schedule(text if text.startswith("每天") else f"每天{text}", now)
        if CLOCK.fullmatch(repeat.removeprefix("每天")):
            return f"{due:%H:%M}"
    raise ValueError("应该写成 22:00 或 晚上十点 这样；不想发就留空")


class ReportRules(Section):
    """日报"""

    daily_report: Annotated[str, AfterValidator(_time_of_day)] = Field(
        "",
        title="每天几点发日报",
        description="例如 22:00，总结这之前的 24 小时；留空表示不发。只对群有效。",
    )
    report_least_lines: int = Field(
        20, ge=1, title="日报至少要几条消息", description="消息更少的日子没有日报。"
    )
    report_commands_per_day: int = Field(
        3,
        ge=0,
        title="每天能要几次日报",
        description="一个群里的群友用 /日报 的总次数；0 表示只有主人能用。",
    )


class ReportSettings(ReportRules, Settings):
    pass
