import json

import pytest

from qunyou.app import settings_model
from qunyou.chat.types import UserError
from qunyou.config.current import Config
from qunyou.config.environment import Environment, read_variables
from qunyou.config.paths import Paths
from tests.harness import group, write

CLEAN = '{"max_history": 12, "nicknames": ["小月"], "agent_chat_whitelist": ["1", "2"]}'


def load(data, content):
    paths = Paths(data)
    paths.settings.parent.mkdir(parents=True, exist_ok=True)
    paths.settings.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Config(paths, model=settings_model())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(", ", ",\r\n").encode("gbk"),
        '{"MAX_HISTORY": "１２", "nicknames": "小月", "agent_chat_whitelist": "1，2"}',
        '{"max_history": 12.0, "nicknames": [" 小月 "], "agent_chat_whitelist": [1, 2.0]}',
        '{"max_history": 12, "nicknames": "小月", "agent_chat_whitelist": ["group:1，群2"]}',
        CLEAN.replace("{", '{"limits": null, '),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(data, content):
    assert load(data, content).settings == load(data, CLEAN).settings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"a": 1，\n"b": 2}', "第 2 行.*全角的 ，"),
        ('{\n"a": 1,\n}', "第 2 行.*多了一个逗号"),
        ('{\n"a": 1\n"b": 2}', "第 3 行.*少了逗号"),
        ('{\n// 注释\n"a": 1}', "第 2 行.*注释"),
        ('{\n\xa0"a": 1}', "不换行空格"),
        ("```json\n{}\n```", "去掉.*```"),
        ('{"a": True}', "小写"),
        ('{"a": "C:\\data"}', "反斜杠"),
        ('{"a": 1', "没有写完"),
        ("[]", "对象"),
        ('{"limits": {\n"daily_tokens": -1}}', "第 2 行：limits.daily_tokens 不能小于 0"),
        ('{"new_chats": "maybe"}', "只能是 'serve'、'ask'"),
        ('{"timezone": "北京"}', "时区"),
        ('{"chats": {"123": {}}}', "group:群号"),
        ("[" * 100_000, "嵌套"),
        (b"\x89PNG\0\0\xff", "不是文本文件"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_with_its_cause(data, content, cause):
    with pytest.raises(UserError, match=cause):
        load(data, content)


def test_an_edit_keeps_unknown_keys_and_hand_edits(data):
    config = load(data, '{"later_feature": {"x": 1}}')
    write(config.paths.settings, {"later_feature": {"x": 1}, "max_history": 7})
    config.update({"proactive_chat": True}, group(1))
    assert json.loads(config.paths.settings.read_text("utf-8")) == {
        "later_feature": {"x": 1},
        "max_history": 7,
        "chats": {"group:1": {"proactive_chat": True}},
    }
    here, elsewhere = config.settings.of(group(1)), config.settings.of(group(2))
    assert (here.proactive_chat, here.max_history, elsewhere.proactive_chat) == (True, 7, False)


def test_an_edit_never_overwrites_a_broken_file(data):
    config = load(data, "{}")
    write(config.paths.settings, '{"max_history": 7')
    with pytest.raises(UserError, match="第 1 行"):
        config.update({"enabled": False})
    assert config.paths.settings.read_text("utf-8") == '{"max_history": 7'
    assert config.settings.enabled


def test_an_older_install_is_found_and_stays_where_it_is(data):
    write(data / "config/agent_config.json", {"max_history": 9})
    config = Config(Paths(data), model=settings_model())
    config.update({"enabled": False})
    assert config.settings.max_history == 9
    assert not (data / "config/plugins").exists()


@pytest.mark.parametrize(
    "content",
    [
        'SUPERUSERS=["1","2"]\nNICKNAME=["小月"]\n'.encode("utf-8-sig"),
        "\u200bSUPERUSERS=“1,2”\nＮＩＣＫＮＡＭＥ=‘小月’".encode(),
        "superusers = 1，2\r\nNickname=小月\r\n".encode("gbk"),
        "# 注释\nSUPERUSERS＝[“1”，“2”]\nNICKNAME='小月'".encode("utf-16"),
    ],
)
def test_a_dotenv_file_as_people_save_it(tmp_path, content):
    (tmp_path / ".env").write_bytes(content)
    env = Environment.of(read_variables(tmp_path / ".env"))
    assert (env.owners, env.nicknames) == (("1", "2"), ("小月",))


def test_a_file_that_notepad_gave_an_extension_is_named(tmp_path):
    write(tmp_path / ".env.txt", "A=1")
    with pytest.raises(UserError, match=r"\.env\.txt 的名字不对"):
        read_variables(tmp_path / ".env")


def test_a_reload_names_keys_that_are_misspelt_or_misplaced(data):
    typed = '{"max_histroy": 5, "daily_yuan": 3, "limits": {"daily_token": 1}, "mine": 1}'
    meant = [note.partition("想写 ")[2] for note in load(data, typed).reload()]
    assert meant == ["max_history？", "limits 里的 daily_yuan？", "daily_tokens？"]


@pytest.mark.parametrize("line", ["QUNYOU_MODEL：x", "QUNYOU_API_KEY：x==", '$env:NICKNAME="x"'])
def test_a_dotenv_line_that_is_no_assignment_is_named(tmp_path, line):
    write(tmp_path / ".env", f"A=1\n\n{line}\n")
    with pytest.raises(UserError, match="第 3 行"):
        read_variables(tmp_path / ".env")
