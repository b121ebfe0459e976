"""Moving in from each generation of MaiBot."""

import shutil

import pytest

from qunyou.testing import call
from tests.features.moving import old_bots as old
from tests.harness import SELF, group, private, saved_settings, stored_text


@pytest.mark.parametrize("version", old.GENERATIONS)
async def test_it_answers_as_before_and_recalls_an_old_line(new, move, model, tmp_path, version):
    report = await move(new, old.maibot(tmp_path / "MaiBot", model.url, version))
    assert "（spare）：它的服务商还没填密钥" in report
    new.qq = await new.connect(SELF)
    assert new.qq.token == old.TOKEN

    model.queue(call("query_memory", query="猫叫什么"), call("send_message", content="汤圆"))
    assert await new.ask("阿青的猫叫什么", 100, 20003) == ["汤圆"]
    first, second = model.asked("think")
    assert (first.key, first.body["model"]) == (old.KEY, "old-chat")
    assert "你叫麦麦，是一个爱爬山的大学生" in first.text
    assert old.OLD_LINE in second.results[0]

    line, own, *_ = await new.lines(group(100))
    assert (line.user_id, line.bot, int(line.time)) == ("20001", False, old.THEN)
    assert (own.text, own.bot) == ("@阿青 好可爱", True)
    assert [line.text for line in await new.lines(private(20001))] == [old.PRIVATE_LINE]
    assert saved_settings(new.data)["blocked_words"] == ["代开发票", r"/加\s*微信/"]
    assert [one.tags for one in new.services.stickers.rows.usable(group(100))] == ["开心"]

    memory = new.services.memory
    for chat, here in ((group(100), True), (group(200), False)):
        assert [one.style for one in await memory.expressions.of(chat)] == ["绝绝子"] * here
        here &= version != "0.10"
        assert bool(memory.glossary.define(chat, "上山")) == here
        episodes = await memory.episodes(chat, 0, 2e9)
        assert [one.text for one in episodes] == ["阿青给大家看了她的猫"] * here


async def test_a_fact_with_no_chat_goes_only_where_the_owner_says(new, move, model, tmp_path):
    source = old.maibot(tmp_path / "MaiBot", model.url, "1.2")
    assert "要由你指定放到哪里" in await move(new, source)
    assert "花生" not in stored_text(new.data)

    assert "group:999 里没有人有这样的记忆" in await move(new, source, group(200), group(999))
    assert "月球" not in stored_text(new.data)
    for chat in (group(100), group(200), private(20001)):
        facts = [
            (note.subject, note.text) for note in await new.services.memory.notes(chat, "fact")
        ]
        assert facts == [("20001", "对花生过敏")] * (chat == group(200))


@pytest.mark.parametrize(
    ("kind", "groups", "answered"),
    [
        ("whitelist", [], set()),
        ("whitelist", [100], {100}),
        ("blacklist", [100], {200}),
        (None, [], {100, 200}),
    ],
)
async def test_an_empty_allow_list_means_none(new, move, model, tmp_path, kind, groups, answered):
    source = old.maibot(tmp_path / "MaiBot", model.url, "0.12", groups, kind)
    if not kind:
        shutil.rmtree(tmp_path / "MaiBot-Napcat-Adapter")
    await move(new, source)
    new.qq = await new.connect(SELF)
    assert {number for number in (100, 200, 300) if await new.ask("在吗", number)} == answered
    assert (old.OLD_LINE in stored_text(new.data)) == (kind != "blacklist")


@pytest.mark.parametrize("first", ["opts out", "moves"])
async def test_an_opt_out_covers_all_that_comes(bot, move, model, tmp_path, first):
    source = old.maibot(tmp_path / "MaiBot", model.url, "0.12")
    if first == "moves":
        await move(bot, source, group(100))
        assert "花生" in stored_text(bot.data)
    await bot.services.memory.forget.opt_out(group(100), "20001", True)
    await move(bot, source, group(100))
    kept = stored_text(bot.data)
    assert "路过" in kept and not any(words in kept for words in ("汤圆", "花生", "她的猫"))
