"""Moving in from AstrBot. `tests/bench/moving/real_astrbot.py` does so from the real one."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from qunyou.chat.types import UserError
from qunyou.features.moving.sources import cron
from qunyou.testing import call
from qunyou.text.times.schedule import parse_schedule
from tests.features.moving import old_bots as old
from tests.harness import SELF, cli, group, private, saved_settings


@pytest.mark.parametrize("form", ["folder", "early", "backup"])
async def test_it_answers_as_before_and_recalls_an_old_line(new, move, model, tmp_path, form):
    if form == "backup":
        source = old.astrbot_backup(tmp_path / "backup.zip", model.url)
    else:
        source = old.astrbot(tmp_path / "old", model.url, form == "early")
    await move(new, source)
    new.qq = await new.connect(SELF)
    assert new.qq.token == old.TOKEN

    model.queue(call("query_memory", query="猫叫什么"), call("send_message", content="汤圆嗷"))
    assert await new.ask("阿青的猫叫什么", 100, 20003) == ["汤圆嗷"]
    first, second = model.asked("think")
    assert (first.key, first.body["model"]) == (old.KEY, "old-chat")
    assert "你是狐狸阿狸" in first.text
    assert old.OLD_LINE in second.results[0]

    model.queue(call("query_memory", query="猫 杭州"))
    await new.ask("阿青怎么样了", 200, 20003)
    other = model.asked("think")[-1].text
    assert other.startswith("你是阿狸，"), "a persona's id is a label, and no name"
    assert "老管家" in other and "汤圆" not in other and old.PRIVATE_LINE not in other

    assert [(x.text, x.bot) for x in await new.lines(private(20001))] == [
        (old.PRIVATE_LINE, False),
        ("一路顺风嗷", True),
    ]
    (hit,) = await new.services.documents.search(group(100), "几点熄灯", 3)
    assert "营地不许生火。晚上十点熄灯，垃圾自己带走。" in str(hit)


async def test_servers_and_tasks_arrive_switched_off(data, model, tmp_path, start_bot):
    source = old.astrbot(tmp_path / "old", model.url)
    before = old.contents(source)
    folders = source / "data", source / "data/plugins"
    status, out, err = await cli(data, "import", *folders, "--dry-run", variables={})
    assert status and "plugins 不是 AstrBot 或 MaiBot 的文件夹或备份" in err and not data.exists()
    assert all(
        words in out for words in ("会搬来", "消息 × 80", "插件 × 1（meme）", "/onebot/v11/ws")
    )

    status, *output = await cli(data, "import", source, variables={})
    assert status == 0 and old.contents(source) == before
    assert not any(secret in "".join([out, err, *output]) for secret in old.SECRETS)
    servers = json.loads((data / "config/system/mcp.json").read_text("utf-8"))["mcpServers"]
    assert servers == {"maps": {"command": "no-such", "env": {"K": old.MCP_KEY}, "disabled": True}}
    bot = await start_bot(configured=False)
    (task,) = await bot.services.reminders.rows.all(group(100))
    assert task.paused and task.is_task
    assert (task.user_id, task.repeat) == ("20002", "每周一、二、三、四、五 08:30")
    assert bot.services.skills.namesake("camp")


@pytest.mark.parametrize(
    ("on", "listed", "answered"),
    [
        (True, [], {100, 300}),
        (False, ["200"], {100, 300}),
        (True, ["napcat:GroupMessage:100"], {100}),
        (True, ["napcat:FriendMessage:20001"], set()),
    ],
)
async def test_an_empty_allow_list_means_all(new, move, model, tmp_path, on, listed, answered):
    rules = {"enable_id_white_list": on, "id_whitelist": listed}
    await move(new, old.astrbot(tmp_path / "old", model.url, platform_settings=rules))
    new.qq = await new.connect(SELF)
    assert {number for number in (100, 300) if await new.ask("在吗", number)} == answered


async def test_a_page_cannot_send_this_process_s_variables_away(new, move, tmp_path, monkeypatch):
    monkeypatch.setenv("OLD_KEY", old.KEY)
    sources = [{"id": "relay", "type": "openai_chat_completion", "key": ["$OLD_KEY"]}]
    report = await move(new, old.astrbot(tmp_path / "old", "", provider_sources=sources))
    assert "密钥在环境变量 OLD_KEY 里" in report and "它要用的模型没有搬来" in report
    assert not new.runtime.models.catalog.models and "model_think" not in saved_settings(new.data)


@pytest.mark.parametrize(
    ("expression", "times"),
    [
        ("0 8,20 * * *", ["06-04 20:00", "06-05 08:00"]),
        ("30 8 * * 0", ["06-08 08:30"]),
        ("30 8 * * fri-sun", ["06-06 08:30"]),
        ("0 0 1,15 * *", ["06-15 00:00"]),
        ("5 1 25 12 *", ["12-25 01:05"]),
    ],
)
def test_cron_times_are_read_back_as_the_same_moments(expression, times):
    now = datetime(2025, 6, 4, 12, tzinfo=ZoneInfo("Asia/Shanghai"))
    schedules = [parse_schedule(words, now) for words in cron.in_words(expression)]
    assert sorted(f"{one.due:%m-%d %H:%M}" for one in schedules if one.repeat) == times


@pytest.mark.parametrize(
    "expression", ["* * * * *", "0 8 1 * mon", "0 25 * * *", "0 */0 * * *", ""]
)
def test_other_cron_times_are_left_to_the_owner(expression):
    with pytest.raises(UserError, match="换算不过来"):
        cron.in_words(expression)
