import base64
import contextlib
import json
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.tavern import containers
from qunyou.prompt.card import Card
from qunyou.prompt.personas import Persona
from qunyou.prompt.preset import Preset
from qunyou.prompt.profile import Profile
from tests.prompt.tavern import (
    SAMPLES,
    as_bytes,
    assemble,
    card,
    chunk,
    png,
    preset,
    profile,
    scene,
)
from tests.tools.support import zipped
from tests.trash import bring_back
from tests.uploads import material

CARD = as_bytes(card())
PACKED = zlib.compress(base64.b64encode(CARD))
SKILL = "---\nname: ferry\ndescription: 撑船\n---\n先解缆。"


async def test_every_form_of_a_card_opens_like_the_clean_one(bot):
    flat = card()["data"]
    forms = {
        "v1": as_bytes(flat),
        "older": as_bytes(
            dict(zip(("char_name", "char_persona", "char_greeting"), flat.values(), strict=True))
        ),
        "v3": as_bytes(card() | {"spec": "chara_card_v3", "name": "过时的"}),
        "nulls": as_bytes(card(scenario=None, extensions=None, alternate_greetings=None)),
        "capitals": as_bytes({"Spec": "Chara_Card_V2", "DATA": {k.upper(): flat[k] for k in flat}}),
        "bom": b"\xef\xbb\xbf" + CARD,
        "gbk": CARD.decode().encode("gbk"),
        "utf16": CARD.decode().encode("utf-16"),
        "png": png(ccv3=card(), chara=card(name="过时的")),
        "ztxt": png(chunk(b"zTXt", b"Chara\0\0" + PACKED)),
        "itxt": png(chunk(b"iTXt", b"chara\0\1\0zh\0\0" + PACKED)),
        "charx": zipped({"card.json": CARD, "assets/icon/images/a.png": png()}),
        "jpeg-charx": b"\xff\xd8\xff\xe0" + zipped({"card.json": CARD}),
    }
    for name, data in forms.items():
        await bot.upload(f"{name}.bin", data)
        assert bot.runtime.personas.cards.get(name).export() == Card.read(card(), "").export(), name


async def test_a_bad_file_is_named_with_its_cause_and_changes_nothing(bot, monkeypatch):
    await bot.upload("阿青.json", CARD)
    monkeypatch.setattr(containers, "MAX_UNPACKED_BYTES", 20 * containers.MIB)
    swollen = b" " * (containers.MAX_JSON_BYTES + 1)
    carrying = {"tauritavern": {"agentProfiles": {"items": [{"profile": profile(tools=3)}]}}}
    bad = [
        (b"", "空的"),
        ("随手记".encode(), "不是 JSON"),
        (b'{"a": 1}', "不是角色卡"),
        (b"[1]", "不是角色卡"),
        (b"\0\1\2\xff\xfe\0\0\3\0", "不是文本"),
        (CARD[:-9], "第 1 行"),
        (b'{"a":' * 99 + b"1" + b"}" * 99, "嵌套"),
        (b'{"spec": "chara_card_v2"}', "空的角色卡"),
        (b'{"findRegex": "a"}', "正则脚本"),
        (png(), "没有角色卡数据"),
        (b"\xff\xd8\xff\xe0JFIF", "没有角色卡数据"),
        (png(chara=card())[:-40], "不完整"),
        (png(chunk(b"zTXt", b"chara\0\0oops")), "损坏"),
        (png(chunk(b"zTXt", b"chara\0\0" + zlib.compress(swollen, 1))), "最多 16 MiB"),
        (zipped({"a.txt": "x"}), "card.json"),
        (zipped({"card.json": CARD})[:60], "损坏"),
        (zipped({"card.json": swollen}), "最多 16 MiB"),
        (zipped({"card.json": CARD, "a": swollen, "b": swollen}), "解压后太大"),
        (as_bytes(card(description=["列表"])), "description 应该是文字"),
        (as_bytes(card(character_book={"entries": [3]})), "第 1 个条目"),
        (as_bytes(card(extensions=carrying)), "里的 Profile"),
        (as_bytes(preset({"role": "boss"})), "role 只能是"),
    ]
    before = material(bot)
    for data, cause in bad:
        with pytest.raises(UserError, match=f"阿青.*{cause}"):
            await bot.upload("阿青.png", data, use=True)
    assert material(bot) == before


async def test_a_name_cannot_leave_its_folder_and_what_is_replaced_is_kept(bot, web):
    folder = bot.runtime.personas.profiles.folder
    for text in ("旧", "新"):
        await bot.upload("a.json", as_bytes(profile(id="../x", description=text)))
    assert [path.name for path in folder.iterdir()] == ["_x.json"]
    await bring_back(web, "_x")
    assert "旧" in (folder / "_x.json").read_text("utf-8")


async def test_a_bundle_brings_its_profile_and_skills_and_overrides_neither_default(bot):
    runtime = bot.runtime
    await bot.upload("s.zip", zipped({"SKILL.md": SKILL, "references/结.md": "绳结"}))
    await bot.upload("p.json", as_bytes(profile(description="配套")))
    await bot.upload("套.json", as_bytes(preset(proxy_password="口令")))
    files, data = (
        bot.services.skills.files_of("ferry"),
        bot.services.tavern.bundle("套", "writer", ["ferry"]),
    )
    assert "口令" not in str(data) + str(material(bot).values())
    bot.services.skills.delete("ferry")
    data["extensions"]["tauritavern"]["agentProfiles"]["items"][0]["profile"]["id"] = "qunyou"

    await bot.upload("整套.json", as_bytes(data), use=True)
    assert bot.services.skills.files_of("ferry") == files
    assert runtime.personas.profiles.get(runtime.config.settings.profile).description == "配套"
    assert not runtime.personas.profiles.is_owned("qunyou")


async def check_use_and_round_trip(bot, path):
    """The file yields a valid request, and its export imports as the same thing."""
    report = await bot.upload(path, use=True)
    assert await bot.ask("hello Eldoria") == ["收到"], path
    messages = bot.model.requests[-1].messages
    assert [at for at, m in enumerate(messages) if m["role"] == "system"] == [0]
    assert messages[-1]["role"] == "user"
    assert all(message["content"].strip() for message in messages)
    assert not any("{{" in message["content"] for message in messages), path
    for kind, name in report.choices.items():
        folder = bot.runtime.personas.folders[kind]
        exported, pictured = folder.get(name).export(), path.suffix in (".png", ".charx")
        data = await bot.services.tavern.card_picture(name) if pictured else as_bytes(exported)
        folder.delete(name)
        assert not folder.picture(name).exists()
        await bot.upload(f"{name}.bin", data)
        assert folder.get(name).export() == exported
        assert not pictured or await bot.services.tavern.card_picture(name) == data


async def test_exports_import_as_the_same(bot, tmp_path):
    for name, raw in {
        "c": card(mine=[1]),
        "p": preset("main", mine=[1]),
        "f": profile(mine=[1]),
    }.items():
        (path := tmp_path / f"{name}.json").write_bytes(as_bytes(raw))
        await check_use_and_round_trip(bot, path)
    charx = zipped({"card.json": CARD, "assets/icon/images/main.png": png()})
    for name, data in {"a.png": png(chara=card()), "b.charx": charx}.items():
        (path := tmp_path / name).write_bytes(data)
        await check_use_and_round_trip(bot, path)
        assert bot.runtime.personas.cards.picture(path.stem).read_bytes() == png()
    kept = [
        data
        for path, data in material(bot).items()
        if b'"mine"' in data and "imported" not in path.parts
    ]
    assert len(kept) == 3


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="set QUNYOU_SAMPLES to a folder of Tavern files")
async def test_real_files(bot):
    paths = [p for kind in ("cards", "profiles", "presets") for p in (SAMPLES / kind).iterdir()]
    for path in (*paths, *(SAMPLES / "skills").iterdir()):
        await check_use_and_round_trip(bot, path)
    for path in (SAMPLES / "skills").iterdir():
        files = bot.services.skills.files_of(path.name)
        data = bot.services.tavern.bundle("qunyou", "qunyou", [path.name])
        bot.services.skills.delete(path.name)
        await bot.upload("bundle.json", as_bytes(data))
        assert bot.services.skills.files_of(path.name) == files


ODD = st.sampled_from([None, "", "x", "3", -1, 2, 1.5, True, [], ["x"], [None], {}, {"a": 1}])


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.data())
def test_any_field_gone_odd_is_refused_or_assembles(data):
    readers = ((Card, card()), (Preset, preset()), (Profile, profile()))
    raws = json.loads(json.dumps([kind.read(raw, "").export() for kind, raw in readers]))
    holder, key = data.draw(st.sampled_from([place for raw in raws for place in places(raw)]))
    holder[key] = data.draw(ODD)
    with contextlib.suppress(UserError):
        who = Persona(*(kind.read(raw, "") for (kind, _), raw in zip(readers, raws, strict=True)))
        assert assemble(who, scene(), "planner").messages[0]["role"] == "system"


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.sampled_from([png(chara=card()), zipped({"card.json": CARD})]), st.data())
def test_a_damaged_container_is_refused_or_read(whole, data):
    damaged = bytearray(whole)
    damaged[data.draw(st.integers(8, len(whole) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(UserError):
        assert isinstance(containers.unpack(bytes(damaged), "卡"), bytes)
