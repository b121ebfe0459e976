"""试聊 is a safe copy of QQ."""

import contextlib
import sqlite3

from playwright.async_api import expect

from qunyou.agent.importing import Upload
from qunyou.chat.types import Chat
from qunyou.testing import call, fail
from tests.harness import OWNER, Held, group, until, write
from tests.pictures import picture
from tests.trash import in_trash

HERE, PAGE = Chat("group", "1", "sandbox"), "/webui/sandbox"


async def type_in(bot, web, text, member=4, page=PAGE, **fields):
    await web.post(page, text=text, member=member, **fields)
    await bot.idle()
    return (await web.request("GET", page)).text


def tables_that_hold(bot, chat):
    with contextlib.closing(sqlite3.connect(bot.data / "qunyou.db")) as database:
        listing = (
            "select t.name from sqlite_master t, pragma_table_info(t.name) c "
            "where t.type = 'table' and t.rootpage and c.name = 'chat'"
        )
        return {
            name
            for (name,) in database.execute(listing).fetchall()
            if database.execute(f"select 1 from {name} where chat = ?", [chat.key]).fetchone()
        }


async def test_no_command_acts_on_qq_or_on_a_real_chat(bot, web):
    await bot.ask("你好", group=123456)
    bot.set(new_chats="ask")
    await bot.ask("你好", group=654321)
    await bot.qq.request("friend", user_id=777777, flag="f", comment="加我")
    await until(lambda: sum("/agent.approve" in sent.text for sent in bot.qq.sent) == 2)
    await bot.idle()

    def real():
        known = bot.runtime.store.chats.all()
        chats = {one.chat: one.standing for one in known if not one.chat.is_simulated}
        acts = [action for action, _ in bot.qq.calls if not action.startswith("get_")]
        pending = [entry.chat for entry in bot.runtime.hooks.approver.pending()]
        rules = bot.runtime.config.settings.of(group(123456)).model_dump(exclude={"chats"})
        return acts, chats, pending, rules

    before = real()
    for name in bot.runtime.router.commands:
        for number in (123456, 654321, 777777):
            await web.post(f"{PAGE}?private=1", text=f"/agent.{name} {number}")
            await bot.idle()
    assert "/agent.leave 123456" in await type_in(bot, web, "/agent.leave 123456")
    assert "这是试聊，没有执行" in (await web.get(PAGE)).text
    assert real() == before


KICKING = """
import nonebot
from qunyou import Context, FunctionPlugin

plugin = FunctionPlugin("kick", "踢人")

@plugin.function()
async def kick(ctx: Context) -> str:
    "踢人"
    await nonebot.get_bot().call_api("set_group_leave", group_id=int(ctx.chat.id))
    return "好了"
"""


async def test_a_plugin_cannot_reach_qq_from_here_but_a_bad_key_is_still_told(bot, model, web):
    write(bot.data / "plugins/agent/plugins/kick.py", KICKING)
    bot.set(blocked_words=["禁词"])
    await bot.runtime.reload()
    model.queue(call("kick"), call("send_message", content="禁词"))
    assert "不能操作真实的 QQ" in await type_in(bot, web, "动手", at="true")
    assert not [action for action, _ in bot.qq.calls if not action.startswith("get_")]

    model.queue(call("kick"))
    await bot.ask("动手")
    assert (await bot.qq.next_call("set_group_leave"))["group_id"] == 1
    model.queue(fail(401))
    await type_in(bot, web, "在吗", at="true")
    await until(lambda: any(s.user_id == OWNER and "密钥" in s.text for s in bot.qq.sent))


async def test_commands_and_their_answers_are_shown_but_never_reach_the_model(bot, model, web):
    shown = await type_in(bot, web, "/agent.me")
    assert shown.index("/agent.me") < shown.index("这里存着你的")
    await type_in(bot, web, "/agent.off")
    shown = await type_in(bot, web, "还在吗", at="true")
    assert "还在吗" in shown and "它现在不会在这里说话：已关闭" in shown
    await type_in(bot, web, "/agent.on")
    await type_in(bot, web, "你好", at="true")
    (asked,) = model.asked("think")
    assert "/agent" not in asked.text and "还在吗" not in asked.text


async def test_clearing_leaves_nothing_but_the_settings_and_the_bill(bot, model, web):
    bot.set(HERE, planner_note="只聊钓鱼")
    await bot.ask("真的群")
    await type_in(bot, web, "开始")
    memory, lore = bot.services.memory, bot.services.lore
    await memory.glossary.put(HERE, [("空军", "没钓到鱼")])
    await lore.values(HERE, "variables").update({"好感": 9})
    await web.post("/webui/lore/table", chat=HERE.key, table="渔具", cells="名称\n鱼竿")
    for function, args in (
        ("remember", {"content": "小明怕猫"}),
        ("set_reminder", {"when": "明早八点", "text": "起床"}),
        ("check_in", {}),
    ):
        model.queue(call("call", function=function, args=args))
        await type_in(bot, web, "帮个忙", 1, at="true")
    for member, command in ((1, "name 剑客"), (2, "optout"), (3, "mute 永久"), (3, "off")):
        await type_in(bot, web, f"/agent.{command}", member)
    kept = {"jargon", "memory_notes", "reminders", "chat_values", "opt_outs", "names", "runs"}
    assert kept <= tables_that_hold(bot, HERE)

    await web.post(f"{PAGE}/wipe")
    await bot.idle()
    unrevealing = {"chats", "spending", "activity", "memory_shelves", "trash"}
    assert tables_that_hold(bot, HERE) <= unrevealing
    assert "说点什么吧" in (await web.get(PAGE)).text
    assert "收到" in await type_in(bot, web, "空军是什么，小明怕什么", 2, at="true")
    prompt = model.asked("think")[-1].text
    assert "只聊钓鱼" in prompt
    assert not any(word in prompt for word in ("没钓到鱼", "怕猫", "帮个忙", "渔具"))
    assert await in_trash(web) == ["渔具"]
    assert len(await bot.lines(group(1))) == 2


async def test_a_sticker_is_shown_and_typing_outlives_the_answer(bot, model, tab):
    await bot.services.stickers.upload(Upload("好耶.png", picture("blue")))
    model.queue(answer := Held(call("send_face", name="好耶")))
    await tab.goto(PAGE)
    message = tab.get_by_label("消息", exact=True)

    async def type_on(route):
        await message.fill("发出去之前就在打的字")
        await route.continue_()

    await tab.route(f"**{PAGE}", type_on, times=1)
    await message.fill("来个表情")
    await message.press("Enter")
    await expect(tab.locator("#said")).to_contain_text("来个表情")
    answer.release()
    await expect(tab.locator(".bubble img")).to_have_js_property("naturalWidth", 32)
    await expect(message).to_have_value("发出去之前就在打的字")
    await expect(message).to_be_focused()
    assert not bot.qq.sent
