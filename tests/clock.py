"""A wall clock that tests move, and the bot's timed work done once at each stop."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from tests.harness import until

ZONE = ZoneInfo("Asia/Shanghai")
MONDAY = datetime(2030, 3, 4, tzinfo=ZONE)


class Clock:
    def __init__(self, traveller):
        self._traveller = traveller

    def set(self, day, hour):
        """`day` 0 is a Monday. The clock runs on from there."""
        self._traveller.move_to((MONDAY + timedelta(days=day, hours=hour)).timestamp())

    async def reach(self, bot, day, hour):
        self.set(day, hour)
        await settle(bot)


async def settle(bot):
    """Check what is due until nothing more starts."""
    reminders, writer = bot.services.reminders, bot.services.writing_first
    reports = bot.services.report.daily

    def busy():
        return reminders.tasks._running or reminders._sending or writer.writing or reports.busy

    while True:
        await reminders.send_due()
        await writer.tick()
        for _ in range(2):  # A late report waits one check for the lines that were missed.
            await reports.tick()
        if not busy():
            return
        await until(lambda: not busy())


@pytest.fixture
def clock():
    with time_machine.travel((MONDAY + timedelta(hours=7)).timestamp()) as traveller:
        yield Clock(traveller)
