"""Importing over a card, preset or Profile, deleting one, and saving from a stale page."""

import pytest

from tests.harness import group, write
from tests.prompt.tavern import card, png, preset, profile
from tests.trash import bring_back, in_trash
from tests.uploads import PERSONAS, answer, material, upload

HOME, BOOK = "/webui/personas", "阿青（卡内）"


def carrying(place="渡口在江北", skill="先解缆", **fields):
    entries = [{"keys": ["船"], "content": "船是乌篷的"}, {"keys": ["渡口"], "content": place}]
    files = [{"path": "SKILL.md", "content": f"---\nname: ferry\n---\n{skill}"}]
    bundle = {
        "skills": {"items": [{"files": files}]},
        "agentProfiles": {"items": [{"profile": profile()}]},
    }
    return card(character_book={"entries": entries}, extensions={"tauritavern": bundle}, **fields)


def book(bot):
    return [entry.content for entry in bot.services.lore.files.get(BOOK).entries]


@pytest.fixture
async def edited(bot, web):
    await upload(web, PERSONAS, "阿青.png", png(chara=carrying()))
    await web.post(f"{HOME}/use", card="阿青", chat="group:1")
    await web.post(f"{HOME}/card?name=阿青", personality="我写的")
    await web.post(f"{HOME}/profile?name=writer", description="我写的")
    await web.post("/webui/lore/entry", name=BOOK, uid=0, content="船是红的")
    await web.post("/webui/agent/skills/edit", name="ferry", body="我的撑法")
    return material(bot)


async def test_the_same_card_changes_nothing_and_a_new_version_keeps_every_edit(bot, web, edited):
    await bot.upload("阿青.png", png(chara=carrying()))
    page = await upload(web, PERSONAS, "阿青 (1).png", png(chara=carrying()))
    assert "没有改动，你的修改都还在" in page.text
    assert (material(bot), await in_trash(web)) == (edited, [])

    new = carrying("渡口在江南", "先看水", scenario="雨夜")
    page = await upload(web, PERSONAS, "阿青.json", new)
    assert "修改 卡内世界书 · 渡口 · 正文" in page.text and material(bot) == edited
    page = await answer(web, page, "update")
    personas = bot.runtime.personas
    now = personas.cards.get("阿青")
    assert (now.personality, now.scenario, book(bot)) == (
        "我写的",
        "雨夜",
        ["船是红的", "渡口在江南"],
    )
    assert personas.profiles.get("writer").description == "我写的"
    assert bot.services.skills.get("ferry").body == "我的撑法"
    await answer(web, page, "replace")
    assert bot.services.skills.get("ferry").body == "先看水"
    for name in ("阿青", "ferry"):
        await bring_back(web, name)
    assert material(bot) == edited
    assert personas.cards.get("阿青").scenario == ""


async def test_what_a_new_version_carries_unchanged_stays_as_the_owner_left_it(bot, web, edited):
    await web.post("/webui/agent/skills/delete", name="ferry")
    await web.post(f"{HOME}/delete/profile", name="writer")
    page = await upload(web, PERSONAS, "阿青.json", carrying(scenario="雨夜"), "update")
    assert "技能 ferry 已经删掉了" in page.text and "Profile writer 已经删掉了" in page.text
    assert not (
        bot.services.skills.namesake("ferry") or bot.runtime.personas.profiles.find("writer")
    )
    await bot.upload("阿青.png", png(chara=carrying(scenario="雪夜")))
    assert (bot.runtime.personas.cards.get("阿青").scenario, book(bot)[0]) == ("雪夜", "船是红的")


async def test_another_character_of_the_same_file_name(bot, web, edited):
    await bot.ask("在吗")
    bot.runtime.store.chats.put(group(1), title="渡口茶馆")
    page = await upload(web, PERSONAS, "阿青.json", card(name="老周"))
    assert "另一个角色（阿青）" in page.text and "正在用它的：渡口茶馆" in page.text
    await answer(web, page, "both")
    cards = bot.runtime.personas.cards
    assert [cards.get(name).name for name in ("阿青", "阿青-2")] == ["阿青", "老周"]
    report = await bot.upload("阿青.json", png(chara=card(name="老周")))
    assert (report.users, "回收站" in report.lines[1]) == (["group:1"], True)
    await bring_back(web, "阿青")
    assert edited.items() <= material(bot).items()


async def test_a_cards_deleted_book_stays_away_until_it_is_brought_back(bot, web, edited):
    await web.post("/webui/lore/delete", name=BOOK)
    await upload(web, PERSONAS, "阿青.json", carrying(scenario="雨夜"), "update")
    await bot.runtime.reload()
    assert not bot.services.lore.files.books
    await bring_back(web, BOOK)
    await bot.ask("船呢")
    assert "船是红的" in bot.model.requests[-1].text


async def test_a_deleted_card_comes_back_with_its_picture_and_books(bot, web, edited):
    await web.post("/webui/lore/new", name="外传")
    await web.post("/webui/lore/bind", name="外传", to="card/阿青", on="true")
    await web.post(f"{HOME}/use", card="qunyou", chat="group:1")
    before = material(bot)
    await web.post(f"{HOME}/delete/card", name="阿青")
    assert not bot.runtime.config.settings.lore_card_books
    await bring_back(web, "阿青")
    assert material(bot) == before

    await web.post(f"{HOME}/delete/card", name="阿青")
    await upload(web, PERSONAS, "阿青.json", carrying())
    assert book(bot) == ["船是红的", "渡口在江北"]


async def test_a_presets_switches_order_and_prompts_survive_its_update(bot, web):
    def version(*words):
        return preset("agentSystemPrompt", *words, "chatHistory")

    def rows():
        listed = bot.runtime.personas.presets.get("式").rows
        return [(slot.identifier, on) for slot, on in listed if not slot.is_marker]

    here = f"{HOME}/preset/{{}}?name=式".format
    await upload(web, PERSONAS, "式.json", version("甲", "乙", "丙", "丁"))
    stale = (await web.get(f"{HOME}/preset", name="式")).form(f"{HOME}/preset/order")
    order = [slot.identifier for slot, _ in bot.runtime.personas.presets.get("式").rows]
    await web.submit(stale, order=[{"甲": "乙", "乙": "甲"}.get(key, key) for key in order])
    assert "别处被改过" in (await web.submit(stale, order=order)).text
    await web.post(here("switch"), key="丙", on="false")
    await web.post(here("prompt/delete"), key="丁")
    await upload(web, PERSONAS, "式.json", version("甲", "乙", "丙", "新", "丁"), "update")
    assert rows() == [("乙", True), ("甲", True), ("丙", False), ("新", True)]
    await bring_back(web, "式·丁")
    assert rows()[2:] == [("丙", False), ("丁", True), ("新", True)]


async def test_a_stale_page_leaves_a_hand_edit_alone(bot, web, data):
    await upload(web, PERSONAS, "阿青.json", card())
    form = (await web.get(f"{HOME}/card", name="阿青")).form(f"{HOME}/card")
    write(data / "plugins/agent/cards/阿青.json", card(description="手改的"))
    clash = await web.submit(form, description="页面上的")
    assert (clash.status, "手改的" in clash.text, "页面上的" in clash.text) == (409, True, True)
    await web.submit(form, scenario="雨夜")
    now = bot.runtime.personas.cards.get("阿青")
    assert (now.description, now.scenario) == ("手改的", "雨夜")
