"""What Tavern hides or renders, and QQ would show raw."""

import html
import re

from qunyou.llm.decoding import CODE

THINKING = r"think|thinking|thought|thoughts|reasoning|analysis|cot|思考|思维链|UpdateVariable"
UNSEEN = r"style|script|head|svg"
BLOCKS = re.compile(r"(?i)hr|div|li|[uod]l|d[td]|tr|table|h[1-6]|details|summary|section|header")
GAPS = {"br": "\n", "p": "\n\n", "blockquote": "\n\n", "/td": " ", "/th": " ", "/button": " "}
EDGE = "\ufdd2"
"""Stands for a block's edge. However many meet, they and the space around them are one break."""
TAG = re.compile(
    r"""<(/?)([^\W\d_][\w:-]{0,40})(?:\s++[\w:-]++)*+(?:=[^<>]*+)?\s*+/?>|<!doctype[^<>]*>""", re.I
)


def without_thinking(text: str) -> str:
    """Code stays whole, except a page, which Tavern would render."""
    return _without(THINKING, text, spared=rf"(?!```html)(?:{CODE})").strip()


def without_html(text: str) -> str:
    """Tags go and their text stays. `<小声>` and `a<b 且 c>d` are speech, unless closed."""
    text = re.sub(r"(?s)<!--.*?(-->|\Z)", "", _without(UNSEEN, text))
    text = re.sub(r"(?is)```html\n(.*?)(```|\Z)", r"\1", text)

    def plain(tag: re.Match[str]) -> str:
        name = tag[2] or ""
        wordy = not name.isascii() or re.fullmatch(r"<\w+( +\w+)+>", tag[0])
        if wordy and not (tag[1] or f"</{name}>" in text):
            return tag[0]
        if BLOCKS.fullmatch(name):
            return EDGE
        return GAPS.get(tag[1] + name.lower()) or GAPS.get(name.lower(), "")

    parts = (part.strip() for part in TAG.sub(plain, text).split(EDGE))
    text = "\n".join(filter(None, parts))
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def gained_tags(before: str, after: str) -> bool:
    return not {*TAG.findall(after)} <= {*TAG.findall(before)}


def _without(names: str, text: str, spared: str = "(?!)") -> str:
    """A block runs to the end if it is never closed, and from the start if it was never opened."""
    block = rf"<(?P<name>{names})(?:\s[^<>]*)?>.*?(?:</(?P=name)\s*>|\Z)"
    kept, place = "", 0
    for found in re.finditer(rf"(?is){spared}|{block}|(?P<lone></(?:{names})\s*>)", text):
        kept += text[place : found.start() if found["name"] else found.end()]
        kept, place = "" if found["lone"] else kept, found.end()
    return kept + text[place:]
