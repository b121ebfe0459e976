"""What holds for any move: the owner's work stays, the source is only read, damage is told."""

import json
import random
import sqlite3
import time
from contextlib import closing

import pytest

from tests.browser import open_tab
from tests.features.moving import old_bots as old
from tests.harness import KEY, SELF, TOKEN, cli, group, saved_settings, stored_text, until, write

PAGE = "/webui/setup/moving"


@pytest.fixture(params=["astrbot", "maibot"])
def source(request, tmp_path, model):
    if request.param == "astrbot":
        return old.astrbot(tmp_path / "old", model.url)
    return old.maibot(tmp_path / "old", model.url, "1.2")


async def state(bot):
    await bot.runtime.store.database.flush()
    files = (path for path in bot.data.rglob("*") if path.is_file() and ".db" not in path.name)
    kept = sorted(stored_text(bot.data).split("\n"))
    return {path: path.read_bytes() for path in files}, kept


def counts(report):
    return sorted(row.partition("（")[0] for row in report.splitlines() if "×" in row)


async def test_a_dry_run_foretells_and_a_second_run_changes_nothing(new, move, source):
    theirs, ours = old.contents(source), await state(new)
    foretold = await move(new, source, dry=True)
    assert await state(new) == ours
    assert counts(await move(new, source)) == counts(foretold)
    ours = await state(new)
    assert "没有新的东西" in await move(new, source)
    assert await state(new) == ours and old.contents(source) == theirs


async def test_the_owner_s_settings_stay(start_bot, move, model, source):
    bot = await start_bot(nicknames=["小助手"], blocked_words=["自己的"])
    card = {"name": "麦麦", "description": "我写的", "personality": "", "first_mes": ""}
    await bot.upload("麦麦.json", json.dumps(card).encode(), True)
    report = await move(bot, source)
    assert "没有覆盖" in report and "Token 要换成这里的" in report
    settings = bot.runtime.config.settings
    assert (settings.nicknames, settings.agent_chat_whitelist) == (("小助手",), ())
    assert settings.blocked_words[:2] == ("自己的", "代开发票")
    assert bot.runtime.config.onebot_token == TOKEN
    await bot.ask("在吗", 100)
    (asked,) = model.asked("think")
    assert asked.key == KEY and "我写的" in asked.text


async def test_what_the_owner_removed_does_not_come_back(new, move, source):
    await move(new, source)
    new.set(card=None, blocked_words=None)
    await new.services.memory.forget.everything(group(100))
    for task in await new.services.reminders.rows.all():
        await new.services.reminders.rows.delete(task.id)
    await move(new, source)
    assert not {"card", "blocked_words"} & {*saved_settings(new.data)}
    assert not await new.lines(group(100)) and not await new.services.reminders.rows.all()
    assert not await new.services.memory.episodes(group(100), 0, 2e9)


async def test_a_later_move_brings_what_was_said_since(new, move, model, tmp_path):
    source = old.maibot(tmp_path / "old", model.url, "0.12")
    await move(new, source)
    later = [old.message("0.12", number, "后来说的") for number in (100, 100_000)]
    old.fill(source / "data/MaiBot.db", messages=later)
    report = await move(new, source)
    assert "已搬来：\n  消息 × 2\n" in report and "消息 × 80" in report
    assert len(await new.lines(group(100))) == 80


async def test_a_line_that_both_bots_heard_is_kept_once(bot, move, model, tmp_path):
    source = old.maibot(tmp_path / "old", model.url, "0.12")
    await bot.qq.group(100, 20001, "两边都听到了")
    await bot.idle()
    now = old.message("0.12", int(time.time()) - old.THEN, "两边都听到了")
    old.fill(source / "data/MaiBot.db", messages=[now])
    await move(bot, source)
    assert [line.text for line in await bot.lines(group(100))].count("两边都听到了") == 1


async def test_what_is_past_retention_stays_behind(start_bot, move, model, tmp_path):
    bot = await start_bot(memory_retention_days=30)
    report = await move(bot, old.maibot(tmp_path / "old", model.url, "0.12"), group(100))
    assert "消息 × 80：删除过、超过了保留天数" in report
    assert not any(words in stored_text(bot.data) for words in ("汤圆", "花生", "她的猫"))


async def test_the_old_bot_may_be_in_the_middle_of_writing(new, move, model, tmp_path):
    source = old.maibot(tmp_path / "old", model.url, "0.12")
    change = "UPDATE messages SET processed_plain_text = ? WHERE rowid = 1"
    with closing(sqlite3.connect(source / "data/MaiBot.db")) as running:
        running.execute(change, ["只在日志里"])
        running.commit()
        running.execute(change, ["还没提交"])
        await move(new, source)
        running.commit()
    assert (await new.lines(group(100)))[0].text == "只在日志里"


async def test_a_damaged_database_gives_the_rest(new, move, model, tmp_path):
    file = old.maibot(tmp_path / "old", model.url, "0.12") / "data/MaiBot.db"
    old.fill(file, messages=[old.message("0.12", n, f"第{n}句") for n in range(100, 900)])
    data = bytearray(file.read_bytes())
    start = data.index("第500句".encode()) // 4096 * 4096
    data[start : start + 4096] = bytes(4096)
    file.write_bytes(data)
    assert "有一部分损坏了" in await move(new, tmp_path / "old")
    texts = {line.text for line in await new.lines(group(100))}
    assert {old.OLD_LINE, "第899句"} <= texts and 750 < len(texts) < 878


async def test_any_file_may_be_cut_short_or_missing(new, move, source):
    """The faults are told in words of ours, since a parser would quote a line with its key."""
    for file, whole in old.contents(source).items():
        for left in (whole[: len(whole) // 2], b"\xff\0" * 99, None):
            file.unlink() if left is None else file.write_bytes(left)
            report = await move(new, source, dry=True)
            assert "消息 × 80" in report or file.suffix == ".db" or file.name == "cmd_config.json"
        file.write_bytes(whole)


async def test_a_configuration_reads_the_same_however_it_was_saved(new, move, source):
    clean = await move(new, source, dry=True)
    files = [*source.rglob("*.toml"), *source.rglob("*.json")]
    texts = {file: file.read_text("utf-8-sig") for file in files}
    for encoding in ("utf-8-sig", "utf-16", "gb18030"):
        for file, text in texts.items():
            file.write_text(text, encoding, newline="\r\n")
        assert await move(new, source, dry=True) == clean


async def test_a_value_of_the_wrong_type_costs_only_itself(new, move, model, tmp_path):
    file = old.astrbot(tmp_path / "old", model.url) / "data/cmd_config.json"
    whole, chance = file.read_text("utf-8-sig"), random.Random(1)

    def places(value):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            yield from places(value[key]) if isinstance(value[key], list | dict) else ()

    for number in range(len([*places(json.loads(whole))])):
        holder, key = [*places(config := json.loads(whole))][number]
        holder[key] = chance.choice([None, 7, "字", [[]], {"a": {}}])
        write(file, config)
        report = await move(new, tmp_path / "old", dry=True)
        assert "人设 × 2" in report and "资料 × 1" in report, config


async def test_a_key_in_the_wrong_place_is_not_quoted(new, move, tmp_path):
    access = {"type": "openai_chat_completion", "model": "m", "key": ["k"], "api_base": "http://a"}
    wrong = [{"api_base": old.KEY}, {"custom_extra_body": old.KEY}, {"key": [f"{old.KEY} 备用"]}]
    providers = [access | one | {"id": f"p{number}"} for number, one in enumerate(wrong)]
    source = old.astrbot(tmp_path / "old", "", provider=providers)
    wrong = [{"command": "a", "env": f"K={old.MCP_KEY}"}, {"url": f"ftp://a/{old.MCP_KEY}"}]
    write(source / "data/mcp_server.json", {"mcpServers": dict(zip("ab", wrong, strict=True))})
    report = await move(new, source, dry=True)
    assert "0123456789" not in report and "sk-old" not in report and "p1" in report


async def test_a_stop_keeps_the_choice_of_chats_for_facts(bot, web, model, tmp_path):
    moving, source = bot.services.moving, old.maibot(tmp_path / "old", model.url, "0.12")
    await web.post(PAGE, folder=source)
    await until(lambda: not moving.running)
    moving.go(str(moving.number), [group(200)])
    await moving.stop()
    stopped = await web.get(PAGE)
    assert "你停止了它" in stopped.text
    await web.submit(stopped.form(f"{PAGE}/go"))
    await until(lambda: not moving.running)
    assert len(await bot.services.memory.notes(group(200), "fact")) == 1


async def test_a_running_bot_has_it_all_after_a_reload(new, model, tmp_path):
    source = old.maibot(tmp_path / "old", model.url, "0.12", [200], "blacklist")
    assert (await cli(new.data, "import", source, variables={}))[0] == 0
    await new.runtime.reload()
    new.qq = await new.connect(SELF)
    assert new.qq.token == old.TOKEN and not await new.ask("在吗", 200)
    assert await new.ask("阿青的猫叫什么", 100, 20003)
    assert all(words in model.asked("think")[0].text for words in ("爱爬山", "汤圆", "第75次路过"))


async def test_the_page_takes_a_backup_and_keeps_no_copy(bot, web, model, tmp_path):
    moving, backup = bot.services.moving, old.astrbot_backup(tmp_path / "a.zip", model.url)
    assert "没有这个路径" in (await web.post(PAGE, folder=tmp_path / "none")).text
    assert "或者已损坏" in (await web.post(PAGE, backup=("a.zip", backup.read_bytes()[:900]))).text
    await web.post(PAGE, backup=("a.zip", backup.read_bytes()))
    await until(lambda: not moving.running)
    listed = await web.get(PAGE)
    assert "网页不能添加" in listed.text and not await bot.lines(group(100))
    await web.submit(form := listed.form(f"{PAGE}/go"))
    await until(lambda: not moving.running)
    done = await web.get(PAGE)
    assert "搬完了" in done.text and len(await bot.lines(group(100))) == 78
    assert not any(secret in listed.html + done.html for secret in old.SECRETS)
    assert not moving.move.path.exists() and not bot.runtime.config.paths.servers.exists()
    assert "过期" in (await web.submit(form)).text


async def test_the_guide_leads_through_a_move(new, model, tmp_path):
    source = old.maibot(tmp_path / "MaiBot", model.url, "1.2")
    async with open_tab(new.url) as tab:
        await tab.goto("/webui/setup")
        await tab.get_by_role("link", name="搬家").last.click()
        await tab.get_by_label("文件夹").fill(f'"{source}"')
        await tab.get_by_role("button", name="看看能搬什么").click()
        await tab.get_by_label("群 200").check()
        await tab.get_by_role("button", name="开始搬家").click()
        await tab.get_by_role("link", name="继续设置向导").click()
    assert [note.text for note in await new.services.memory.notes(group(200), "fact")] == [
        "对花生过敏"
    ]


async def test_a_restore_undoes_a_move_and_it_can_be_made_again(new, move, source, tmp_path):
    assert (await cli(new.data, "backup", tmp_path / "before.zip"))[0] == 0
    brought = counts(await move(new, source))
    await new.stop()
    assert (await cli(new.data, "restore", tmp_path / "before.zip"))[0] == 0
    await new.start({"ONEBOT_ACCESS_TOKEN": "", "SUPERUSERS": ""}, connect=False)
    assert counts(await move(new, source)) == brought
