from dataclasses import replace

import pytest

from qunyou.chat.types import UserError
from qunyou.testing import ScriptedModel, call, fail
from qunyou.testing._script import Fault
from tests.browser import Client
from tests.harness import OWNER, Bot, Held, configure, group, stored_text, until
from tests.pictures import opened, picture
from tests.talk import ADMIN, prompt, rare, result

BRUSH = [{"model": "brush", "type": "draw", "pricing": {"call": 0.3}, "data": {"size": "2K"}}]
CAT = rare("draw", prompt="一只橘猫")


async def finished(bot):
    await until(lambda: not any("_fill" in repr(task) for task in bot.runtime.jobs._tasks))


def pictures(bot):
    return [sent for sent in bot.qq.sent if sent.images]


async def test_no_chat_model_draws_unasked(bot, web, model):
    assert "draw(" not in (await prompt(bot)).text
    assert "未配置画图模型" in (await web.get("/webui/agent/functions")).html
    bot.set(model_draw="chat")
    await result(bot, CAT)
    await until(lambda: pictures(bot))


async def test_a_model_named_for_drawing_does_not_become_the_chat_model(start_bot):
    bot = await start_bot(models=[{"model": "second"}], model_draw="chat")
    assert bot.runtime.models.name("think") == "second"


async def test_a_slow_drawing_holds_nobody_up(start_bot, model):
    bot = await start_bot(models=BRUSH)
    model.queue(held := Held(picture("blue")), role="draw")
    assert "开始画了" in await result(bot, CAT)
    await held.asked.wait()
    assert await bot.ask("在吗", user=20002) == ["收到"]
    assert "上一张还在画" in await result(bot, CAT)

    held.release()
    [sent] = await until(lambda: pictures(bot))
    assert sent.images == [picture("blue")] and sent.data("at") == [{"qq": "20001"}]
    assert model.asked("draw")[0].body == {"model": "brush", "size": "2K", "prompt": "一只橘猫"}
    assert "[图片：一只橘猫]" in (await prompt(bot)).text
    assert bot.runtime.models.ledger.today(group(1)).yuan == 0.3


@pytest.mark.parametrize("vendor", ["openai", "siliconflow", "ark"])
async def test_each_vendors_answer(data, vendor):
    async with ScriptedModel(vendor) as model:
        configure(data, model, BRUSH)
        bot = await Bot(data, model).start()
        try:
            await result(bot, CAT)
            [sent] = await until(lambda: pictures(bot))
        finally:
            await bot.stop()
    assert opened(sent.images[0]).size == (64, 64)


async def test_drawings_under_way_are_reserved_against_the_cap(start_bot, model):
    bot = await start_bot(models=BRUSH)
    bot.set(**{"limits.daily_yuan": 0.5})
    model.always(held := Held(picture()), role="draw")
    for number in (1, 2, 3):
        model.queue(CAT, when=f"第{number}张")
        await bot.qq.group(number, 20000 + number, bot.qq.at(), f" 第{number}张")
    await model.wait(2, "draw")
    held.release()
    await bot.idle()
    await finished(bot)
    assert len(model.asked("draw")) == len(pictures(bot)) == 2


async def test_blocked_words_and_daily_counts(start_bot, model):
    bot = await start_bot(
        models=BRUSH, blocked_words=["违禁"], draw_daily_per_member=1, draw_daily_per_chat=2
    )
    model.queue(rare("draw", prompt="违禁的画"))
    assert await bot.ask("画一个") == [] and not model.asked("draw")
    for user, told in [
        (1, "开始"),
        (1, "这个人今天"),
        (2, "开始"),
        (3, "这里今天"),
        (OWNER, "开始"),
    ]:
        assert told in await result(bot, CAT, user=user)
        await finished(bot)
    await bot.restart()
    assert "（1 次）用完了" in await result(bot, CAT, user=1, group=2)


async def test_a_failure_is_told_and_not_tried_again(start_bot, model):
    bot = await start_bot(models=BRUSH, draw_daily_per_member=2)
    for answer, told, cause in [
        (fail(500, "for the owner"), "没画出来", "for the owner"),
        (fail(400, "content_policy_violation"), "没通过审核", "for the owner"),
        (b"no picture", "没画出来", "文件已损坏"),
        (Fault({"data": []}), "没画出来", "没有给出图片"),
    ]:
        model.queue(answer, role="draw")
        before = len(bot.qq.sent)
        await result(bot, CAT)
        await finished(bot)
        assert told in "".join(sent.text for sent in bot.qq.sent[before:])
        assert cause in bot.runtime.alerts.active["drawing"].text
    assert len(model.asked("draw")) == 4
    assert "用完了" in await result(bot, CAT)


@pytest.mark.parametrize("way", ["recall", "/agent.off", "/agent.reset", "switch"])
async def test_second_thoughts(start_bot, model, way):
    bot = await start_bot(models=BRUSH)
    model.queue(held := Held(picture()), role="draw")
    await result(bot, CAT)
    await held.asked.wait()
    if way == "recall":
        await bot.qq.notice("group_recall", group_id=1, user_id=20001, message_id=1000)
    elif way == "switch":
        bot.set(function_calling_disable=["draw"])
    else:
        await bot.ask(way, **ADMIN)
    await bot.idle()
    held.release()
    await finished(bot)
    assert not pictures(bot)


async def test_a_hosted_provider_cannot_point_into_the_owners_network(start_bot, model):
    bot = await start_bot(models=BRUSH)
    hosted = replace(bot.runtime.models.model("draw"), url="https://provider.example/v1")
    with pytest.raises(UserError, match="内网"):
        await bot.services.drawing.orders.painter._download(hosted, f"{model.url}/pictures/0")


async def test_the_owner_sees_a_picture_and_a_check_pays_for_none(start_bot, model):
    bot = await start_bot(models=BRUSH)
    async with Client(bot.url) as web:
        await web.login()
        assert "没有实际调用" in (await web.post("/webui/models/try", name="brush")).text
        assert not model.asked("draw")

        assert (await web.get("/webui/models")).find(href="/webui/models/drawing?model=brush")
        form = (await web.get("/webui/models/drawing")).form("/webui/models/drawing")
        assert "请写明要画什么" in (await web.submit(form, prompt=" ")).text
        [shown] = (await web.submit(form)).find(alt="刚画的图")
        assert opened((await web.get(shown["src"])).body).size == (64, 64)

        model.queue(CAT)
        await web.post("/webui/sandbox", text="画只猫", at="true")
        await bot.idle()
        await finished(bot)
        [shown] = (await web.get("/webui/sandbox")).find(alt="@小明 [图片：一只橘猫]")
        assert opened((await web.get(shown["src"])).body).size == (64, 64)
    assert not bot.qq.sent


@pytest.mark.parametrize("way", ["recall", "opt-out"])
async def test_a_caption_goes_with_its_request_though_the_run_began_again(start_bot, model, way):
    bot = await start_bot(models=BRUSH)
    model.queue(painting := Held(picture()), role="draw")
    model.queue(CAT, thinking := Held(call("stop_thinking")))
    aside = await bot.qq.group(1, 20002, "发错了")
    request = await bot.qq.group(1, 20001, bot.qq.at(), " 画一只橘猫")
    await thinking.asked.wait()
    await bot.qq.notice("group_recall", group_id=1, user_id=20002, message_id=aside)
    await bot.idle()
    painting.release()
    await finished(bot)
    assert "[图片：一只橘猫]" in (await prompt(bot, user=20002)).text

    if way == "recall":
        await bot.qq.notice("group_recall", group_id=1, user_id=20001, message_id=request)
        await bot.idle()
    else:
        await bot.ask("/agent.optout")
    assert "橘猫" not in (await prompt(bot, user=20002)).text
    assert "橘猫" not in stored_text(bot.data)
