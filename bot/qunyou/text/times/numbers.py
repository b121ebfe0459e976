"""Numbers in Chinese or Arabic numerals."""

DIGITS = dict(zip("零一二三四五六七八九〇两", (*range(10), 0, 2), strict=True))
PLACES = {"千": 1000, "百": 100, "十": 10}
ONE = "[一二两三四五六七八九]"
BELOW_100 = rf"(?:(?:{ONE}?十|廿){ONE}?|零?{ONE})"
N = rf"(?:(?<!\d)\d{{1,4}}(?!\d)|{ONE}百(?:{ONE}十{ONE}?|零{ONE})?|{BELOW_100})"


def read_number(text: str) -> int:
    """23, 二十三, 两千零四, or digit by digit: 二〇〇四."""
    if text.isdigit():
        return int(text)
    text = text.replace("廿", "二十")
    for word, place in PLACES.items():
        many, found, rest = text.partition(word)
        if found:
            return place * read_number(many or "1") + read_number(rest or "0")
    return int("".join(str(DIGITS[char]) for char in text))
