import pytest

from qunyou.llm.types import ModelError

ROLES = ("think", "chat", "judge", "memory", "lore", "skillify", "image", "embedding")


def names(desk):
    return [desk.models.name(role) for role in ROLES]


async def test_one_model_fills_every_role_but_vision_and_vectors(desk):
    assert names(desk) == ["main"] * 6 + ["", ""]
    with pytest.raises(ModelError, match="向量模型") as raised:
        await desk.models.embed(["x"])
    assert raised.value.kind == "unconfigured"


async def test_settings_outrank_types_and_a_lost_name_is_reported(desk):
    types = {"a": "general", "b": "atri-judge", "c": ["atri-vision", "work"], "d": "atri-embedding"}
    await desk.offer(*({"model": name, "type": kind} for name, kind in types.items()))
    assert names(desk) == list("aabcbccd")
    desk.config.update({"model_think": "B", "model_memory": "gone"})
    assert names(desk) == list("bbbcbccd")
    assert "gone" in desk.alerts.active["roles"].text


@pytest.mark.parametrize("text", ["vendor:\n  url: [\n", "vendor:\n  url: x\n  models: [{}]\n"])
async def test_a_broken_file_is_named_left_alone_and_the_last_good_state_stays(desk, text):
    desk.config.paths.providers.write_text(text, encoding="utf-8")
    for _ in range(2):
        (report,) = await desk.models.reload()
        assert "provider.yml 第 3 行" in report
        assert (await desk.ask()).model == "main"
    assert desk.config.paths.providers.read_text(encoding="utf-8") == text
    assert await desk.offer("other") == ["模型：other、main"]
    assert not desk.alerts.active and desk.models.name("think") == "other"
