"""A restore takes back neither an opt-out nor what members have had forgotten."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from tests.harness import OWNER, group, stored_text, until

WORDS = {20001: "退出的人说的", 20002: "要求忘掉的", 20003: "撤回的", 20004: "主人删的"}


async def said_and_backed_up(bot, file):
    ids = {user: await bot.qq.group(1, user, text) for user, text in WORDS.items()}
    await bot.idle()
    write_backup(Paths(bot.data), file, secrets=True)
    return ids


@pytest.mark.parametrize("lost", [False, True], ids=["whole", "database lost"])
async def test_what_members_asked_for_since_the_backup_holds(lost, bot, data, tmp_path):
    ids, qq = await said_and_backed_up(bot, file := tmp_path / "a.zip"), bot.qq
    await qq.group(1, 20001, "/agent.optout")
    await qq.group(1, 20002, "/agent.forget")
    await qq.notice("group_recall", group_id=1, user_id=20003, message_id=ids[20003])
    await qq.group(1, OWNER, "/agent.forget", qq.at(20004))
    await bot.idle()
    await bot.stop()
    listed = (data / "forgotten.jsonl").read_text("utf-8")
    assert listed.isascii()
    assert "\\u" not in listed
    if lost:
        (data / "qunyou.db").write_bytes(b"")
        await bot.start()
        assert bot.services.memory.opted_out(group(1), "20001")
        await bot.stop()

    restore_backup(Paths(data), file)
    await bot.start()
    await bot.qq.group(1, 20001, "退出以后的闲聊")
    await bot.qq.group(1, 20002, "忘掉以后说的")
    await bot.idle()
    await bot.restart()
    assert [line.text for line in await bot.lines(group(1))] == ["主人删的", "忘掉以后说的"]
    assert [text for text in WORDS.values() if text in stored_text(data)] == ["主人删的"]


async def test_what_a_member_said_after_coming_back_is_not_forgotten(bot, data, tmp_path):
    for text in ("/agent.optout", "/agent.optin", "回来以后说的"):
        await bot.qq.group(1, 20001, text)
        await bot.idle()
    write_backup(Paths(data), file := tmp_path / "a.zip", secrets=True)
    await bot.stop()
    restore_backup(Paths(data), file)
    await bot.start()
    assert not bot.services.memory.opted_out(group(1), "20001")
    assert "回来以后说的" in stored_text(data)


async def test_an_opt_out_made_while_the_database_is_damaged_holds(bot, data, tmp_path):
    await said_and_backed_up(bot, file := tmp_path / "a.zip")
    await bot.stop()
    (data / "qunyou.db").unlink()
    await bot.start()
    await bot.qq.group(1, 20001, "/agent.optout")
    await bot.idle()
    await bot.stop()
    restore_backup(Paths(data), file, only_damaged=True)
    await bot.start()
    assert bot.services.memory.opted_out(group(1), "20001")
    assert [WORDS[user] in stored_text(data) for user in (20001, 20002)] == [False, True]


async def test_an_opt_out_made_under_the_released_version_holds(data, start_bot):
    released = Path(__file__).parents[2] / "store/released"
    shutil.unpack_archive(released / "format-1-data.zip", data)
    with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as database, database:
        query = "select user_id from lines where text like '%花盆%'"
        ((user,),) = database.execute(query).fetchall()
        database.execute("insert into opt_outs values ('group:1', ?)", [user])
    restore_backup(Paths(data), released / "format-1-backup.zip")
    bot = await start_bot()
    assert bot.services.memory.opted_out(group(1), user)
    assert "花盆" not in stored_text(data)


async def test_what_was_said_since_the_backup_is_not_fetched_from_qq(bot, data, tmp_path):
    await said_and_backed_up(bot, file := tmp_path / "a.zip")
    bot.set(group(1), enabled=False)
    await bot.qq.group(1, 20001, "关着的时候说的")
    await bot.idle()
    await bot.stop()
    for event in bot.qq.messages.values():
        event["time"] -= 5
    restore_backup(Paths(data), file)
    earlier = bot.qq
    await bot.start(connect=False)
    bot.qq = await bot.connect(earlier.self_id, history=earlier)
    await until(lambda: not bot.runtime.store.bookmarks.gaps)
    await bot.idle()
    assert "关着的时候说的" not in stored_text(data)
