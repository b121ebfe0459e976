import json

import pytest
from playwright.async_api import expect

from qunyou_webui import merging
from tests.harness import OWNER, group

RULES = "/webui/chats/rules?chat=group:1"


async def test_saving_another_field_does_not_undo_a_command(bot, web):
    await bot.ask("你好", group=1)
    form = (await web.request("GET", RULES)).form("/webui/chats/rules")
    await bot.ask("/agent.off", group=1, user=OWNER)
    reply = await web.submit(form, planner_note="只聊钓鱼")
    rules = bot.runtime.config.settings.of(group(1))
    assert (rules.enabled, rules.planner_note) == (False, "只聊钓鱼")
    assert "别处刚改过" in reply.text


async def test_dropping_an_override_that_was_just_changed_asks_first(bot, web):
    bot.runtime.config.update({"max_history": 11}, group(1))
    form = (await web.request("GET", RULES)).form("/webui/chats/rules")
    bot.runtime.config.update({"max_history": 22}, group(1))
    both = await web.submit(form, {"_own.max_history": "false"})
    assert (both.status, bot.runtime.config.settings.of(group(1)).max_history) == (409, 22)
    assert "别处改成了 22" in both.text
    await web.submit(both.form("/webui/chats/rules"))
    assert not bot.runtime.config.settings.chats["group:1"].model_fields_set


async def test_two_tabs_that_change_one_field_see_both_and_lose_nothing(bot, tab):
    async def save(page, **typed):
        for label, text in typed.items():
            await page.get_by_label(label, exact=True).fill(text)
        await page.get_by_role("button", name="保存").click()

    bot.runtime.config.update({"nicknames": ["阿福"]})
    other = await tab.context.new_page()
    for page in (tab, other):
        await page.goto("/webui/settings")
    title = type(bot.runtime.config.settings).model_fields["nicknames"].title
    await save(other, 上下文条数="41", 安静时段="01:00-02:00", **{title: "阿福\n小福"})
    await expect(other.get_by_role("status")).to_contain_text("已保存")

    await save(tab, 上下文条数="42", **{title: "阿福\n福仔"})
    await expect(tab.locator(".invalid .theirs")).to_contain_text("41")
    await expect(tab.get_by_label("上下文条数", exact=True)).to_have_value("42")
    await expect(tab.get_by_label(title, exact=True)).to_have_value("阿福\n小福\n福仔")
    assert bot.runtime.config.settings.max_history == 41
    await save(tab)
    await expect(tab.get_by_role("status")).to_contain_text("已保存")
    settings = bot.runtime.config.settings
    assert (settings.max_history, settings.quiet_hours) == (42, "01:00-02:00")
    assert settings.nicknames == ("阿福", "小福", "福仔")


@pytest.mark.parametrize(
    ("way", "was", "typed", "now", "joined", "clash"),
    [
        ("lines", "a b c", "A b c", "a B c d", "A B c d", False),
        ("lines", "a b c", "a c x", "z a b c x", "z a c x", False),
        ("lines", "a b c", "a mine c", "a theirs c d", "a mine c d", True),
        ("lines", "a b c", "a mine c", "a c", "a mine c", True),
        ("lines", "", "a", "b", "b a", False),
        ("rows", "名,数 剑,1 盾,1", "名,数 剑,2 盾,1", "名,数 剑,1 药,3", "名,数 剑,2 药,3", False),
        ("rows", "名 剑", "名,数 剑,1", "名 剑 盾", "名,数 剑,1", True),
        ("choices", "a b", "b c", "a d", "d c", False),
        ("keys", '{"a":1}', '{"a":', '{"a":2}', '{"a":', True),
    ],
)
def test_two_edits_of_a_list_are_joined(way, was, typed, now, joined, clash):
    texts = (text.replace(" ", "\n") for text in (was, typed, now))
    assert merging.BY_NAME[way](*texts) == (joined.replace(" ", "\n"), clash)


def test_two_edits_of_an_object_are_joined_key_by_key():
    was = json.dumps({"她": {"好感": 1, "位置": "家"}, "天": 1, "旧": 0})
    now = json.dumps({"她": {"好感": 1, "位置": "学校"}, "天": 2, "旧": 0, "新": 1})
    text, clash = merging.keys(was, "她: {好感: 9, 位置: 家}\n天: 1", now)
    assert (json.loads(text), clash) == (
        {"她": {"好感": 9, "位置": "学校"}, "天": 2, "新": 1},
        False,
    )
    text, clash = merging.keys(was, was.replace('1, "\\u65e7', '5, "\\u65e7'), now)
    assert (json.loads(text), clash) == (json.loads(now) | {"天": 5}, True)
