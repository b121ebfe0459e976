import re

import pytest

from qunyou.features.lore.copies import delete_book
from qunyou.features.tavern.preset_order import without
from qunyou.testing.model import call, fail, say
from tests.harness import OWNER, Held, cli, group, write
from tests.prompt.tavern import USUAL, as_bytes, card, png, preset, profile, script

BOOK = {
    "entries": [
        {"keys": ["渡口"], "content": "渡口有棵老柳", "position": "before_char"},
        {"constant": True, "content": "此地多雨", "position": "after_char"},
    ]
}


async def use(bot, **files):
    for name, raw in files.items():
        await bot.upload(f"{name}.json", as_bytes(raw), use=True)


def note(content):
    return call(
        "call", function="write_persist", args={"path": "persist/好感.md", "content": content}
    )


async def test_the_default_persona_is_short_and_takes_the_bots_name(start_bot):
    bot = await start_bot(nicknames=["团子"])
    await bot.ask("在吗")
    persona = bot.model.requests[-1].messages[0]["content"].split("你的人设：")[1]
    assert "你叫团子" in persona
    assert len(persona) <= 350


async def test_with_the_default_preset_requests_share_their_prefix_up_to_the_newest_lines(bot):
    await use(bot, 阿青=card(character_book=BOOK, mes_example="{{user}}: 早\n{{char}}: 早"))
    await bot.ask("渡口在哪", name="甲")
    await bot.ask("吃了吗", user=20002, name="乙")
    first, second = bot.model.asked("think")
    last_line = next(at for at, m in enumerate(first.messages) if "渡口在哪" in m["content"])
    assert second.messages[: last_line + 1] == first.messages[: last_line + 1]
    assert second.body["tools"] == first.body["tools"]
    assert "此地多雨" in first.messages[0]["content"]
    assert "老柳" in first.messages[last_line + 1]["content"]


async def test_moving_each_marker_moves_its_text_in_the_real_request(start_bot):
    bot = await start_bot(max_history=1)
    bot.model.queue(call("send_message", content="很早的回答"))
    await bot.ask("第一句")
    await bot.ask("第二句")
    own = card(personality="爽快", scenario="黄昏时分", mes_example="示例一句", character_book=BOOK)
    await use(bot, 阿青=own, 档=profile(instructions={"agentSystemPrompt": "代理说明"}))
    texts = {
        "agentSystemPrompt": "代理说明",
        "worldInfoBefore": "老柳",
        "charDescription": "船娘",
        "charPersonality": "爽快",
        "scenario": "黄昏时分",
        "worldInfoAfter": "此地多雨",
        "dialogueExamples": "示例一句",
        "agentResults": "很早的回答",
        "chatHistory": "去渡口",
    }
    order = list(texts)
    for _ in texts:
        order.append(order.pop(0))
        await use(bot, 预设=preset(*order))
        await bot.ask("去渡口")
        request = bot.model.asked("think")[-1]
        assert sorted(texts, key=lambda key: request.text.index(texts[key])) == order
        assert [m["role"] for m in request.messages].count("system") == 1


async def test_agent_results_hold_only_delivered_replies_that_left_the_history(start_bot):
    bot = await start_bot(max_history=2)
    await use(bot, 预设=preset())
    bot.model.queue(say("草稿") + call("query_memory", query="日志"))
    for word in ("甲答", "乙答", "丙答"):
        bot.model.queue(call("send_message", content=word))
        await bot.ask("问")
    await bot.ask("别处", group=2)
    assert "runId" not in bot.model.requests[-1].text
    await bot.ask("问")
    text = bot.model.requests[-1].text
    run_id = next(line.run_id for line in await bot.lines(group(1)) if line.text == "甲答")
    assert re.search(rf"runId={run_id} workspaceId=chat_\w{{16}} checkpointId=\w+\]\s+甲答", text)
    assert [text.count(word) for word in ("甲答", "乙答", "丙答", "草稿", "日志")] == [
        1,
        1,
        1,
        0,
        0,
    ]

    await use(bot, 档=profile(context={"initialChatHistoryMessages": 1}))
    bot.model.queue(call("send_message", content="丁答"))
    await bot.ask("问")
    await bot.ask("问")
    assert re.search(r"checkpointId=\w+\]\s+丁答", bot.model.requests[-1].text)

    bot.set(agent_results_chars=120)
    await bot.ask("问")
    assert bot.model.requests[-1].text.count("runId") == 1
    assert "甲答" not in bot.model.requests[-1].text
    await bot.ask("/agent.reset", user=OWNER)
    await bot.ask("问")
    assert "runId" not in bot.model.requests[-1].text


async def test_a_removed_position_fails_the_run_but_not_an_ordinary_generation(bot):
    await use(
        bot, 旧=preset("main", "chatHistory", temperature=0.3, custom_url="http://127.0.0.1:1")
    )
    presets = bot.runtime.personas.presets
    assert list(presets.get("旧").active)[:2] == ["agentSystemPrompt", "main"]
    presets.put("旧", without(presets.get("旧"), "agentSystemPrompt"))
    await bot.ask("在吗")
    run = await bot.last_run()
    assert (run.outcome, bot.model.requests) == ("failed", [])
    assert "Agent System Prompt" in str(run.events)

    bot.set(agent_mode=False)
    assert await bot.ask("还在吗") == ["收到"]
    (request,) = bot.model.requests
    assert ("tools" in request.body, request.body["temperature"]) == (False, 0.3)
    assert "send_message" not in request.text


async def test_a_profile_narrows_the_owners_switches_and_never_widens_them(start_bot):
    bot = await start_bot(function_calling_disable=["query_memory"])
    await use(bot, 档=profile(tools={"allow": ["chat.search"], "maxRounds": 2}))
    bot.model.always(note("五"), role="think")
    await bot.ask("记一下")
    _, second = bot.model.asked("think")
    offered = {tool["function"]["name"] for tool in second.body["tools"]}
    assert "query_memory" not in offered
    assert {"send_message", "reply"} <= offered
    assert "Profile 不允许" in second.messages[-1]["content"]


async def test_the_analyst_speaks_through_the_replyer_and_only_where_it_is_chosen(bot):
    bot.set(group(1), profile="qunyou-analyst")
    bot.model.queue(
        call("send_message", content="要点"), "成文", call("send_message", content="直说")
    )
    assert await bot.ask("在吗") == ["成文"]
    assert await bot.ask("在吗", group=2) == ["直说"]
    closings = [asked.messages[-1]["content"] for asked in bot.model.requests]
    assert ["只输出工具调用" in closing for closing in closings] == [False, False, True]


async def test_the_notebook_is_saved_only_by_a_run_that_succeeds_and_stays_in_its_chat(bot):
    bot.model.queue(note("作废的"), fail(400), note("好感五点"))
    await bot.ask("一")
    await bot.ask("二")
    await bot.restart()
    await bot.ask("三", group=2)
    assert "好感" not in bot.model.requests[-1].text
    bot.model.queue(call("call", function="read_persist", args={"path": "好感.md"}), fail(400))
    await bot.ask("四")
    assert bot.model.requests[-1].messages[-1]["content"] == "好感五点"
    assert "作废的" not in bot.model.requests[-1].text

    cause = next(line for line in await bot.lines(group(1)) if line.text.endswith("二"))
    await bot.runtime.store.lines.forget([cause.id], "recall")
    assert await bot.runtime.store.values(group(1), "persist").items() == {}
    assert "好感五点" not in str((await bot.last_run(group(1))).events)


async def test_retention_spares_a_notebook_file_that_is_still_being_written(bot):
    bot.model.queue(note("一点"), call("stop_thinking"), note("两点"), call("stop_thinking"))
    await bot.ask("一")
    await bot.ask("二")
    store = bot.runtime.store
    for line, left in zip(await bot.lines(group(1)), (["好感.md"], []), strict=True):
        await store.lines.forget([line.id], "retention")
        assert list(store.values(group(1), "persist").peek()) == left


async def test_variables_count_once_a_run_and_typed_macros_stay_text(bot):
    counter = {"content": "第{{incvar::n}}轮，{{user}}说{{lastMessage}}"}
    await use(bot, 预设=preset(*USUAL, counter))
    bot.model.queue(call("reply", guidance="好"))
    await bot.ask("一")
    await bot.ask("{{setvar::n::99}}", name="{{char}}")
    assert re.search(r"第2轮，\{\{char\}\}说.*\{\{setvar::n::99\}\}", bot.model.requests[-1].text)
    assert await bot.runtime.store.values(group(1), "variables").get("n") == 2


async def test_role_play(bot):
    scripts = [
        script("/客官/g", "少侠"),
        script("/少侠/", "<img src=x>$0", markdownOnly=True),
        script("/银子/", "铜钱", [1]),
    ]
    greeting = "<p>**{{char}}**抬头看{{user}}。</p>"
    await use(bot, 阿青=card(first_mes=greeting, extensions={"regex_scripts": scripts}))
    assert "没有开启" in (await bot.ask("/agent.name 剑客"))[0]
    bot.set(group(1), roleplay=True)
    assert await bot.ask("/agent.reset", user=OWNER) == ["阿青抬头看玩家。"]
    await bot.ask("/agent.name 剑客")
    assert "有人用了" in (await bot.ask("/agent.name 剑客", user=20002))[0]

    story = "<thinking>先想想</thinking><b>客官</b>请坐。\n\n她撑开了船。\n\n水很凉。"
    bot.model.queue(call("send_message", content=story))
    assert await bot.ask("给你银子", name="小王") == ["少侠请坐。\n\n她撑开了船。\n\n水很凉。"]
    text = bot.model.requests[-1].text
    assert re.search(r"抬头看玩家。(?s:.*)剑客: .*给你铜钱", text)
    assert "小王" not in text

    bot.model.queue(call("send_message", content="船行了很久。" * 600))
    await bot.ask("然后呢")
    assert "forward" in bot.qq.calls[-1][0]

    await use(bot, 阿青=card(first_mes="雾很大。" * 500 + "上船吧"))
    before = len(bot.qq.sent)
    await bot.ask("/agent.reset", user=OWNER)
    assert (len(bot.qq.sent) - before, "forward" in bot.qq.calls[-1][0]) == (1, True)
    await bot.ask("好")
    assert bot.model.requests[-1].text.count("上船吧") == 1


@pytest.mark.parametrize("agent_mode", [True, False])
async def test_the_preview_is_the_request(bot, agent_mode):
    await use(bot, 阿青=card(character_book=BOOK))
    bot.set(agent_mode=agent_mode)
    bot.model.queue(held := Held("在东边"))
    await bot.qq.group(1, 20001, bot.qq.at(), "渡口在哪")
    await held.asked.wait()
    shown = await bot.services.tavern.preview(group(1))
    (request,) = bot.model.requests
    texts = [block.text for block, _ in shown.blocks if block.label not in ("工具定义", "本轮任务")]
    assert "".join(texts).replace("\n", "") == "".join(
        message["content"] for message in request.messages[:-1]
    ).replace("\n", "")
    assert "渡口在哪" in shown.blocks[shown.cached - 1][0].text


async def test_an_import_from_the_shell_reaches_a_running_bot_at_reload(bot, tmp_path):
    good, bad = tmp_path / "阿青.png", tmp_path / "照片.png"
    good.write_bytes(png(chara=card(character_book=BOOK)))
    bad.write_bytes(png())
    status, out, err = await cli(bot.data, "import", bad, good, "--use")
    assert (status, "角色卡 阿青" in out, "照片.png：图片里没有角色卡" in err) == (1, True, True)
    assert "角色卡：阿青" in (await bot.ask("/agent.reload", group=None, user=OWNER))[0]
    await bot.ask("渡口在哪")
    assert re.search(r"(?s)阿青是渡口的船娘.*老柳", bot.model.requests[-1].text)


async def test_files_copied_in_by_hand_bring_their_book_or_say_what_they_lack(bot):
    personas = bot.runtime.personas
    write(personas.cards.folder / "阿青.json", card(character_book=BOOK))
    write(personas.presets.folder / "旧.json", preset("main", "chatHistory"))
    bot.set(card="阿青")
    bot.set(group(2), preset="旧")
    (report,) = await bot.ask("/agent.reload", group=None, user=OWNER)
    assert "旧：预设里的 Agent System Prompt" in report
    await bot.ask("渡口在哪")
    assert "老柳" in bot.model.requests[-1].text

    await delete_book(bot.services.lore, "阿青（卡内）")
    await bot.ask("/agent.reload", group=None, user=OWNER)
    assert not bot.services.lore.files.books


async def test_a_file_broken_by_hand_keeps_its_last_version_and_a_missing_one_is_named(bot):
    await use(bot, 阿青=card())
    (bot.runtime.personas.cards.folder / "阿青.json").write_text("{，", "utf-8")
    assert "阿青.json 第 1 行" in (await bot.ask("/agent.reload", group=None, user=OWNER))[0]
    await bot.ask("在吗")
    assert "船娘" in bot.model.requests[-1].text
    bot.set(group(2), card="没有的")
    await bot.ask("在吗", group=2)
    assert "找不到角色卡“没有的”" in str((await bot.last_run(group(2))).events)
