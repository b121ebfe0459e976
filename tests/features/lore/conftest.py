import pytest

from tests.features.lore.books import open_lore


@pytest.fixture
async def rig(tmp_path, model):
    async with open_lore(tmp_path, model) as parts:
        yield parts
