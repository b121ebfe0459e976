import sys

import pytest

from tests.harness import OWNER, Process, configure, stored_text, until


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
async def test_a_process_that_can_write_no_byte_answers_and_catches_up(data, model):
    from resource import RLIMIT_FSIZE, prlimit

    configure(data, model)
    async with Process(data) as bot, bot.qq() as qq:
        usual = prlimit(bot.process.pid, RLIMIT_FSIZE)
        prlimit(bot.process.pid, RLIMIT_FSIZE, (0, usual[1]))
        await qq.group(1, 20002, "盘满的时候说的")
        told = await qq.next_sent()
        assert (told.user_id, "磁盘" in told.text) == (OWNER, True)
        await qq.group(1, 20001, qq.at(), " 在吗")
        assert (await qq.next_sent()).text == "收到"
        assert "盘满的时候说的" in model.requests[-1].text
        assert "盘满的时候说的" not in stored_text(data)
        prlimit(bot.process.pid, RLIMIT_FSIZE, usual)
        await until(lambda: "盘满的时候说的" in stored_text(data))
    assert len(qq.sent) == 2
