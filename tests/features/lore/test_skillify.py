import asyncio

from qunyou.features.lore.copies import clear_takeover
from qunyou.testing.model import fail
from tests.features.lore.books import add_book, entry
from tests.harness import until

GOOD = {"description": "描述", "triggerWhen": "提到时", "aliases": ["外号"]}


async def run(rig):
    before = len(rig.model.requests)
    await rig.lore.skillifier.start("书")
    return rig.lore.skillifier.progress["书"], len(rig.model.requests) - before


async def test_a_second_run_does_only_what_is_missing_or_stale(rig):
    rows = [entry(name, name * 9) for name in "甲乙丙丁"]
    await add_book(rig, *rows, entry("蓝", constant=True), entry("关", disable=True))
    rig.model.queue("不会", "还是不会", role="skillify", when="丁丁丁")
    rig.model.always(GOOD, role="skillify")
    progress, calls = await run(rig)
    assert (progress.counts, calls) == ("成功 3，跳过 2，失败 1", 5)
    assert progress.reasons[:2] == ["跳过 1 条：常驻条目", "跳过 1 条：已禁用"]
    assert "（丁）：模型的回答不是" in progress.reasons[2]

    files = rig.lore.files
    await files.edit_skill("书", 0, "", description="手写")
    for uid in (0, 1):
        await files.edit_entry("书", uid, {"content": f"改过{uid}"})
    assert (await run(rig))[1] == 2
    skills = list(files.get("书").managed.values())
    assert [skill.description for skill in skills] == ["手写", "描述", "描述", "描述"]
    assert (skills[3].aliases, skills[3].tokens) == (("外号",), 9)
    assert (await run(rig))[1] == 0

    await clear_takeover(rig.lore, "书")
    assert not files.get("书").skills and len(files.get("书").entries) == 6


async def test_concurrency_limit_and_prompt_are_the_books(rig):
    await add_book(rig, *(entry(str(n), f"文{n}") for n in range(6)))
    tuning = {"lore_skillify_concurrency": 2, "lore_skillify_limit": 5}
    await rig.lore.files.configure("书", tuning=tuning | {"lore_skillify_prompt": "我的话"})
    busy, peak, both = set(), [], asyncio.Event()

    async def answer(asked):
        busy.add(asked.text)
        peak.append(len(busy))
        if len(busy) == 2:
            both.set()
        await both.wait()
        busy.remove(asked.text)
        return GOOD

    rig.model.always(answer, when="我的话", role="skillify")
    progress, _ = await run(rig)
    assert (progress.counts, max(peak)) == ("成功 5，跳过 1，失败 0", 2)


async def test_a_bad_key_stops_the_run(rig):
    await add_book(rig, *(entry(str(n)) for n in range(30)))
    rig.model.always(fail(401), role="skillify")
    progress, calls = await run(rig)
    assert len(progress.failed) == 30 and calls <= 3


async def test_it_goes_on_after_a_restart(bot, model):
    never = asyncio.Event()
    model.queue(lambda _: never.wait(), role="skillify", when="乙乙")
    model.always(GOOD, role="skillify")
    await bot.services.lore.add_book("书", {"entries": [entry(x, x * 2) for x in "甲乙丙"]})
    bot.services.lore.skillifier.start("书")
    await until(lambda: bot.services.lore.skillifier.progress["书"].succeeded == 2)
    await bot.restart()
    files = bot.services.lore.files
    await until(lambda: not files.get("书").takeover.skillifying)
    assert (len(files.get("书").managed), len(model.asked("skillify"))) == (3, 4)
