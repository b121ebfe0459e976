"""A kill just after a send, and QQ delivering the same question again."""

import contextlib
import shutil
import sqlite3

import pytest

from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from tests.harness import OWNER, Bot, group, private, until


@pytest.fixture
async def after_a_kill(bot, model, data, tmp_path):
    """Starts a bot on the files as they were when the answer had left and nothing was committed."""
    reborn = Bot(tmp_path / "killed", model)

    async def live_again(ask):
        await bot.idle()
        with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as other:
            other.execute("begin immediate")
            before, number = len(bot.qq.sent), await ask()
            await until(lambda: len(bot.qq.sent) > before)
            shutil.copytree(data, reborn.data, ignore=shutil.ignore_patterns("*-shm"))
        await bot.stop()
        await reborn.start(connect=False)
        return reborn, number

    yield live_again
    await reborn.stop()


@pytest.mark.parametrize("way", ["event", "catching up"])
@pytest.mark.parametrize("chat", [group(1), private(20001)], ids=str)
async def test_a_question_is_answered_once_and_kept(chat, way, bot, after_a_kill):
    qq = bot.qq
    await bot.ask("第一问", group=1 if chat.is_group else None)
    reborn, number = await after_a_kill(
        lambda: (
            qq.group(1, 20001, qq.at(), "第二问") if chat.is_group else qq.private(20001, "第二问")
        )
    )
    if way == "catching up":
        qq.messages = {key: event for key, event in qq.messages.items() if key <= number}
    reborn.qq = await reborn.connect(qq.self_id, history=qq if way == "catching up" else None)
    if way == "event":
        await reborn.qq.push(qq.messages[number])
    await until(lambda: not reborn.runtime.store.bookmarks.gaps)
    await reborn.idle()
    assert reborn.qq.sent == []
    assert [line.text[-3:] for line in await reborn.lines(chat)] == [
        "第一问",
        "收到",
        "第二问",
        "收到",
    ]
    await until(lambda: not (reborn.data / "sends.jsonl").stat().st_size)


async def test_a_command_is_obeyed_once(bot, after_a_kill):
    qq = bot.qq
    reborn, number = await after_a_kill(lambda: qq.group(1, OWNER, "/agent.status"))
    for _ in range(2):
        reborn.qq = await reborn.connect(qq.self_id)
        await reborn.qq.push(qq.messages[number])
        await reborn.idle()
        assert reborn.qq.sent == []
        await reborn.stop()
        await reborn.start(connect=False)


async def test_a_question_is_known_however_many_lines_came_after_it(bot, monkeypatch):
    monkeypatch.setattr("qunyou.agent.intake.REMEMBERED", 5)
    await bot.ask("第一问", message_id=7)
    await bot.ask("第二问")
    event = bot.qq.messages[7]
    await bot.restart()
    await bot.qq.push(event)
    await bot.idle()
    assert bot.qq.sent == []


async def test_a_question_answered_since_a_backup_is_known_after_restoring_it(bot, data, tmp_path):
    write_backup(Paths(data), tmp_path / "backup.zip", secrets=True)
    await bot.ask("备份之后问的", message_id=7)
    event = bot.qq.messages[7]
    await bot.stop()
    restore_backup(Paths(data), tmp_path / "backup.zip")
    await bot.start()
    await bot.qq.push(event)
    await bot.idle()
    assert bot.qq.sent == []
