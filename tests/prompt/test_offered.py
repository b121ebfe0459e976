import re

import pytest


@pytest.mark.parametrize(("group", "profile"), [(1, "qunyou"), (None, "qunyou-analyst")])
async def test_the_prompt_names_no_function_that_is_switched_off(bot, model, group, profile):
    async def prompt():
        await bot.ask("你好", group=group)
        return model.asked("think")[-1].text

    seeds = {"comment": "[InitVar]", "content": '{"好感": 1}', "disable": True}
    await bot.services.lore.add_book("书", {"entries": {"0": seeds}})
    bot.set(profile=profile, lore_books=["书"])
    text = await prompt()
    assert all(word in text for word in ("reply", "query_jargon", "查记忆", "用 set_variable"))
    assert "{if" not in text and "{end}" not in text

    optional = {*bot.runtime.tools.catalog.functions} - {"send_message", "stop_thinking"}
    bot.set(function_calling_disable=sorted(optional))
    text = await prompt()
    assert not optional & {*re.findall(r"[a-z_]+", text)}
    assert not any(word in text for word in ("查记忆", "person_name", "{if", "不要用 send_message"))
    assert "回答用 send_message，说完就结束" in text and "好感" in text
