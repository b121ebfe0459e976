import base64
import json

from playwright.async_api import expect

from qunyou.testing.model import call
from tests.harness import group
from tests.pictures import opened
from tests.prompt.tavern import as_bytes, card, png, preset, script

HOME = "/webui/personas"


async def test_from_upload_to_a_reply_in_character(bot, tab):
    await tab.get_by_role("link", name="人设", exact=True).click()
    files = {"阿青.png": png(chara=card()), "古风.json": as_bytes(preset())}
    for name, content in files.items():
        upload = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        await tab.locator("input[type=file]").set_input_files(upload)
        await expect(tab.get_by_role("heading", name=f"{name[:2]}：已导入")).to_be_visible()
        await tab.get_by_role("button", name="设为默认").click()
        await expect(tab.locator(f"li[id$={name[:2]}]")).to_contain_text("使用中")

    await tab.get_by_role("link", name="古风").click()
    async with tab.expect_response(lambda response: response.request.method == "POST"):
        await tab.get_by_role("button", name="移动 角色描述").press("ArrowUp")

    def in_character(asked):
        moved = asked.text.index("阿青是渡口的船娘") < asked.text.index("【main】")
        return call("send_message", content="上船吧" if moved else "我是谁")

    bot.model.queue(in_character)
    assert await bot.ask("过河") == ["上船吧"]


async def test_an_upload_reports_each_file_and_shows_their_text_as_text(bot, web):
    marked = as_bytes(card(name="<b>粗</b>", scenario="{{weather}}{{char}}"))
    page = await web.post(f"{HOME}/import", file=[("卡.json", marked), ("照片.png", png())])
    assert "角色名：<b>粗</b>" in page.text
    assert "原样发给模型的宏：weather " in page.text
    assert "照片.png：图片里没有角色卡数据" in page.text
    assert bot.runtime.config.settings.card == "qunyou"


async def test_a_card_goes_out_in_the_picture_that_it_came_in(web):
    await web.post(f"{HOME}/import", file=("阿青.png", png(chara=card())))
    assert "导出为图片" in (await web.post(f"{HOME}/card?name=阿青", scenario="雨夜")).text
    picture = (await web.get(f"{HOME}/picture", name="阿青")).body
    carried = base64.b64decode(opened(picture).text["chara"])
    assert json.loads(carried)["data"]["scenario"] == "雨夜"
    assert "导出为图片" not in (await web.get(f"{HOME}/card", name="qunyou")).text


async def test_files_uploaded_together_are_offered_as_one_set(web):
    files = [("卡.json", as_bytes(card())), ("式.json", as_bytes(preset()))]
    page = await web.post(f"{HOME}/import", file=files)
    (form,) = [part for part in page.html.split("<form") if "整套启用" in part]
    assert 'name="card" value="卡"' in form
    assert 'name="preset" value="式"' in form
    page = await web.post(f"{HOME}/import", file=[*files, ("另一张.json", as_bytes(card()))])
    assert "整套启用" not in page.text


async def test_a_plain_persona_is_written_edited_and_chosen_for_one_chat(bot, web):
    await bot.ask("在吗")
    form = {"name": "老周", "identity": "修钟表的", "style": "慢条斯理", "use": "true"}
    await web.post(f"{HOME}/new", form, chat="group:1")
    assert "已经有叫" in (await web.post(f"{HOME}/new", form)).text
    await web.post(f"{HOME}/card?name=老周", name="周师傅", scenario="店里很静")
    await bot.ask("在吗")
    assert all(
        w in bot.model.requests[-1].text for w in ("周师傅", "修钟表的", "慢条斯理", "店里很静")
    )
    await bot.ask("在吗", group=2)
    assert "修钟表的" not in bot.model.requests[-1].text

    assert "group:1 还在用" in (await web.post(f"{HOME}/delete/card", name="老周")).text
    exported = json.loads((await web.get(f"{HOME}/export/card", name="老周")).body)
    assert exported["data"]["name"] == "周师傅"
    await web.post(HOME, {"chat": "group:1", "card": "老周", "_own.card": "false"})
    await web.post(f"{HOME}/delete/card", name="老周")
    assert bot.runtime.personas.cards.names() == ["qunyou"]


async def test_a_preset_is_edited_checked_and_previewed(bot, web):
    raw = preset(extensions={"regex_scripts": [script("/收到/", "得令")]})
    await web.post(f"{HOME}/import", file=("甲.json", as_bytes(raw)))
    await web.post(f"{HOME}/copy/preset", name="甲", copy="乙")
    await web.post(f"{HOME}/use", preset="乙")
    here = f"{HOME}/preset/{{}}?name=乙".format
    await web.post(here("prompt"), name="新的", content="现在{{time}}")
    await web.post(here("prompt/delete"), key="main")
    assert (await web.post(here("samplers"), temperature="热")).status == 422
    await web.post(here("samplers"), temperature="0.4", top_p="")
    assert await bot.ask("在吗") == ["得令"]
    request = bot.model.requests[-1]
    assert (request.body["temperature"], "【main】" in request.text) == (0.4, False)
    await web.post(here("script") + "&at=0", on="false")
    assert await bot.ask("还在吗") == ["收到"]
    text = (await web.get(f"{HOME}/preview", chat=group(1))).text
    assert text.index("角色描述") < text.index("前缀到此结束") < text.index("新的 system 现在")

    assert "刷新" in (await web.post(here("order"), order=["chatHistory"])).text
    page = await web.post(here("switch"), key="agentSystemPrompt", on="false")
    assert "位置被关闭了，Agent 运行会失败 要处理" in page.text
    assert "Agent 无法运行" in (await web.get(f"{HOME}/preview", chat=group(1))).text
    assert "要处理" not in (await web.get(f"{HOME}/preset", name="甲")).text
    whole = json.loads((await web.post(f"{HOME}/bundle", name="甲", profile="qunyou")).body)
    assert (
        whole["extensions"]["tauritavern"]["agentProfiles"]["items"][0]["profile"]["id"] == "qunyou"
    )


async def test_the_shipped_profile_is_edited_and_restored(bot, web):
    here = f"{HOME}/profile?name=qunyou"
    refused = await web.post(here, {"tools.maxRounds": "0", "description": "没白打"})
    assert (refused.status, bool(refused.find(value="没白打"))) == (422, True)
    changes = {"instructions.agentSystemPrompt": "只说三个字", "tools.deny": ["", "reply"]}
    await web.post(here, changes | {"tools.allow": "", "tools.maxRounds": ""}, persist="read")
    await bot.ask("在吗")
    request = bot.model.requests[-1]
    assert request.messages[0]["content"].startswith("只说三个字")
    assert "reply" not in [tool["function"]["name"] for tool in request.body["tools"]]
    assert ("read_persist" in request.text, "write_persist" in request.text) == (True, False)
    await web.post(f"{HOME}/delete/profile", name="qunyou")
    await bot.ask("还在吗")
    assert "只说三个字" not in bot.model.requests[-1].text
