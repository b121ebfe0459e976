import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.app import settings_model
from qunyou.config.section import InvalidSettingsError, validate


def read(**values):
    return validate(settings_model(), values, "设置")


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("赌博，代刷、 外挂\r\n\r\n赌博", ("赌博", "代刷", "外挂")),
        (r"赌博, /加\d{5,11}/，外挂", ("赌博", r"/加\d{5,11}/", "外挂")),
        (12345, ("12345",)),
        ([12345, " a,b ", ""], ("12345", "a,b")),
    ],
)
def test_blocked_words_are_read_however_they_are_typed(typed, words):
    assert read(blocked_words=typed).blocked_words == words


@pytest.mark.parametrize(("word", "cause"), [("/(赌/", "不是有效的正则"), ("/a*/", "所有的话")])
def test_a_bad_pattern_is_named(word, cause):
    with pytest.raises(InvalidSettingsError, match=cause) as refused:
        read(blocked_words=["好", word])
    assert word in refused.value.problems["blocked_words"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab/，,\n ([*\\", max_size=12))
def test_saved_blocked_words_read_back_the_same(typed):
    try:
        words = read(blocked_words=typed).blocked_words
    except InvalidSettingsError:
        return
    assert read(blocked_words=list(words)).blocked_words == words


def test_aliases_lose_slashes_and_prefixes():
    aliases = read(command_aliases={"／安静": " /Agent.Mute"}).command_aliases
    assert aliases == {"安静": "mute"}


def test_a_bad_webhook_address_is_refused_without_being_quoted():
    with pytest.raises(InvalidSettingsError, match="https://") as refused:
        read(webhook_url="SCT123secret")
    assert "SCT123secret" not in str(refused.value)
