import pytest

from qunyou.chat.types import UserError
from qunyou.features.memory import expression_learning
from tests.features.memory.history import GROUP, add, digest
from tests.harness import group, stored_text
from tests.trash import bring_back

PAGE = "/webui/jargon/expressions"
SHARED = ("老周: 不愧是你啊", "小满: 不愧是老周啊", "阿青: 我直接裂开", "阿青: 又直接裂开")


@pytest.fixture
async def bot(start_bot):
    return await start_bot(learn_expressions=True)


async def learn(bot, *styles, said=SHARED, situation="表示佩服"):
    lines = add(bot, *said)
    await digest(bot, {"expressions": [{"situation": situation, "style": s} for s in styles]})
    return lines


async def known(bot):
    return [
        (x.style, x.situation, x.status) for x in await bot.services.memory.expressions.of(GROUP)
    ]


async def note(bot, text="在吗", **where):
    """What the reply's prompt says of expressions."""
    await bot.ask(text, **where)
    last = [message["content"] for message in bot.model.asked("think")[-1].messages[-4:]]
    return "".join(text for text in last if expression_learning.HEAD in text)


async def rule(web, ruling):
    page = await web.get(PAGE, chat=GROUP)
    return await web.submit(page.form(f"{PAGE}/judge", ruling=ruling))


async def test_only_what_several_members_say_is_learned_and_it_stays_here(bot, model):
    bot.set(group(2), memory_links=["1"])
    await learn(bot, "不愧是……啊", "直接裂开", "没人说过", "啊……不愧是")
    assert await known(bot) == [("不愧是……啊", "表示佩服", "learned")]
    assert "表示佩服：不愧是……啊" in await note(bot)
    assert (len(model.requests), await note(bot, group=2)) == (2, "")
    await learn(bot, "直接裂开", said=["小满: 直接裂开"], situation="受到打击")
    assert "直接裂开" in await note(bot)
    bot.set(blocked_words=["打击"])
    assert "直接裂开" not in await note(bot)
    await learn(bot, "不愧是", situation="打击别人")
    assert len(await known(bot)) == 2


async def test_while_it_is_off_no_prompt_changes(bot, model):
    bot.set(learn_expressions=None)
    await learn(bot, "不愧是")
    assert model.asked("memory")[-1].messages[0]["content"] == bot.runtime.config.prompt("digest")
    assert not await known(bot)
    await bot.services.memory.expressions.add(GROUP, "表示佩服", "不愧是")
    assert await note(bot) == ""
    bot.set(GROUP, learn_expressions=True)
    await learn(bot)
    assert '"expressions"' in model.asked("memory")[-1].text


async def test_fitting_ones_come_first_within_200_characters(bot):
    for n in range(20):
        await bot.services.memory.expressions.add(GROUP, f"{n}" + "场" * 28, f"{n}" + "说" * 28)
    await bot.services.memory.expressions.add(GROUP, "有人抽卡出货", "吸吸欧气")
    shown = await note(bot, "我抽卡出货了")
    assert (shown.splitlines()[1], 100 < len(shown) <= 200) == ("有人抽卡出货：吸吸欧气", True)


async def test_it_is_forgotten_with_its_lines(bot, data):
    await learn(bot, "不愧是……啊")
    await note(bot)
    await bot.services.memory.forget.opt_out(GROUP, "23", True)
    assert "表示佩服" not in stored_text(data)
    await learn(bot, "不愧是……啊")
    assert not await known(bot)


async def test_what_the_owner_approved_outlasts_digests_and_its_lines(bot, web):
    await learn(bot, "不愧是……啊")
    stale = (await web.get(PAGE)).form(f"{PAGE}/judge", ruling="approve")
    await learn(bot, "不愧是……啊", situation="夸人")
    assert "刚在别处改过" in (await web.submit(stale)).text
    await rule(web, "approve")
    await learn(bot, "不愧是...啊", situation="别的场合")
    await bot.services.memory.forget.everything(GROUP)
    await bot.restart()
    assert await known(bot) == [("不愧是……啊", "夸人", "owner")]


async def test_a_rejected_one_is_not_learned_or_imported_again(bot, web):
    lines = await learn(bot, "不愧是……啊")
    await rule(web, "reject")
    await bot.runtime.store.lines.forget([lines[0].id], "recall")
    await learn(bot, "不愧是……啊", "不愧是")
    assert not await bot.services.memory.expressions.add(GROUP, "夸人", "真不愧是…啊", "owner")
    assert (await known(bot), await note(bot)) == ([("不愧是……啊", "", "rejected")], "")
    await rule(web, "unreject")
    await learn(bot, "不愧是")
    assert await known(bot) == [("不愧是", "表示佩服", "learned")]


async def test_an_edit_or_a_deletion_lasts_and_can_be_undone(bot, web):
    await learn(bot, "不愧是……啊")
    form = (await web.get(PAGE)).form(f"{PAGE}/save")
    assert "最多 30 个字" in (await web.submit(form, style="长" * 31)).text
    await web.submit(form, style="还得是<b>你")
    await learn(bot, "不愧是……啊")
    assert await known(bot) == [("还得是<b>你", "表示佩服", "owner")]
    await rule(web, "delete")
    assert not await known(bot)
    await bring_back(web, "还得是<b>你")
    await bring_back(web, "不愧是……啊")
    assert [status for *_, status in await known(bot)] == ["learned", "owner"]


async def test_adding_twice_changes_nothing_and_a_full_chat_keeps_the_owners(bot, monkeypatch):
    for module in ("expressions", "expression_learning"):
        monkeypatch.setattr(f"qunyou.features.memory.{module}.MAX_IN_FORCE", 2)
    adding = bot.services.memory.expressions.add
    assert await adding(GROUP, "告别", "溜了溜了", "owner")
    assert [await adding(GROUP, "同意", style) for style in ("确实", "确实！")] == [True, False]
    with pytest.raises(UserError, match="最多 2 条"):
        await adding(GROUP, "惊讶", "好家伙")
    await learn(bot, "不愧是")
    assert [style for style, *_ in await known(bot)] == ["不愧是", "溜了溜了"]
