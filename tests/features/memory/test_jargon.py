import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.memory.sheets import read_sheet, write_sheet
from qunyou.testing.model import call
from qunyou.text.tokens import fold
from tests.features.memory.history import GROUP, add, digest
from tests.harness import group

LEARNED = {"jargon": [{"word": "上山", "meaning": "去图书馆"}]}


async def defined(bot, words, where=1):
    bot.model.queue(call("query_jargon", words=words))
    await bot.ask("这是啥", group=where)
    return bot.model.requests[-1].results[-1]


async def test_the_chat_comes_before_the_global_and_the_starter_glossary(bot):
    glossary = bot.services.memory.glossary
    assert len(glossary.starter) >= 200
    assert "永远的神" in await defined(bot, "ＹＹＤＳ")
    assert await defined(bot, "“yyds”是啥") == await defined(bot, "yyds")
    await glossary.put(None, [("yyds", "永远单身")])
    await glossary.put(GROUP, [("YYDS", "鸭鸭大叔")])
    assert await defined(bot, "yyds") == "YYDS：鸭鸭大叔"
    assert await defined(bot, "yyds", where=2) == "yyds：永远单身"


async def test_an_unknown_word_shows_how_it_was_used(bot):
    add(bot, "阿青: 今晚继续上山")
    add(bot, "阿青: 隔壁也上山", chat=group(2))
    told = await defined(bot, ["上山、咕噜"])
    assert "阿青: 今晚继续上山" in told
    assert "隔壁" not in told
    assert "咕噜：词表里没有，这里也没人用过" in told


async def test_known_terms_are_glossed_without_a_call(bot):
    await bot.ask("这个 demo 真是YYDS，草莓味的")
    (request,) = bot.model.requests
    assert "yyds：“永远的神”" in request.text
    assert "emo：" not in request.text
    assert "草：" not in request.text


async def test_a_meaning_is_learned_only_after_repeated_use(bot):
    glossary = bot.services.memory.glossary
    add(bot, "阿青: 上山吗", "阿青: 我先上山", "阿青: 上山了")
    await digest(bot, LEARNED)
    assert glossary.define(GROUP, "上山") is None
    add(bot, "老周: 我也上山")
    await digest(bot, {})
    assert glossary.define(GROUP, "上山").meaning == "去图书馆"

    await glossary.judge(GROUP, "上山", "rejected")
    add(bot, "小满: 上山")
    await digest(bot, LEARNED)
    assert glossary.define(GROUP, "上山") is None


@pytest.mark.parametrize("place", [GROUP, None])
async def test_the_owners_meaning_is_never_overwritten(bot, place):
    await bot.services.memory.glossary.put(place, [("上山", "去健身")])
    add(bot, "阿青: 上山", "老周: 上山", "小满: 上山")
    await digest(bot, LEARNED)
    assert await defined(bot, "上山") == "上山：去健身"


@pytest.mark.parametrize(
    "data",
    [
        '上山,"去图书馆，自习"'.encode(),
        "词,意思\r\n上山,去图书馆，自习\r\n,\r\n".encode("gbk"),
        "词语\t含义\r\n上山\t去图书馆，自习\r\n".encode("utf-16"),
        "本群黑话;;\n\n序号;Meaning;WORD\n1;去图书馆，自习; 上山 \n".encode("utf-8-sig"),
        "sep=;\n上山;去图书馆，自习\n".encode(),
        "词，意思\n上山，去图书馆，自习\n".encode(),
    ],
)
def test_sheets_as_people_save_them(data):
    assert read_sheet(data, "a.csv") == ([("上山", "去图书馆，自习")], [])


def test_bad_sheets_name_the_cause():
    assert read_sheet(b"a,b\nc,\n", "a.csv") == ([("a", "b")], ["第 2 行缺少意思"])
    with pytest.raises(UserError, match="多于 2 列"):
        read_sheet("1,上山,去图书馆".encode(), "a.csv")
    for data, cause in [(b"", "没有词条"), (b"PK\3\4", "另存为 CSV"), (b'a,"b\nc,d', "引号")]:
        with pytest.raises(UserError, match=cause):
            read_sheet(data, "a.csv")


CELLS = st.text("=+-@'\",;，\t\n猫a01 ", min_size=1, max_size=8).filter(lambda s: s == s.strip())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4, unique_by=lambda row: fold(row[0]))
)
def test_what_is_exported_comes_back_and_holds_no_formula(rows):
    sheet = write_sheet(rows)
    assert read_sheet(sheet, "a.csv") == (rows, [])
    assert b"\r\n=" not in sheet
