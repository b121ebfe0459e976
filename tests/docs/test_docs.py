"""The manual describes today's code."""

import importlib
import re

from qunyou.app import FEATURES
from tests.browser import Client
from tests.docs.settings_reference import PAGE, reference
from tests.harness import ROOT, write


def test_the_settings_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "run: python -m tests.docs.settings_reference"


def test_every_module_that_a_page_names_exists():
    folders = ("bot", "webui", "tests")
    modules = [file.as_posix() for folder in folders for file in (ROOT / folder).rglob("*.py")]
    examples = ("raid.py", "tally/", "bot.py", "run.py")
    named = {
        (page.name, name)
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for name in re.findall(r"(?<![\w/.])[a-z_/]+\.py\b", page.read_text("utf-8"))
        if not any(example in name for example in examples)
    }
    assert len(named) > 20
    assert not {pair for pair in named if not any(m.endswith(f"/{pair[1]}") for m in modules)}


async def test_the_walk_through_adding_a_feature_works(bot, tmp_path, monkeypatch):
    walk = (ROOT / "docs/features.md").read_text("utf-8")
    for path, code in re.findall(r"(?s)`features/(\S+)`:\n\n```\w+\n(.*?)```", walk):
        write(tmp_path / path, code)
    monkeypatch.syspath_prepend(tmp_path)
    await bot.stop()
    await bot.start(features=(*FEATURES, importlib.import_module("tally").FEATURE))

    for words in ("早上好", "嗯", "吃了吗"):
        await bot.qq.group(1, 20001, words)
    assert await bot.ask("/agent.tally") == ["你说了 2 句"]
    async with Client(bot.url) as console:
        await console.login()
        assert "一共 2 句" in (await console.get("/webui/tally")).text
        assert "至少几个字" in (await console.get("/webui/settings")).text
