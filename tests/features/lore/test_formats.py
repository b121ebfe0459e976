import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.lore.copies import clear_takeover
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.formats import parse, world_info
from tests.features.lore.books import entry

SKILL = {"description": "剑客 --> 传说", "triggerWhen": "提到他", "aliases": ["t一串"]}
WORLD = {
    "uid": 7,
    "key": ["灯塔"],
    "keysecondary": ["雾"],
    "selective": True,
    "selectiveLogic": 3,
    "comment": "塔",
    "content": "白色的",
    "order": 5,
    "position": 4,
    "depth": 2,
    "role": 1,
    "disable": True,
    "excludeRecursion": True,
    "scanDepth": None,
    "displayIndex": 3,
}
CARD = {
    "id": 7,
    "keys": ["灯塔"],
    "secondary_keys": ["雾"],
    "selective": True,
    "comment": "塔",
    "name": "别的名字",
    "content": "白色的",
    "insertion_order": 5,
    "position": "after_char",
    "enabled": False,
    "use_regex": True,
    "extensions": {
        "position": 4,
        "depth": 2,
        "role": 1,
        "selectiveLogic": 3,
        "exclude_recursion": True,
        "display_index": 3,
    },
}


def exported(data):
    parsed = parse("书", data)
    return world_info({}, parsed.entries, {})["entries"]


def test_a_cards_book_gives_the_same_entries_as_world_info():
    world = exported({"entries": {"7": WORLD}})
    assert exported({"spec": "lorebook_v3", "data": {"entries": [CARD]}}) == world
    assert world["7"].items() >= WORLD.items()


@pytest.mark.parametrize(
    "data",
    [
        {
            "lorebookVersion": 5,
            "entries": [
                {
                    "keys": ["a", "b"],
                    "text": "文",
                    "displayName": "题",
                    "contextConfig": {"budgetPriority": 9},
                }
            ],
        },
        {
            "kind": "memory",
            "entries": [{"keywords": ["a", "b"], "entry": "文", "name": "题", "weight": 9}],
        },
        {
            "type": "risu",
            "data": [{"key": "a, b", "content": "文", "comment": "题", "insertorder": 9}],
        },
        {"Entries": [{"KEY": ["a", "b"], "Content": "文", "comment": "题", "order": "９"}]},
    ],
)
def test_other_dialects(data):
    (found,) = parse("书", data).entries
    assert (found.key, found.content, found.title, found.order) == (("a", "b"), "文", "题", 9)
    assert not found.disable


def test_ids_that_repeat_or_are_no_numbers_get_free_ones():
    rows = [entry("a", uid=3), entry("b", uid=3), entry("c", uid="x"), entry("d", uid="4")]
    assert [e.uid for e in parse("书", {"entries": rows}).entries] == [3, 5, 6, 4]


async def test_a_bad_field_is_named(rig):
    with pytest.raises(UserError, match="书 的条目 4：order 应该是数字"):
        await rig.lore.add_book("书", {"entries": {"4": entry("a", order="很高")}})
    assert not rig.lore.recognise({"entries": "x"})


def test_a_takeover_is_undone():
    block = {"version": 1, "previousEnabled": True, "previousKeys": ["甲"], "previousType": "x"}
    mark = "ACU_AGENT_WORLDBOOK_TAKEOVER_META"
    marked = f"甲\n\n<!-- {mark}_START\n{json.dumps(block)}\n{mark}_END -->"
    rows = [{"uid": "1", "previousEnabled": True}, {"uid": 2, "takeoverStatus": "pending"}]
    state = {
        "kind": "agent_worldbook_state",
        "identity": {"hostBookName": "旧名"},
        "snapshot": {"active": True, "books": {"旧名": rows}},
    }
    entries = [
        entry([], comment=marked, skill=SKILL, constant=True, disable=True),
        entry("乙", disable=True),
        entry("丙", disable=True, skill=SKILL),
        entry([], json.dumps(state), comment="改过名的配置"),
    ]
    parsed = parse("书", {"entries": entries})
    assert [(e.comment, e.key, e.constant, e.disable) for e in parsed.entries] == [
        ("甲", ("甲",), False, False),
        ("乙", ("乙",), False, False),
        ("丙", ("丙",), False, True),
    ]
    assert [skill.uid for skill in parsed.skills] == [0, 2]


async def test_export_carries_metadata_and_the_stored_book_is_untouched(rig, tmp_path):
    data = {"name": "雾港", "entries": {"9": entry("toshima", skill=SKILL, mine=[1])}}
    await rig.lore.add_book("a", data)
    await rig.lore.files.edit_skill("a", 9, "一伙", trigger="说到剑")
    await rig.lore.add_book("b", rig.lore.export("a"))
    ((found, skill),) = rig.lore.files.get("b").managed.items()
    assert (found.uid, found.comment, found.unknown) == (9, "toshima", {"mine": [1]})
    assert (skill.trigger, skill.link, skill.manual) == ("说到剑", "一伙", True)
    assert json.loads((tmp_path / "plugins/agent/books/a.json").read_bytes()) == data


async def test_an_update_keeps_the_metadata_that_still_fits(rig):
    old = [entry(name, name * 3, skill=SKILL | {"description": name}) for name in "甲乙丙"]
    await rig.lore.add_book("书", {"entries": old})
    await rig.lore.files.edit_skill("书", 2, "", description="手写")
    new = [entry("新", "新"), entry("丙", "改了"), entry("乙", "也改了"), entry("改名", "甲甲甲")]
    await rig.lore.add_book("书", {"entries": new})
    book = rig.lore.files.get("书")
    assert {e.title: s.description for e, s in book.managed.items()} == {"丙": "手写", "改名": "甲"}
    assert book.status(book.entries[2]) == "已过期"


async def test_a_broken_file_keeps_its_last_version_and_stops_no_other(rig, tmp_path):
    await rig.lore.add_book("a", {"entries": [entry("甲")]})
    folder = tmp_path / "plugins/agent/books"
    (folder / "a.json").write_text('{"entries"： []}', "utf-8")
    text = json.dumps({"entries": [entry("乙", skill=SKILL)]}, ensure_ascii=False)
    (folder / "b.JSON").write_bytes(text.encode("gbk"))
    first, second = await rig.lore.reload()
    assert "全角" in first and second == "世界书 b：1 个条目"
    assert [book.entries[0].title for book in rig.lore.files.books.values()] == ["甲", "乙"]
    await clear_takeover(rig.lore, "b")
    await rig.lore.reload()
    assert not rig.lore.files.get("B").managed


async def test_a_name_cannot_leave_the_folder(rig, tmp_path):
    await rig.lore.add_book("../x", {"entries": []})
    assert (tmp_path / "plugins/agent/books/_x.json").exists()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
NAMES = st.sampled_from([*Entry.model_fields, "keys", "id", "extensions", "enabled"])


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), max_size=2))
def test_any_rows_are_read_or_refused(rows):
    try:
        once = exported({"entries": rows})
    except UserError as error:
        assert "条目" in str(error)
    else:
        assert len(exported({"entries": once})) == len(rows)
