"""The sidebar's search, and the entries that it folds away."""

import re

import pytest
from playwright.async_api import expect

from qunyou_webui.forms import labelled_fields
from tests.harness import group


async def found(web, words):
    html = (await web.get("/webui/find", words=words)).html.partition('id="found"')[2]
    return re.findall(r'<li><div><a href="([^"]+)"', html)


async def test_settings_and_pages_are_found_by_title_key_or_a_phrase(web):
    for words, first in {
        "屏蔽词": "/webui/safety/words",
        "ＤＡＩＬＹ_yuan": "/webui/settings#set-limits.daily_yuan",
        "候选数": "/webui/lore/tuning#set-lore_candidates",
        "回收站": "/webui/trash",
        "怎么关掉主动插话": "/webui/settings#set-proactive_chat",
        "调一下插话间隔": "/webui/settings#set-proactive_cooldown",
    }.items():
        assert (await found(web, words))[0].startswith(first), words
    assert [await found(web, words) for words in ("", "  ", "鳄鱼", "<b>%")] == [[]] * 4


async def test_every_setting_leads_to_a_page_that_exists(bot, web):
    fields = list(labelled_fields(type(bot.runtime.config.settings)))
    general = (await web.get("/webui/settings")).html
    assert not [f.key for f in fields if not f.own_page and f'"{f.key}"' not in general]
    for href in {field.own_page for field in fields} - {""}:
        assert (await web.get(href)).status == 200, href


@pytest.mark.parametrize("chat", [None, group(1)])
async def test_a_feature_leaves_the_fold_once_it_is_switched_on(bot, web, chat):
    async def folded():
        return re.search(r"(?s)<summary>还没用上.*?</details>", (await web.get("/webui/")).html)[0]

    assert "/webui/report" in await folded()
    bot.set(chat, daily_report="22:00")
    assert "/webui/report" not in await folded()


async def test_in_a_browser_from_the_sidebar_to_the_setting(tab):
    await expect(tab.get_by_role("link", name="日报")).to_be_hidden()
    await tab.keyboard.press("/")
    await tab.keyboard.type("daily_yuan\n")
    await tab.locator("#found a").first.click()
    await expect(tab.locator("[name='limits.daily_yuan']")).to_be_in_viewport()


async def test_approving_by_answer_alone_counts_as_running_a_group(bot, web):
    bot.set(group(1), join_answers="芝麻开门")
    folded = re.search(r"(?s)<summary>还没用上.*?</details>", (await web.get("/webui/")).html)[0]
    assert "/webui/group" not in folded
