import pytest

from qunyou.chat.types import UserError
from qunyou.features.markdown.typesetter import Typesetter


@pytest.fixture(autouse=True)
def no_background_work(monkeypatch):
    monkeypatch.setattr("qunyou.features.memory.memory.WORK_SECONDS", 3600)
    monkeypatch.setattr("qunyou.features.report.CHECK_SECONDS", 3600)


@pytest.fixture
def no_font(monkeypatch):
    """Reports are then text, which a test can read."""

    async def refuse(*_):
        raise UserError("缺少中文字体")

    monkeypatch.setattr(Typesetter, "render", refuse)
