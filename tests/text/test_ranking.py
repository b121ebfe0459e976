from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.text.ranking import Ranker
from qunyou.text.tokens import holds, query_terms, tokenize


def test_case_width_and_inflection_do_not_matter():
    assert tokenize("ＰＡＩＮＴＥＤ the Cats") == tokenize("painting cat")


def test_a_rare_word_outranks_common_ones():
    ranker = Ranker(["今天吃了火锅", "今天下雨", "今天加班", "我的猫"])
    assert ranker.rank("今天的火锅", 2)[0][0] == 0
    assert [place for place, _ in ranker.rank("猫", 5)] == [3]
    assert Ranker([]).rank("猫", 5) == []


def test_a_latin_word_is_not_found_inside_another():
    assert holds("有点emo了", "emo")
    assert not holds("a demo", "emo")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text())
def test_a_text_is_found_by_its_own_terms(text):
    assert set(query_terms(text)) == set(tokenize(text))
    assert bool(Ranker([text]).rank(text, 1)) == bool(tokenize(text))
