"""Search terms for the ways in which people bend a name: its sound, initials and pet forms.

`~` marks letters that may stand anywhere in a word, `^` a whole typed word, `<` a name's first
character and `>` its last.
"""

import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from itertools import islice, pairwise, product
from pathlib import Path

FIRST, LAST = 0x3400, 0x9FFF
HAN, LATIN = re.compile(f"[{chr(FIRST)}-{chr(LAST)}]+"), re.compile(r"[a-z]+")
TITLES = "大人|先生|小姐|姑娘|公子|夫人|老师|师傅|老板|同学|[兄总叔姨伯爷奶婆哥姐妹弟宝子]"
SURNAME = re.compile(f"(?=[小老阿](.)|(.)(?:{TITLES}))")
GIVEN_NAME = re.compile(r"(?=[小阿](.)|(.)(?:\2|[哥姐妹弟儿酱崽仔宝子爷]))")
PET_NAME_WEIGHT = 3
MAX_READINGS = 2
MAX_SPELLINGS = 4


def of_names(names: str) -> Iterator[str]:
    for run in HAN.findall(names):
        yield from (f"<{run[0]}", f">{run[-1]}")
        readings = [*map(_readings, run)]
        for first, second in pairwise(readings):
            yield from (f"~{one}{other}" for one, other in product(first, second))
        letters = ({reading[0]: None for reading in each} for each in readings)
        for initials in map("".join, islice(product(*letters), MAX_SPELLINGS)):
            yield from (f"^{initials[:end]}" for end in range(2, len(initials) + 1))
    for word in LATIN.findall(names):
        yield from (f"^{word[:end]}" for end in (1, 2, 3))
        yield from _parts(word, 5)


def heard(text: str) -> dict[str, float]:
    """Each term with how much a match says."""
    terms = []
    for run in HAN.findall(text):
        terms += [f"~{a}{b}" for a, b in pairwise(_readings(char)[0] for char in run)]
    for word in LATIN.findall(text):
        terms += [f"^{word}", *_parts(word, 10)]
    pets = [f"<{''.join(found)}" for found in SURNAME.findall(text)]
    pets += [f">{''.join(found)}" for found in GIVEN_NAME.findall(text)]
    return dict.fromkeys(terms, 1.0) | dict.fromkeys(pets, PET_NAME_WEIGHT)


def _parts(word: str, longest: int) -> Iterator[str]:
    word = _blurred(word[:24])
    for length in range(3, longest + 1):
        yield from (f"~{word[start : start + length]}" for start in range(len(word) - length + 1))


def _readings(char: str) -> list[str]:
    """The commonest first."""
    return _pinyin()[ord(char) - FIRST].split() or [char]


@cache
def _pinyin() -> list[str]:
    """From pypinyin's table of characters. Importing it would load its phrases too: 55 MiB."""
    file = distribution("pypinyin").locate_file("pypinyin/pinyin_dict.json")
    table = json.loads(Path(str(file)).read_bytes())

    def toneless(readings: str) -> str:
        letters = unicodedata.normalize("NFD", readings).encode("ascii", "ignore").decode()
        return " ".join([*dict.fromkeys(_blurred(letters).split(","))][:MAX_READINGS])

    return [sys.intern(toneless(table.get(str(code), ""))) for code in range(FIRST, LAST + 1)]


def _blurred(letters: str) -> str:
    """Without the distinctions that many speakers, and their keyboards, do not make."""
    return re.sub(r"(?<=[zcs])h|(?<=n)g", "", letters).replace("v", "u")
