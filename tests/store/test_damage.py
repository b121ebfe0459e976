"""A database that is damaged, emptied or gone."""

import contextlib
import re
import shutil
import sqlite3

import pytest

from qunyou.chat.types import UserError
from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import discard_damaged, restore_backup
from qunyou.features.lore.owner_tables import Table
from qunyou.store import health, store
from tests.harness import OWNER, cli, group, stored_text, until, write


def overwrite(file, offset, size):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"\xfe" * size)


def spoil_table(file, name):
    with contextlib.closing(sqlite3.connect(file)) as database:
        ((page,),) = database.execute("select rootpage from sqlite_master where name = ?", [name])
    overwrite(file, (page - 1) * 4096, 4096)


HARMS = {
    "pages": (lambda file: spoil_table(file, "lines"), "已损坏"),
    "a page that nothing reads": (lambda file: spoil_table(file, "runs_by_outcome"), "已损坏"),
    "header": (lambda file: overwrite(file, 0, 100), "已损坏"),
    "emptied": (lambda file: file.write_bytes(b""), "被清空了"),
    "gone": (lambda file: file.unlink(), "不见了"),
}


async def told(bot):
    def advice():
        return [sent.text for sent in bot.qq.sent if sent.user_id == OWNER and "恢复" in sent.text]

    return (await until(advice))[0]


async def checkpoint(bot):
    """So that the file itself holds what was written."""
    await bot.idle()
    with contextlib.closing(sqlite3.connect(bot.data / "qunyou.db")) as database:
        database.execute("pragma wal_checkpoint(truncate)")


@pytest.fixture
def watchful(monkeypatch):
    monkeypatch.setattr(store, "WATCH_SECONDS", 0.02)
    monkeypatch.setattr(health, "REST", 0)


@pytest.mark.parametrize("harm", HARMS)
async def test_at_the_start_it_is_kept_and_told_and_the_bot_answers(harm, bot, data):
    (spoil, cause), file = HARMS[harm], data / "qunyou.db"
    await bot.ask("坏之前说的")
    await bot.services.backup.keep_up()
    await bot.stop()
    (daily,) = (data / "backups").iterdir()
    spoil(file)
    write(data / "prompts/later.md", "备份之后写的")
    spoiled = file.read_bytes() if file.exists() else None

    await bot.start()
    advice = await told(bot)
    assert cause in advice
    assert f'restore "{daily}" --only-damaged' in advice
    assert await bot.ask("还在吗") == ["收到"]
    await bot.stop()
    assert (file.read_bytes() if file.exists() else None) == spoiled

    restore_backup(Paths(data), daily, only_damaged=True)
    assert [kept.read_bytes() for kept in data.glob("backups/*/qunyou.db")] == (
        [] if spoiled is None else [spoiled]
    )
    await bot.start()
    assert not bot.runtime.alerts.active
    assert [line.text for line in await bot.lines(group(1))] == ["@群友 坏之前说的", "收到"]
    assert (data / "prompts/later.md").exists()


@pytest.mark.skipif("sys.platform == 'win32'", reason="an open file cannot be removed there")
@pytest.mark.parametrize("harm", HARMS)
async def test_while_running_it_is_told_and_the_link_stays(harm, watchful, bot, web, data):
    spoil, _ = HARMS[harm]
    await bot.ask("坏之前说的")
    await checkpoint(bot)
    spoil(data / "qunyou.db")
    assert "discard-damaged" in await told(bot)
    assert await bot.ask("还在吗") == ["收到"]
    for page in ("/webui/", "/webui/backup"):
        assert "discard-damaged" in (await web.get(page)).text
    assert "已损坏" in (await web.post("/webui/backup/download")).text

    await bot.restart()
    assert await told(bot)
    await bot.stop()
    discard_damaged(Paths(data))
    await bot.start()
    assert not bot.runtime.alerts.active
    assert "还在吗" in stored_text(data)


@pytest.mark.parametrize("table", ["lines_by_position", "activity", "chats"])
async def test_the_message_that_meets_the_damage_is_answered_and_kept(
    table, bot, data, monkeypatch
):
    monkeypatch.setattr(health, "CHECKED_AT_START_BYTES", 0)
    await bot.ask("坏之前说的")
    await bot.stop()
    spoil_table(data / "qunyou.db", table)
    await bot.start()
    assert await bot.ask("坏了以后说的") == ["收到"]
    assert "已损坏" in await told(bot)
    assert [line.text for line in await bot.lines(group(1))] == ["@群友 坏了以后说的", "收到"]


async def test_refusals_blocks_and_spending_outlive_the_database(bot, data):
    for number in (1, 2):
        await bot.ask("在吗", group=number)
    await bot.ask("/agent.refuse 2", group=None, user=OWNER)
    bot.runtime.silence.mutes.set(group(1), "block", 1e11, "20002")
    spent = bot.runtime.models.ledger.today().billed
    await bot.stop()
    (data / "qunyou.db").write_bytes(b"")
    await bot.start()
    assert bot.runtime.models.ledger.today().billed == spent > 0
    assert await bot.ask("还在吗", group=2) == []
    assert await bot.ask("还在吗", user=20002) == []
    assert await bot.ask("还在吗") == ["收到"]


async def test_when_those_are_lost_too_only_the_owner_is_answered(bot, data):
    await bot.stop()
    (data / "safeguards.json").unlink()
    (data / "qunyou.db").write_bytes(b"")
    for _ in range(2):
        await bot.start()
        assert "只回答主人" in await told(bot)
        assert await bot.ask("在吗") == []
        await bot.stop()
    await bot.start()
    await told(bot)
    assert await bot.ask("在吗", group=None, user=OWNER) == ["收到"]


async def test_a_good_file_put_back_by_hand_is_used_again(bot, data, tmp_path):
    await bot.ask("坏之前说的")
    await bot.stop()
    shutil.move(data / "qunyou.db", tmp_path)
    await bot.start()
    await bot.stop()
    shutil.move(tmp_path / "qunyou.db", data)
    await bot.start()
    assert len(await bot.lines(group(1))) == 2
    assert not bot.runtime.alerts.active
    assert len(list(data.glob("backups/*/interim.db"))) == 1


async def test_commands_say_so_and_no_good_backup_is_written_over(bot, data, tmp_path):
    await bot.stop()
    write_backup(Paths(data), good := tmp_path / "备份.zip", secrets=True)
    before = good.read_bytes()
    with pytest.raises(UserError, match="没有损坏"):
        discard_damaged(Paths(data))
    for spoil, _ in list(HARMS.values())[1:]:
        spoil(data / "qunyou.db")
        with pytest.raises(UserError, match="没有备份"):
            write_backup(Paths(data), good, secrets=True)
    assert good.read_bytes() == before
    status, _, said = await cli(data, "lore", "list")
    assert (status, "不见了" in said, "--only-damaged" in said) == (1, True, True)


@pytest.mark.parametrize(
    ("harm", "running"), [("header", False), ("gone", False), ("emptied", True)]
)
async def test_a_storys_tables_are_watched_too_and_restored_alone(
    harm, running, watchful, bot, data
):
    (spoil, cause), file = HARMS[harm], data / "plugins/agent/tables.db"
    bag = Table("背包", ["物品"], [["火把"]])
    await bot.services.lore.tables.put(group(1), bag)
    await bot.services.backup.keep_up()
    await bot.ask("备份之后说的")
    if not running:
        await bot.stop()
    spoil(file)
    spoiled = file.read_bytes() if file.exists() else None
    if not running:
        await bot.start()
    assert re.search(f"tables.db .*{cause}", await told(bot))
    assert await bot.ask("还在吗") == ["收到"]
    with pytest.raises(UserError, match="--only-damaged"):
        await bot.services.lore.tables.put(group(1), bag)
    await bot.stop()
    assert (file.read_bytes() if file.exists() else None) == spoiled

    restore_backup(Paths(data), *data.glob("backups/*.zip"), only_damaged=True)
    await bot.start()
    assert bot.services.lore.tables.read(group(1), "背包") == bag
    assert "备份之后说的" in stored_text(data)
