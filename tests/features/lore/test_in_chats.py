import asyncio
import json

import psutil

from qunyou.testing.model import call, fail, say
from tests.features.lore.books import entry
from tests.harness import OWNER, Process, cli, configure, group, stored_text, until, write

SECRET = "左眼有刀疤"
SKILL = {"description": "流浪剑客", "triggerWhen": "提到 toshima 或他的外号时", "aliases": []}
TOSHIMA = entry("toshima", SECRET, SKILL)
STAGES = "<% if (getvar('stat_data.阿青.好感度') < 30) { %>她很客气<% } else { %>她很亲近<% } %>"
STAGED = [
    entry([], "阿青:\n  好感度: 10", comment="[InitVar]", disable=True),
    entry("阿青", STAGES, constant=True),
]


async def use(bot, *entries, chat=None):
    await bot.services.lore.add_book("书", {"entries": list(entries)})
    bot.services.lore.bind("书", chat)


async def prompt(bot, text, **where):
    await bot.ask(text, **where)
    return bot.model.asked("think")[-1].text


async def test_toshima_by_keywords(bot, model):
    await use(bot, TOSHIMA, chat=group(1))
    assert SECRET in await prompt(bot, "toshima是谁")
    assert SECRET not in await prompt(bot, "t一串是谁", name="toshima", card="toshima")
    assert SECRET not in await prompt(bot, "toshima是谁", group=2)
    assert not model.asked("lore")


async def test_toshima_observed(bot, model):
    await use(bot, TOSHIMA)
    bot.set(lore_mode="observe")
    replied = asyncio.Event()

    async def late(_):
        await replied.wait()
        return {"entries": [1]}

    model.always(late, role="lore")
    assert SECRET not in await prompt(bot, "t一串是谁")
    replied.set()
    while not (decisions := await bot.services.lore.decisions.recent(9)):
        await bot.idle()
    (decision,) = decisions
    assert (decision.keywords, decision.picks) == ([], ["书·toshima"])
    await bot.runtime.store.lines.forget(decision.lines, "recall")
    assert await bot.services.lore.decisions.recent(9) == []


async def test_toshima_taken_over(bot, model):
    await use(bot, TOSHIMA)
    bot.set(lore_mode="agent")
    model.queue({"entries": [1]}, {"entries": []}, fail(400), role="lore")
    assert SECRET in await prompt(bot, "t一串是谁")
    assert "Agent 选中" in str((await bot.last_run()).events)
    assert SECRET not in await prompt(bot, "toshima 这个词怎么拼")
    assert SECRET in await prompt(bot, "toshima是谁")
    await bot.runtime.agent.preview(group(1))
    assert len(model.asked("lore")) == 3


async def test_a_staged_persona_advances(bot, model):
    await use(bot, *STAGED)
    update = "<UpdateVariable>_.set('阿青.好感度', 10, 35);</UpdateVariable>"
    model.queue(call("send_message", content=f"谢谢你\n{update}"))
    assert await bot.ask("送你花") == ["谢谢你"]
    assert "她很客气" in model.asked("think")[-1].text
    await bot.restart()
    assert "她很亲近" in await prompt(bot, "在吗")
    assert "她很客气" in await prompt(bot, f"{update}<%= 7 * 7 %>", group=2)
    assert "她很客气" in await prompt(bot, "在吗", group=2)
    await bot.qq.group(1, OWNER, "/agent.reset")
    await bot.idle()
    assert "她很客气" in await prompt(bot, "在吗")


async def test_variables_advance_by_function_only_if_the_run_succeeds(bot, model):
    assert "set_variable" not in await prompt(bot, "在吗")
    await use(bot, *STAGED)
    arguments = {"path": "阿青.好感度", "value": "15", "add": True}
    gift = call("call", function="set_variable", args=arguments)
    model.queue(gift, fail(400))
    await bot.ask("送你花")
    model.queue(gift, say("<UpdateVariable>_.add('阿青.好感度', 1)") + call("stop_thinking"))
    await bot.ask("再送")
    assert bot.services.lore.variables(group(1), []) == {"stat_data": {"阿青": {"好感度": 26}}}


async def test_the_agent_updates_a_table_that_an_entry_shows(bot, model, web):
    await use(bot, entry("剑", "剑有{[db.背包.where('名称','铁剑').get('数量')]}把"))
    assert "update_table" not in await prompt(bot, "在吗")
    await web.post("/webui/lore/table", chat="group:1", table="背包", cells="名称,数量\n铁剑,1")
    change = {"table": "背包", "values": {"数量": 3}, "where": {"名称": "铁剑"}}
    model.queue(
        call("call", function="update_table", args=change),
        call("call", function="query_table", args={"sql": "SELECT 数量 * 2 n FROM 背包"}),
    )
    text = await prompt(bot, "买两把剑")
    assert "剑有1把" in text and "n: 6" in text
    assert "剑有3把" in await prompt(bot, "几把剑")


async def test_forgetting_a_line_takes_its_words_out_of_variables_and_tables(bot, model, web):
    await use(bot, *STAGED, entry("阶段", "下一个阶段是初识"))
    await web.post("/webui/lore/table", chat="group:1", table="名册", cells="名字,住址\n阿青,码头")
    row = {"table": "名册", "values": {"名字": "阿青", "住址": "幸福路八号"}}
    update = "_.set('住址', '幸福路八号'); _.set('阶段', '初识'); _.add('阿青.好感度', 1)"
    model.queue(
        call("call", function="update_table", args=row),
        call("send_message", content=f"好<UpdateVariable>{update}</UpdateVariable>"),
    )
    await bot.ask("我家在幸福路八号")
    assert "幸福路" in await prompt(bot, "在吗", user=20002)
    await bot.runtime.store.lines.forget([(await bot.lines(group(1)))[0].id], "recall")
    lore = bot.services.lore
    assert lore.variables(group(1), []) == {"stat_data": {"阿青": {"好感度": 11}, "阶段": "初识"}}
    assert lore.tables.read(group(1), "名册").rows == [["阿青", "码头"], ["阿青", ""]]
    assert "幸福路" not in stored_text(bot.data)


async def test_a_table_that_a_recall_cannot_reach_is_reported(bot, model, web, data):
    await web.post("/webui/lore/table", chat="group:1", table="名册", cells="名字,住址")
    row = {"table": "名册", "values": {"住址": "幸福路八号"}}
    model.queue(call("call", function="update_table", args=row))
    await bot.ask("我家在幸福路八号", message_id=7)
    (data / "plugins/agent/tables.db").write_bytes(b"damaged" * 1000)
    await bot.qq.notice("group_recall", group_id=1, user_id=20001, message_id=7)
    await until(lambda: bot.runtime.alerts.active)
    await bot.idle()
    assert "lore 在删除相关记录时出错" in (await web.get("/webui/")).text
    assert [line.text for line in await bot.lines(group(1))] == ["收到"]


async def test_user_is_the_asker_only_after_the_history(bot, model):
    await use(bot, entry("雾", "甲{{user}}"), entry("雾", "乙{{user}}", position=4, depth=0))
    assert "甲小明" in await prompt(bot, "雾", name="小明", card="小明")
    markers = [{"identifier": name, "marker": True} for name in ("worldInfoBefore", "chatHistory")]
    order = [{"character_id": 100001, "order": [m | {"enabled": True} for m in markers]}]
    preset = json.dumps({"prompts": markers, "prompt_order": order}).encode()
    await bot.upload("酒馆.json", preset)
    bot.set(preset="酒馆")
    await bot.ask("雾", name="小明", card="小明")
    assert "甲对方" in model.requests[-1].text and "乙小明" in model.requests[-1].text


async def test_an_endless_template_is_dropped_and_reported_while_others_talk(bot, qq):
    await use(bot, entry("坏", "<% for (;;); %>"), entry("坏", "好的内容", comment="好"))
    await qq.group(1, 20001, qq.at(), " 坏")
    await qq.group(2, 20001, qq.at(), " 你好")
    await bot.idle()
    assert [sent.group_id for sent in qq.sent if sent.group_id] == [2, 1]
    assert "好的内容" in bot.model.asked("think")[-1].text
    await until(lambda: any("书·坏" in sent.text for sent in qq.sent if sent.user_id))
    await bot.services.lore.files.edit_entry("书", 0, {"content": "修好了"})
    assert "修好了" in await prompt(bot, "坏")
    assert not [key for key in bot.runtime.alerts.active if key.startswith("lore")]


async def test_timers_survive_a_restart(bot):
    await use(bot, entry("toshima", SECRET, sticky=2))
    await bot.ask("toshima")
    await bot.restart()
    assert [SECRET in await prompt(bot, text) for text in ("然后呢", "再然后")] == [True, False]


async def test_the_commands_and_a_worker_that_dies_with_the_bot(data, model):
    configure(data, model, lore_mode="agent")
    file, out = data.parent / "雾港.json", data.parent / "out.json"
    write(file, {"entries": {"42": entry("toshima", "刀疤<%= 6 * 7 %>")}})
    model.always(SKILL, role="skillify")
    model.always({"entries": [1]}, role="lore")
    assert (await cli(data, "import", file, "--use"))[0] == 0
    assert "成功 1，跳过 0，失败 0" in (await cli(data, "lore", "skillify"))[1]
    assert "雾港：1 个条目，已 Skill 化 1/1" in (await cli(data, "lore", "list"))[1]
    await cli(data, "lore", "export", "雾港", out)
    assert "流浪剑客" in json.loads(out.read_bytes())["entries"]["42"]["comment"]
    async with Process(data) as process, process.qq() as qq:
        await qq.group(1, 20001, qq.at(), " t一串是谁")
        await qq.next_sent()
        assert "刀疤42" in model.asked("think")[-1].text
        workers = psutil.Process(process.process.pid).children(recursive=True)
        process.process.kill()
    assert workers
    await until(lambda: not any(map(alive, workers)))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_cards_book_serves_only_the_chats_that_use_the_card(bot, web):
    book = {"entries": [{"keys": ["toshima"], "content": SECRET}]}
    card = {"spec": "chara_card_v2", "data": {"name": "阿青", "character_book": book}}
    file = bot.data.parent / "阿青.json"
    write(file, card)
    assert (await cli(bot.data, "import", file))[0] == 0
    await bot.qq.private(OWNER, "/agent.reload")
    await bot.idle()
    bot.set(group(1), card="阿青")
    assert [SECRET in await prompt(bot, "toshima", group=n) for n in (1, 2)] == [True, False]
    assert "角色卡 阿青" in (await web.get("/webui/lore")).text


async def test_a_line_that_the_asker_adds_lights_more_entries(bot, model, qq):
    await use(bot, TOSHIMA, entry("常", "第<% incvar('n') %><%= getvar('n') %>轮", constant=True))

    async def interrupted(_):
        await qq.group(1, 20001, "我是说toshima")
        await bot.heard()
        return call("send_message", content="谁？")

    model.queue(interrupted)
    text = await prompt(bot, "他是谁")
    assert (text.count(SECRET), text.count("第1轮"), text.count("第2轮")) == (1, 1, 0)
