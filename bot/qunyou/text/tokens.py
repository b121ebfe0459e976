"""Text as search terms, and BM25's two factors for weighing them."""

import math
import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse
from operator import add

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
RUNS = re.compile(
    rf"([{IDEOGRAPHS}]+)|([a-z]+|\d+|[^\W\d_a-z{IDEOGRAPHS}]+|[\U0001f300-\U0001faff])"
)
IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
JOINED = re.compile(r"[a-z\d]+(?:[-._][a-z\d]+)*")
QUANTITY = re.compile(r"\d{1,4}[a-z]{0,3}|\d{4}-\d\d?-\d\d?")
"""A small number, perhaps with a unit, or a date. Each can be written in other ways."""
MAX_STEMMED_CHARS = 24

FUNCTION_CHARS = frozenset(
    "的了是在我你他她它们这那哪吗呢吧啊呀哦嗯嘛啦么什谁啥和与也都就还又很个有不把被着得"
)
FUNCTION_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can
    could d did do does doing for from had has have having he her here hers him his how i if in
    into is it its just ll m me more most my no nor not of off on or other our out over re s she
    should so some such t than that the their them then there these they this those to too up us
    ve very was we were what when where which while who whom why will with would you your""".split()  # noqa: SIM905
)
CHARACTER_WEIGHT = 0.4
FUNCTION_WEIGHT = 0.3
SATURATION = 1.2
LENGTH_PENALTY = 0.5


def fold(text: str) -> str:
    """The spelling in which case and width no longer matter."""
    return unicodedata.normalize("NFKC", text).casefold()


def holds(text: str, word: str) -> bool:
    """Whether `word` is in `text`, other than inside a longer Latin word or number."""
    if word not in text:
        return False
    edge = r"(?:(?<![a-z\d])|(?![a-z\d]))"
    return bool(re.search(edge + re.escape(word) + edge, text))


def tokenize(text: str) -> list[str]:
    """Characters and their pairs for Chinese, stems for other words; repeats included."""
    terms: list[str] = []
    for run, word in RUNS.findall(fold(text)):
        if run:
            terms += filterfalse(FUNCTION_CHARS.__contains__, run)
            terms += map(add, run, run[1:])
        elif word not in FUNCTION_WORDS:
            terms.append(_stem(word) if word.isalpha() and word.isascii() else word)
    return terms


def query_terms(query: str) -> dict[str, float]:
    """The terms to look for, each with how much a match says, from 0 to 1."""
    return {term: _weight(term) for term in tokenize(query)}


def identifiers(text: str) -> list[str]:
    """Codes such as order7x21, 1.2.3 and long numbers, each whole. `tokenize` takes them apart."""
    return [
        token
        for token in JOINED.findall(fold(text))
        if any(map(str.isdigit, token)) and not QUANTITY.fullmatch(token)
    ]


def is_ideograph(term: str) -> bool:
    return bool(IDEOGRAPH.match(term))


def is_character(term: str) -> bool:
    """Whether the term is a single Chinese character, which is seldom a word."""
    return len(term) == 1 and _weight(term) < 1


def _weight(term: str) -> float:
    if not IDEOGRAPH.match(term):
        return 1
    if len(term) == 1:
        return CHARACTER_WEIGHT
    return FUNCTION_WEIGHT ** ((term[0] in FUNCTION_CHARS) + (term[1] in FUNCTION_CHARS))


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    if not 3 < len(word) <= MAX_STEMMED_CHARS:
        return word
    import snowballstemmer

    # A stemmer keeps state, and several threads come here.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def rarity(matching: float, total: int) -> float:
    """How much it says that a text has a term which `matching` of `total` texts have."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


def density(count: int, length: int, mean_length: float) -> float:
    """1 for a single occurrence in a text of ordinary length."""
    norm = 1 - LENGTH_PENALTY + LENGTH_PENALTY * length / (mean_length or 1)
    return count * (SATURATION + 1) / (count + SATURATION * norm)
