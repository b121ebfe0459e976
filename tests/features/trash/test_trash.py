"""The copies, through a small feature that deletes notes. Each real kind has tests of its own."""

import io
import zipfile

import pytest

from qunyou.agent.trash import Copy, Restorer
from qunyou.chat.types import UserError
from qunyou.features.trash import copies
from tests.harness import group, stored_text
from tests.trash import bring_back, in_trash


@pytest.fixture
def back(bot):
    restored = []

    async def restore(copy):
        if copy.name == "占着":
            raise UserError("原处不能写")
        restored.append(copy)
        return f"已找回 {copy.name}"

    def without(data, ids):
        return [row for row in data if row[0] not in ids]

    bot.services.trash.kinds |= {
        "note": Restorer("便条", restore),
        "rows": Restorer("行", restore, without),
    }
    return restored


async def keep(bot, name, kind="note", **fields):
    async with bot.runtime.hooks.trash.keeping(Copy(kind, name, "删除", **fields)):
        pass


async def test_a_copy_comes_back_whole_and_once(bot, web, back):
    await keep(bot, "<b>甲", detail="两行", data={"n": "007"}, files={"a/书.json": b"\xff"})
    await keep(bot, "占着")
    page = await web.get("/webui/trash")
    assert "便条 <b>甲 两行" in page.text
    key = page.find(name="id")[-1]["value"]
    assert "已找回 <b>甲" in (await web.post("/webui/trash/restore", id=key)).text
    assert "已经不在了" in (await web.post("/webui/trash/restore", id=key)).text
    assert [(copy.data, copy.files) for copy in back] == [({"n": "007"}, {"a/书.json": b"\xff"})]
    assert "原处不能写" in (await bring_back(web, "占着")).text
    assert await in_trash(web) == ["占着"]
    assert not [*bot.data.glob("trash/*")]


async def test_a_failed_change_leaves_no_copy_and_files_reach_no_page_or_backup(bot, web, back):
    with pytest.raises(UserError):
        async with bot.runtime.hooks.trash.keeping(Copy("note", "甲", "删除", files={"a": b"1"})):
            raise UserError("文件是只读的")
    assert await in_trash(web) == []
    assert not [*bot.data.glob("trash/*")]

    await keep(bot, "甲", files={"picture": b"sk-old-key"})
    page = await web.get("/webui/trash")
    assert "sk-old-key" not in page.html
    key = page.find(name="id")[0]["value"]
    assert (await web.get("/webui/trash/picture", id=key)).status == 400
    with zipfile.ZipFile(io.BytesIO((await web.post("/webui/backup/download")).body)) as backup:
        assert not [name for name in backup.namelist() if "trash" in name]
        assert not any(b"sk-old-key" in backup.read(name) for name in backup.namelist())


async def test_the_oldest_make_room_and_all_expire(bot, web, back, monkeypatch):
    monkeypatch.setattr(copies, "MAX_BYTES", 2500)
    for name in "甲乙丙":
        await keep(bot, name, files={"a": b"1"})
    assert await in_trash(web) == ["丙", "乙"]
    await keep(bot, "大", data="字" * 1000, files={"a": b"1"})
    assert await in_trash(web) == ["大"]
    monkeypatch.setattr(copies, "KEEP_SECONDS", -1)
    assert await in_trash(web) == []
    await bot.services.trash.sweep()
    assert "字字" not in stored_text(bot.data)
    assert not [*bot.data.glob("trash/*")]


async def test_what_members_had_forgotten_does_not_come_back(bot, web, back):
    for text in ("一", "二", "三"):
        await bot.qq.group(1, 20001, text)
    await bot.idle()
    recalled, old, other = (line.id for line in await bot.lines(group(1)))
    store = bot.runtime.store
    await keep(bot, "撤回的", lines=[recalled, other])
    await keep(bot, "过期的", lines=[old])
    await keep(bot, "表", "rows", data=[[recalled, "秘密"], [other, "三"]], lines=[recalled, other])
    await keep(bot, "阿青的", chat=group(1), people=["20001"])
    await keep(bot, "别处的", chat=group(2), people=["20001"])
    await store.lines.forget([recalled], "recall")
    await store.lines.forget([old], "retention")
    await store.database.write(lambda c: bot.runtime.hooks.trash.forget(c, group(1), "20001"))
    await keep(bot, "迟到的", lines=[recalled])
    assert await in_trash(web) == ["别处的", "表", "过期的"]
    assert "秘密" not in stored_text(bot.data)
    await bring_back(web, "表")
    assert (back[0].data, back[0].lines) == ([[other, "三"]], [other])
