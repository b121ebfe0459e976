import json

import pytest

from qunyou.chat.types import Chat
from tests.features.stories.play import CHAT, answer, say, set_up, state, within_reach
from tests.harness import private

IMPORT = "/webui/stories/import"
ROWS = [
    {"user_name": "You", "character_name": "阿青", "chat_metadata": {"variables": {"钱": "3"}}},
    {"name": "阿青", "is_user": False, "mes": "要过河么", "send_date": "May 6, 2024 7:08pm"},
    {"name": "You", "is_user": True, "mes": "暗号是{{char}}", "send_date": 1714993740000},
    {"name": "System", "is_system": True, "mes": "藏起来的"},
    {
        "name": "阿青",
        "mes": "<think>想想</think>上船<status>好</status>",
        "send_date": "2024-05-06T11:10:00.000Z",
        "swipes": ["不要的", "上船"],
        "swipe_id": 1,
        "variables": [{}, {"stat_data": {"好感": 7}}],
        "extra": None,
    },
]
FILE = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS) + "\r\n"


async def test_an_exported_story_goes_on_in_another_chat(bot, web):
    bot.set(max_history=2, roleplay=True)
    for word in ("灯笼", "斗笠", "蓑衣"):
        await say(bot, f"我答应送{word}", answer(word), name="小王")
    file = (await web.get("/webui/stories/export", chat=CHAT)).body
    header, first, *_ = map(json.loads, file.splitlines())
    assert (header["user_name"], header["character_name"]) == ("小王", "阿青")
    assert (first["is_user"], first["mes"]) == (True, "我答应送灯笼")

    other = private(20002)
    await say(bot, "别的故事", user=20002)
    assert "6 条消息" in (await web.post(IMPORT, chat=other.key, file=("渡.jsonl", file))).text
    assert "蓑衣" not in await within_reach(bot, "答应", user=20002)
    await web.post("/webui/stories/do/load", chat=other.key, argument="渡")
    there, here = await state(bot, other), await state(bot)
    for part in ("lines", "variables", "notes", "tables", "summary"):
        assert there[part] == here[part]
    await say(bot, "/agent.forget", user=20002)
    assert "蓑衣" not in str(await state(bot, other))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030"])
async def test_a_chat_file_as_tavern_writes_it(bot, web, encoding):
    await say(bot, "你好")
    await web.post(IMPORT, chat=CHAT.key, file=("旧.jsonl", FILE.encode(encoding)))
    await say(bot, "/读档 旧")
    now = await state(bot)
    assert now["lines"][:2] == ["要过河么", "暗号是{{char}}"]
    assert now["variables"] == {"钱": "3", "stat_data": {"好感": 7, "心事": "无"}}
    await say(bot, "走吧")
    asked = bot.model.asked("think")[-1].text
    assert all(text in asked for text in ("5月6日 19:08", "19:09", "上船<status>好</status>"))
    assert not any(text in asked for text in ("藏起来的", "不要的", "想想", "你好"))


async def test_a_bad_file_names_its_fault_and_changes_nothing(bot, web):
    await say(bot, "你好")
    for content, cause in [
        (FILE + '{"mes": ', "第 6 行"),
        (FILE + '{"name": "x"}', "第 6 行"),
        (json.dumps({"spec": "chara_card_v2"}), "没有消息"),
        ("[1]", "不是一条消息"),
    ]:
        reply = await web.post(IMPORT, chat=CHAT.key, file=("坏.jsonl", content.encode()))
        assert cause in reply.text
    assert not bot.services.stories.listed(CHAT)
    assert len(await bot.lines(CHAT)) == 2


async def test_the_buttons_of_the_sandbox(bot, web):
    chat, page = Chat("private", "4", "sandbox"), "/webui/sandbox?private=1"
    await set_up(bot, chat, alternate_greetings=["雨停了"])
    bot.set(chat, roleplay=False)
    await web.submit((await web.get("/webui/sandbox", private=1)).form("/webui/stories/play"))
    assert bot.runtime.config.settings.of(chat).roleplay

    async def press(action, **fields):
        shown = await web.get("/webui/sandbox", private=1)
        await web.submit(shown.form(f"/webui/stories/do/{action}"), **fields)
        await bot.idle()
        return (await web.request("GET", page)).html.partition('id="obstacle"')[0]

    assert "雨停了" in await press("new", argument="2")
    bot.model.queue(answer("青铜鹤"), answer("灯笼"))
    await web.post(page, text="你好")
    await bot.idle()
    assert ">阿青</span> ·" in await press("save", argument="甲")
    shown = await press("retry")
    assert ("她说起灯笼" in shown, "她说起青铜鹤" in shown) == (True, False)
    assert "雨停了" not in await press("new")
    shown = await press("load", argument="甲")
    assert ("她说起灯笼" in shown, "她说起青铜鹤" in shown) == (False, True)
    await web.post("/webui/sandbox/wipe", private="true")
    assert not bot.services.stories.listed(chat)
    assert all(action != "delete_msg" for action, _ in bot.qq.calls)
