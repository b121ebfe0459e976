from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.text.tokens import density, holds, query_terms, rarity, tokenize


def test_case_width_and_inflection_do_not_matter():
    assert tokenize("ＰＡＩＮＴＥＤ the Cats") == tokenize("painting cat")


def test_a_rare_word_outranks_common_ones():
    assert rarity(1, 4) > rarity(3, 4) > 0
    assert density(1, 5, 10) > density(1, 10, 10) == 1


def test_a_latin_word_is_not_found_inside_another():
    assert holds("有点emo了", "emo")
    assert not holds("a demo", "emo")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text())
def test_a_text_is_found_by_its_own_terms(text):
    assert set(query_terms(text)) == set(tokenize(text))
