"""Real books, which are not ours to ship."""

import json
import re

import pytest

from qunyou.features.lore.rendering import Renderer
from qunyou.features.lore.scan import Outcome
from tests.features.lore.books import GROUP, lit, select, situation
from tests.features.lore.test_formats import exported
from tests.prompt.tavern import SAMPLES

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="no folder of Tavern files")


def sample(name):
    return json.loads((SAMPLES / "books" / f"{name}.json").read_bytes())


async def add_sample(rig, name):
    await rig.lore.add_book(name, sample(name))
    return [rig.lore.files.get(name)]


async def test_every_book_imports_renders_and_exports(rig):
    for path in (SAMPLES / "books").glob("*.json"):
        data = sample(path.stem)
        assert exported({"entries": exported(data)}) == exported(data) != {}
        books = await add_sample(rig, path.stem)
        outcome = Outcome(dict.fromkeys(books[0].entries, ""))
        renderer = Renderer(situation(rig, books, "你好"), rig.lore.javascript, rig.lore.tables)
        text = "".join(made.text for made in await renderer.render(outcome, 10**7))
        assert text and not outcome.problems and not re.search("<%|{{|<user>", text), path.name


def test_a_book_taken_over_is_restored():
    taken = sample("zh-hongloumeng-mid-takeover.synthetic")
    assert exported(taken) == exported(sample("zh-hongloumeng"))


async def test_a_regular_expression_and_a_stage(rig):
    assert "正则匹配" in await lit(rig, await add_sample(rig, "zh-trigger-cases"), "test42")
    books, texts = await add_sample(rig, "zh-oath-ejs"), []
    for stage in ("归乡的休憩", "誓约的抉择"):
        event = {"标题": "被遗忘者的誓约", "阶段": stage}
        await rig.store.values(GROUP, "variables").update({"stat_data": {"事件链": event}})
        made = (await select(rig, books, "当前事件为被遗忘者的誓约")).insertions
        texts += [each.text for each in made if each.label.endswith("本体")]
    assert ["代价的奉献" in text for text in texts] == [False, True]
