import json

import pytest

from tests.features.lore.books import entry
from tests.harness import group, until

NAME = "雾&港"
SKILL = {"description": "<b>剑客</b>", "triggerWhen": "提到他", "aliases": ["t一串"]}
ENTRIES = [
    entry("toshima", "刀疤", characterFilter={"isExclude": True, "names": ["x"]}, mine=1),
    entry("雾", keysecondary=["夜"]),
    entry([], "好感度: 1", comment="[InitVar]", disable=True),
]


@pytest.fixture
async def lore(bot, web):
    content = json.dumps({"entries": ENTRIES}, ensure_ascii=False).encode("utf-16")
    page = await web.post("/webui/lore/import", file=(f"{NAME}.json", content))
    assert "3 个条目" in page.text and "未绑定" in page.text
    await web.post("/webui/lore/bind", name=NAME, on="true")
    return bot.services.lore


async def test_a_file_that_is_no_book_is_refused(web):
    page = await web.post("/webui/lore/import", file=("a.json", b"[1]"))
    assert page.status == 422 and "不是世界书" in page.text


async def test_skillify_take_over_and_read_the_log(bot, web, lore, model):
    model.always(SKILL, role="skillify")
    model.always({"entries": [1]}, role="lore")
    await web.post("/webui/lore/skillify", name=NAME)
    await until(lambda: not lore.skillifier.progress[NAME].running)
    page = await web.get("/webui/lore/book", name=NAME)
    assert "成功 2，跳过 1，失败 0" in page.text and "<b>剑客</b>" in page.text
    await web.post("/webui/lore/mode", name=NAME, mode="agent")
    page = await web.post("/webui/lore/test", text="t一串")
    assert "Agent 选中" in page.text and "Agent 没有选它" in page.text
    assert "还没有记录" in (await web.get("/webui/lore/log")).text
    await bot.ask("t一串来了")
    page = await web.get("/webui/lore/log")
    assert "t一串来了" in page.text and "toshima" in page.text
    assert b"ACU_SKILL_META" in (await web.get("/webui/lore/export", name=NAME)).body
    page = await web.post("/webui/lore/clear", name=NAME)
    assert "已 Skill 化 0 个" in page.text and lore.files.get(NAME).takeover.mode is None


async def test_the_tester_says_why_and_why_not(web, lore):
    text = (await web.post("/webui/lore/test", text="toshima 在雾里")).text
    assert "命中关键词「toshima」" in text and "次要关键词（夜）需要任意一个出现" in text
    assert "没有命中关键词" in (await web.post("/webui/lore/test", text="你好")).text


async def test_editing_entries(web, lore):
    page = await web.post("/webui/lore/entry", name=NAME, uid=0, content="没存的", order="高")
    assert page.status == 422 and "应该是数字" in page.text and "没存的" in page.html
    await web.post("/webui/lore/entry", name=NAME, uid=0, key="a,b\n/x,y/", scan_depth="")
    await web.post("/webui/lore/entry", name=NAME, comment="新", content="文")
    await web.post("/webui/lore/entry/delete?uid=1", name=NAME)
    await web.post("/webui/lore/entry/skill?uid=3", name=NAME, trigger="总是", aliases="甲，乙")
    book = lore.files.get(NAME)
    first = book.entries[0]
    assert (first.key, first.content, first.unknown) == (("a,b", "/x,y/"), "刀疤", {"mine": 1})
    assert first.character_filter.exclude and list(book.by_uid) == [0, 2, 3]
    assert book.managed[book.entry(3)].aliases == ("甲", "乙")


async def test_tuning_and_restoring_defaults(bot, web, lore):
    def own():
        return lore.files.get(NAME).takeover.tuning.model_dump(exclude_unset=True)

    assert "不能大于 300" in (await web.post("/webui/lore/tuning", lore_candidates="301")).text
    await web.post("/webui/lore/tuning", lore_candidates="50", lore_attempts="2")
    values = {"lore_candidates": "50", "lore_attempts": "4", "lore_decide_prompt": "我的"}
    await web.post("/webui/lore/tuning", name=NAME, **values)
    assert bot.runtime.config.settings.lore_candidates == 50
    assert own() == {"lore_attempts": 4, "lore_decide_prompt": "我的"}
    page = await web.post("/webui/lore/tuning", name=NAME, restore="lore_decide_prompt")
    assert own() == {"lore_attempts": 4} and "你负责挑选" in page.html


async def test_a_chats_mode_variables_and_tables(bot, web, lore):
    await bot.ask("你好")
    here = {"chat": "group:1"}
    await web.post("/webui/lore/mode", mode="observe", **here)
    assert bot.runtime.config.settings.of(group(1)).lore_mode == "observe"
    assert (await web.post("/webui/lore/variables", variables="{坏", **here)).status == 422
    await web.post("/webui/lore/variables", variables="stat_data: {好感度: 9}", **here)
    assert lore.variables(group(1), []) == {"stat_data": {"好感度": 9}}
    assert "好感度&#34;: 1" in (await web.post("/webui/lore/variables", **here)).html
    table = {"table": "背包", "cells": "名称\t数量\n<i>剑\t1", "new": "true", **here}
    assert "<i>剑" in (await web.post("/webui/lore/table", **table)).text
    assert "已经有同名的表" in (await web.post("/webui/lore/table", **table)).text
    await web.post("/webui/lore/table/delete", table="背包", **here)
    assert lore.tables.outlines == {}


async def test_binding_to_a_card_and_deleting(bot, web, lore):
    (card,) = bot.runtime.personas.cards.names()
    await web.post("/webui/lore/bind", name=NAME, on="false")
    await web.post("/webui/lore/bind", name=NAME, to=f"card/{card}", on="true")
    await bot.ask("toshima")
    assert "刀疤" in bot.model.asked("think")[-1].text
    assert "还没有世界书" in (await web.post("/webui/lore/delete", name=NAME)).text
