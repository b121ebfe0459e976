import pytest

from tests.features.memory.history import import_lines, jsonl, rows
from tests.harness import write


@pytest.fixture(autouse=True)
def no_background_work(monkeypatch):
    """These tests start each digest themselves; test_background.py waits for the timer."""
    monkeypatch.setattr("qunyou.features.memory.memory.WORK_SECONDS", 3600)


@pytest.fixture
async def friends(bot, tmp_path):
    """A bot that has the history."""
    write(tmp_path / "history.jsonl", jsonl(rows()))
    await import_lines(bot.runtime.config, bot.runtime.store, tmp_path / "history.jsonl")
    return bot
