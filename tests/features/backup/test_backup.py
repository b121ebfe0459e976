import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest
import yaml
from pydantic import BaseModel

from qunyou.app import open_runtime, settings_model
from qunyou.chat.types import UserError
from qunyou.cli.base import instance_lock
from qunyou.config.moves import finish_moves
from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.redaction import SECRET_NAME
from qunyou.features.backup.restore import restore_backup
from qunyou.store.snapshots import take_snapshot
from qunyou.testing.model import call
from tests.harness import KEY, cli, group, saved_settings, stored_text, write

MANIFEST = "qunyou-backup.json"
PLUGIN, MCP = "plugins/agent/plugins/mine.py", "config/system/mcp.json"


def contents(folder):
    """All but the locks, the lists that no restore takes back, and SQLite's journals."""
    files = (file for file in folder.rglob("*") if file.is_file())
    kept = (file for file in files if not file.name.endswith((".lock", ".jsonl", "-wal", "-shm")))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in kept}


@pytest.fixture
async def paths(bot):
    """A stopped bot that has heard one line."""
    await bot.ask("第一句话")
    await bot.stop()
    write(bot.data / "plugins/agent/skills/做菜.md", "先放油")
    return Paths(bot.data)


@pytest.fixture
def file(paths, tmp_path):
    write_backup(paths, tmp_path / "备份.zip", secrets=True)
    return tmp_path / "备份.zip"


def remake(file, changes):
    with zipfile.ZipFile(file) as old:
        entries = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(file, "w") as new:
        for name, content in entries.items():
            if content is not None:
                new.writestr(name, content)


async def test_backup_wipe_restore_gives_the_same_answers(bot, model, tmp_path):
    def look_up(asked):
        if asked.results:
            return call("send_message", content=f"查到{asked.results[0].count('青岚山庄')}处")
        return call("query_memory", query="团建")

    await bot.qq.group(1, 20002, "团建去青岚山庄", name="老周")
    await bot.idle()
    await bot.runtime.agent.reset(group(1))
    bot.set(planner_note="本群只聊露营")
    model.always(look_up)
    assert (await cli(bot.data, "backup", tmp_path / "a.zip"))[0] == 0
    answer, asked = await bot.ask("团建去哪"), model.requests[0]
    assert answer == ["查到1处"]

    await bot.stop()
    shutil.rmtree(bot.data)
    assert (await cli(bot.data, "restore", tmp_path / "a.zip"))[0] == 0
    await bot.start()
    assert await bot.ask("团建去哪") == answer
    again = model.requests[2]
    assert (again.key, again.messages[0], again.tools) == (KEY, asked.messages[0], asked.tools)
    assert "本群只聊露营" in again.text


async def test_a_download_holds_no_secret_and_restores_beside_the_current_ones(
    bot, web, model, tmp_path
):
    paths = bot.runtime.config.paths
    search = {"enable": True, "provider": "tavily", "api_key": "secret-search"}
    bot.set(search=search, webhook_url="http://hook.invalid/secret-hook", webhook_secret="secret-2")
    bot.runtime.config.secrets.set("onebot_token", "secret-token")
    others = f"""
# api_key: secret-comment
a:
  url: {model.url}?key=secret-query
  API_KEY: [{{name: one, key: secret-listed}}, secret-bare]
  headers: {{X-Api-Key: secret-header, X-Other: secret-other}}
  models: [{{model: m, api_key: secret-literal, data: {{max_tokens: 99}}}}]
b: {{url: "http://me:secret-password@relay.invalid/v1", api_key: 987654321987}}
"""
    write(paths.providers, others)
    write(bot.data / MCP, {"mcpServers": {"x": {"command": "x", "env": {"A": "secret-env"}}}})
    write(bot.data / PLUGIN, "KEY = 'secret-code'")
    write(paths.agent / "skills/做菜.md", "先放油")
    await bot.ask("下载之前说的")

    reply = await web.post("/webui/backup/download")
    with zipfile.ZipFile(io.BytesIO(reply.body)) as archive:
        everything = b"\n".join(map(archive.read, archive.namelist()))
    assert b"max_tokens: 99" in everything
    for secret in ("secret-", "987654321987", KEY, *bot.runtime.config.secrets.all().values()):
        assert secret.encode() not in everything

    await bot.stop()
    before = contents(bot.data)
    (tmp_path / "web.zip").write_bytes(reply.body)
    restore_backup(Paths(tmp_path / "new"), tmp_path / "web.zip")
    assert "下载之前说的" in stored_text(tmp_path / "new")
    restore_backup(paths, tmp_path / "web.zip")
    after = contents(bot.data)
    for name in before.keys() - {
        "qunyou.db",
        "safeguards.json",
        "config/plugins/agent_config.json",
    }:
        assert after[name] == before[name]
    settings = "config/plugins/agent_config.json"
    assert json.loads(after[settings]) == json.loads(before[settings])


def test_every_secret_setting_has_a_name_that_a_download_blanks():
    def secret_names(model):
        for name, field in model.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
                yield from secret_names(field.annotation)
            elif (field.json_schema_extra or {}).get("secret"):
                yield name

    names = list(secret_names(settings_model()))
    assert "webhook_url" in names
    assert all(map(SECRET_NAME.search, names))


def test_a_download_does_not_follow_a_link_to_the_keys(paths, tmp_path):
    try:
        (paths.agent / "skills/link.md").symlink_to(paths.providers)
    except OSError:
        pytest.skip("no symbolic links here")
    write_backup(paths, tmp_path / "web.zip", secrets=False)
    with zipfile.ZipFile(tmp_path / "web.zip") as archive:
        assert [name for name in archive.namelist() if name.endswith(".md")] == [
            "plugins/agent/skills/做菜.md"
        ]


def test_code_comes_only_when_asked_and_what_was_replaced_is_kept(paths, file):
    remake(file, {PLUGIN: "theirs", MCP: "theirs", "./plugins/agent/plugins/b.py": "theirs"})
    for name in (PLUGIN, MCP, "prompts/later.md"):
        write(paths.data / name, "ours")
    before = contents(paths.data)
    notes = restore_backup(paths, file)
    assert "--with-code" in notes[0]
    after = contents(paths.data)
    assert (after[PLUGIN], after[MCP]) == (b"ours", b"ours")
    assert b"theirs" not in after.values()
    assert "prompts/later.md" not in after
    (aside,) = paths.backups.iterdir()
    assert contents(aside) == before

    restore_backup(paths, file, with_code=True)
    after = contents(paths.data)
    assert (after[PLUGIN], after[MCP]) == (b"theirs", b"theirs")


def newer(file):
    with zipfile.ZipFile(file) as archive:
        copy = archive.extract("qunyou.db", file.parent / "unpacked")
    with closing(sqlite3.connect(copy, isolation_level=None)) as database:
        database.execute("UPDATE database_format SET version = 999")
    remake(file, {"qunyou.db": (file.parent / "unpacked/qunyou.db").read_bytes()})


def flip(file):
    content = bytearray(file.read_bytes())
    content[400] ^= 0xFF
    file.write_bytes(content)


SPOILED = {
    "找不到": lambda file: file.unlink(),
    "不是完整的备份": lambda file: file.write_bytes(file.read_bytes()[:-200]),
    "损坏": flip,
    "不是群友的备份": lambda file: remake(file, {MANIFEST: None}),
    "请先升级": lambda file: remake(file, {MANIFEST: '{"format": 2}'}),
    "数据库已损坏": lambda file: remake(file, {"qunyou.db": "not a database" * 99}),
    "数据目录之外": lambda file: remake(file, {"config/../../outside": "x"}),
    "更新的群友": newer,
}


def test_a_bad_archive_is_refused_and_nothing_changes(paths, file):
    good, before = file.read_bytes(), contents(paths.data)
    for cause, spoil in SPOILED.items():
        file.write_bytes(good)
        spoil(file)
        with pytest.raises(UserError, match=cause):
            restore_backup(paths, file)
        assert contents(paths.data) == before


def test_restore_refuses_a_running_bot(paths, file):
    with instance_lock(paths.data), pytest.raises(UserError, match="先停止"):
        restore_backup(paths, file)


def test_a_swap_that_fails_halfway_is_undone(paths, file, monkeypatch):
    before, rename = contents(paths.data), type(file).rename

    def refuse_plugins(source, target):
        if source.name == "plugins" and source.parent.name.startswith(".restore"):
            raise PermissionError(13, "in use", str(target))
        return rename(source, target)

    monkeypatch.setattr(type(file), "rename", refuse_plugins)
    with pytest.raises(UserError, match="in use"):
        restore_backup(paths, file)
    assert contents(paths.data) == before


def test_a_migration_snapshot_replaces_only_the_database(paths):
    snapshot = take_snapshot(paths.database, paths.backups, "format-1")
    paths.database.write_bytes(b"ruined")
    restore_backup(paths, snapshot)
    assert "第一句话" in stored_text(paths.data)
    assert paths.providers.exists()


def test_backup_overwrites_only_a_backup_and_needs_data(paths, file, tmp_path):
    write_backup(paths, file, secrets=True)
    with pytest.raises(UserError, match="没有覆盖"):
        write_backup(paths, paths.database, secrets=True)
    with pytest.raises(UserError, match="没有群友的数据"):
        write_backup(Paths(tmp_path / "typo"), file, secrets=True)


ADDRESSES = {
    "?api-version=2024-02-15-preview": None,
    "?language=zh-CN&engines=google,bing,duckduckgo&safesearch=1#top": None,
    "?keyword=%E7%81%AF%E5%A1%94&author=li": None,
    "?api-version=v1&api-key=abc&format=json": "?api-version=v1&api-key=&format=json",
    "?accessToken=abc&sig=abc&ak=abc#pwd=abc": "?accessToken=&sig=&ak=#pwd=",
    "?u=9f8e7d6c5b4a3210&v=2&x=sk-abc": "?u=&v=2&x=",
    "?u=123e4567-e89b-12d3-a456-426614174000": "?u=",
    "?QmFzZTY0S2V5MTIz==": "?",
}


@pytest.mark.parametrize("query", ADDRESSES)
def test_a_download_takes_only_the_secrets_out_of_an_address(query, data, tmp_path):
    paths, site = Paths(data), "https://relay.invalid/v1"
    settings = {"search": {"url": site + query}, "planner_note": f"攻略在 {site}{query} 这里"}
    write(paths.settings, settings)
    write(paths.providers, {"a": {"url": site + query}})
    write_backup(paths, tmp_path / "web.zip", secrets=False)

    restore_backup(new := Paths(tmp_path / "new"), tmp_path / "web.zip")
    kept = site + (ADDRESSES[query] or query)
    assert saved_settings(new.data) == {
        "search": {"url": kept},
        "planner_note": f"攻略在 {kept} 这里",
    }
    assert yaml.safe_load(new.providers.read_text("utf-8")) == {"a": {"url": kept}}
    restore_backup(paths, tmp_path / "web.zip")
    assert saved_settings(data) == settings


async def test_a_kill_before_any_rename_of_a_restore_is_finished_by_the_next_start(
    paths, file, tmp_path, monkeypatch
):
    write(paths.agent / "skills/做菜.md", "后来改的")
    write(paths.prompts / "later.md", "后来写的")
    rename, killed = type(file).rename, []

    def leave_what_a_kill_would(source, target):
        killed.append(shutil.copytree(paths.data, tmp_path / f"killed-{len(killed)}"))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(file), "rename", leave_what_a_kill_would)
        restore_backup(paths, file)
    assert len(killed) >= 8

    status, _, said = await cli(killed[3], "backup", tmp_path / "again.zip")
    assert (status, "已经做完" in said) == (0, True)
    async with open_runtime(killed.pop(4)) as runtime:
        assert runtime.models.has("think")
        assert [line.text for line in runtime.store.lines.recent(group(1), 1)] == ["收到"]
    for folder in killed:
        finish_moves(Paths(folder))
        shutil.rmtree(*folder.glob(".restore-*"))  # As the daily backup does.
        assert contents(folder) == contents(paths.data)
