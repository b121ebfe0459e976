import shutil
import time
import zipfile
from datetime import datetime

from qunyou.features.backup import daily
from tests.harness import KEY, OWNER, until, write
from tests.store.test_damage import checkpoint, spoil_table

MB = 1 << 20


def earlier(data, days, label="daily.zip", size=10):
    made = datetime.fromtimestamp(time.time() - days * 86400)
    write(path := data / f"backups/snapshot-{made:%Y%m%d-%H%M%S}-{label}", "x" * size)
    return path


def dailies(data):
    return sorted(data.glob("backups/*-daily*.zip"))


async def test_one_is_made_unasked_each_day_without_keys_and_is_listed(
    start_bot, data, monkeypatch
):
    monkeypatch.setattr(daily, "CHECK_SECONDS", 0.02)
    bot = await start_bot()
    (made,) = await until(lambda: dailies(data))
    await bot.services.backup.keep_up()
    assert dailies(data) == [made]
    with zipfile.ZipFile(made) as archive:
        assert "qunyou.db" in archive.namelist()
        assert KEY.encode() not in b"".join(map(archive.read, archive.namelist()))


async def test_a_few_are_kept_within_the_limit_and_the_page_says_which_go(bot, web, data):
    old = [earlier(data, days) for days in (4, 3, 2, 1.1)]
    ahead = earlier(data, -400)
    spared = [earlier(data, 9, "format-1.db", MB), earlier(data, 9, "mine.zip", MB)]
    page = (await web.get("/webui/backup")).text
    assert (f'restore "{old[0]}"' in page, page.count("即将删除")) == (True, 2)
    await bot.services.backup.keep_up()
    *kept, today = dailies(data)
    assert (kept, ahead.exists()) == (old[2:], False)

    older = earlier(data, 10, "format-1.db")
    bot.set(backup_limit_mb=1)
    await bot.services.backup.keep_up()
    assert (dailies(data), older.exists()) == ([today], False)
    assert all(path.exists() for path in spared)


async def test_none_is_made_when_it_is_off(bot, data):
    bot.set(daily_backup=False)
    old = earlier(data, 30)
    await bot.services.backup.keep_up()
    assert dailies(data) == [old]


async def test_a_damaged_database_is_not_backed_up_and_pushes_nothing_out(bot, data):
    old = [earlier(data, days) for days in (5, 4, 3, 2)]
    await checkpoint(bot)
    spoil_table(data / "qunyou.db", "runs_by_outcome")
    for _ in range(2):
        await bot.services.backup.keep_up()
    assert sorted((data / "backups").iterdir()) == old
    assert str(old[-1]) in (await bot.qq.next_sent()).text


async def test_one_that_would_fill_the_disk_is_not_made_and_the_owner_is_told(
    bot, web, data, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(daily, "SPARE_BYTES", shutil.disk_usage(data).total)
        await bot.services.backup.keep_up()
    told = await bot.qq.next_sent()
    assert (told.user_id, "空间不够" in told.text, dailies(data)) == (OWNER, True, [])
    assert "空间不够" in (await web.get("/webui/backup")).text
    await bot.services.backup.keep_up()
    assert "空间不够" not in (await web.get("/webui/backup")).text
