import logging

import time_machine

from qunyou.cli import logfile


async def test_the_log_stays_within_its_bound(bot, monkeypatch):
    monkeypatch.setattr(logfile, "FILE_BYTES", 1000)
    with logfile.logging_to(bot.runtime, logging.NullHandler(), "qunyou"):
        for number in range(200):
            logging.getLogger("qunyou").info("entry %s", number)
    folder = bot.runtime.config.paths.logs
    sizes = [file.stat().st_size for file in folder.iterdir()]
    assert (len(sizes), max(sizes) <= 1000) == (logfile.OLD_FILES + 1, True)
    assert "entry 199" in (folder / "qunyou.log").read_text("utf-8")


async def test_its_times_are_in_the_owner_s_zone_like_every_other_page(bot, web):
    bot.set(timezone="Asia/Kathmandu")
    with logfile.logging_to(bot.runtime, logging.NullHandler(), "qunyou"), time_machine.travel(0):
        logging.getLogger("qunyou").info("entry")
    assert "1970-01-01 05:30:00 INFO entry" in (await web.get("/webui/settings/logs")).text
