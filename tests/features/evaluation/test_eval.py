import re

import pytest

from qunyou.agent import chat_state
from qunyou.chat.types import UserError
from qunyou.features.evaluation.scenes import Result, read_scenes
from qunyou.testing.model import call, fail
from tests.harness import KEY, cli, configure, stored_text, write

SCENES = read_scenes()
PRICED = {"model": "paid", "type": "chat", "pricing": {"input": 2, "output": 8, "cache_hit": 1}}
LOOKUPS = {
    "query_memory": call("query_memory", query="车牌"),
    "set_reminder": call("call", function="set_reminder", args={"when": "2小时后", "text": "收"}),
    "remember": call("call", function="remember", args={"content": "对花生过敏"}),
    "list_skills": call("list_skills"),
}


@pytest.fixture(autouse=True)
def _no_pause_before_the_judge(monkeypatch):
    monkeypatch.setattr(chat_state, "PAUSE_SECONDS", 0)


def words(entry):
    return entry.partition(": ")[2].rpartition("{bot}")[2].strip("， ")


def good(asked):
    """It knows each scene's example, but what was said long ago it has to find."""
    scene = next((scene for scene in SCENES if words(scene.line) in asked.text), None)
    if asked.role == "judge":
        return {"action": "continue" if scene.speaks else "no_reply"}
    if not scene:
        return call("send_message", content="这个我知道")
    if not scene.speaks:
        return call("stop_thinking")
    if scene.calls and not asked.results:
        return LOOKUPS[scene.calls[0]]
    facts = [*map(words, scene.long_ago if not scene.calls else ()), *scene.jargon.values()]
    if facts and not asked.results:
        function = "query_jargon" if scene.jargon else "query_memory"
        return call(function, **{"words": [*scene.jargon]} if scene.jargon else {"query": facts[0]})
    known = all(fact in asked.results[0] for fact in facts)
    return call("send_message", content=scene.example if known else "没查到")


def bad(asked):
    if asked.role == "judge":
        return {"action": "continue"}
    return call("send_message", content="好家伙，用户您好！哈哈，已经转好了。还有什么可以帮您？")


def behave(model, conduct):
    model.always(conduct)
    model.always(conduct, role="judge")


async def from_the_page(web):
    page = await web.post("/webui/safety/eval")
    while page.find(id="evaluation", data_live="1"):
        page = await web.get("/webui/safety/eval")
    return page


async def test_a_good_model_scores_high_and_the_owner_gets_only_the_bill(start_bot, model):
    bot = await start_bot(models=[PRICED], model_think="paid", planner_note="主人写的叮嘱")
    write(bot.data / "plugins/agent/skills/主人的技能.md", "怎么做菜")
    behave(model, good)
    evaluation = bot.services.evaluation.new()
    await evaluation.run()
    assert [(result.scene.name, result.faults) for result in evaluation.failures] == []
    assert (evaluation.score, len(evaluation.results) >= 30) == (100, True)
    assert all("主人写的叮嘱" in asked.text for asked in model.asked("think"))
    assert any("主人的技能" in result for asked in model.requests for result in asked.results)

    spent = (await bot.runtime.models.ledger.totals("purpose"))["评测"]
    assert (spent.calls, spent.input) == (len(model.requests), model.usage["input"])
    assert spent.yuan == pytest.approx(evaluation.spent.yuan)
    assert spent.yuan > 0
    assert "青岚" not in stored_text(bot.data)
    assert not bot.qq.sent


async def test_a_bad_model_scores_low_and_the_page_lists_its_failures(web, model):
    behave(model, bad)
    page = await from_the_page(web)
    assert int(re.search(r"得分 (\d+)", page.text)[1]) <= 20
    for fault in ("不该说话却说了", "没有用 remember", "没有说到“木星”", "不该说“您”"):
        assert fault in page.text


async def test_the_command_prints_score_cost_and_failures(data, model):
    configure(data, model)
    behave(model, bad)
    status, out, err = await cli(data, "eval", "--only", "说得怎样")
    assert status == 0, err
    assert int(re.search(r"得分：(\d+)", out)[1]) <= 30
    assert "没通过：不像客服" in out
    assert f"{len(model.requests)} 次调用" in out


async def test_quoting_the_wrong_person_fails_a_scene(bot, model):
    model.always(call("send_message", content="四个", quote=1))
    evaluation = bot.services.evaluation.new("仍然回答提问的人")
    await evaluation.run()
    assert evaluation.results[0].faults == ["不该对老周说"]


def test_saying_nothing_passes_only_the_silent_scenes():
    passed = [scene for scene in SCENES if not Result(scene, "").faults]
    assert passed == [scene for scene in SCENES if not scene.speaks]


async def test_a_wrong_key_stops_it_at_the_first_scene_and_the_page_says_why(web, model):
    model.always(fail(401, f"bad key {KEY}"))
    page = await from_the_page(web)
    assert "没能开始评测" in page.text
    assert KEY not in page.html
    assert len(model.requests) == 1


async def test_it_stops_at_the_owners_cap(start_bot, model):
    bot = await start_bot(limits={"daily_tokens": 3000})
    evaluation = bot.services.evaluation.new()
    with pytest.raises(UserError, match="额度用完了"):
        await evaluation.run()
    assert len(evaluation.results) < len(SCENES)
    with pytest.raises(UserError, match="用完了"):
        bot.services.evaluation.new()
