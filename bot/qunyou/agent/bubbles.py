"""Cutting an answer into a few messages, where a person would, and losing nothing."""

import re

from qunyou.agent.plain import pieces

MAX_BUBBLES = 3
MAX_CHARS = 1500
LONG_SENTENCE = 60

ITEM = re.compile(r"\s*(?:·|\d+[.、)）]|[①-⑳]|[}\]],?$)|\s{2,}|.* \| ")
TOKEN = re.compile(r"https?://\S+|[。！？]+(?=\w)|[(（「“《【]|[)）」”》】]")


def split(markdown: str, *, whole: bool = False, story: bool = False) -> list[str]:
    """At most `MAX_BUBBLES` plain texts; with `whole`, one."""
    found = pieces(markdown.replace("\r\n", "\n"), story=story)
    if whole:
        return ["\n\n".join(text for text, _ in found)] if found else []
    units = [unit for text, is_code in found for unit in ([text] if is_code else _thoughts(text))]
    if len(units) == 1 and not found[0][1] and len(units[0]) > LONG_SENTENCE:
        return _merge(_sentences(units[0]) if "\n" not in units[0] else units, "")
    return _merge(units, "\n")


def pages(text: str) -> list[str]:
    """Pieces that QQ accepts, cut at a line's or a sentence's end where there is one."""
    found = []
    while len(text) > MAX_CHARS:
        ends = (text.rfind(mark, MAX_CHARS // 3, MAX_CHARS) + 1 for mark in "\n。 ")
        cut = next((end for end in ends if end), MAX_CHARS)
        found.append(text[:cut])
        text = text[cut:]
    return [page for page in (*found, text) if page.strip()]


def _thoughts(prose: str) -> list[str]:
    """A line each, except that a list or a table stays with the line that leads into it."""
    units: list[str] = []
    for line in filter(str.strip, prose.split("\n")):
        if units and (ITEM.match(line) or units[-1].endswith(("：", ":", "，", ","))):
            units[-1] += f"\n{line}"
        else:
            units.append(line)
    return units


def _sentences(line: str) -> list[str]:
    cuts, depth = [0], 0
    for token in TOKEN.finditer(line):
        if token[0] in "(（「“《【":
            depth += 1
        elif token[0] in ")）」”》】":
            depth = max(0, depth - 1)
        elif token[0][0] in "。！？" and not depth:
            cuts.append(token.end())
    return [line[start:end] for start, end in zip(cuts, [*cuts[1:], len(line)], strict=True)]


def _merge(units: list[str], joint: str) -> list[str]:
    """Join neighbours into bubbles of about equal length."""
    if len(units) <= MAX_BUBBLES:
        return units
    share = sum(map(len, units)) / MAX_BUBBLES
    groups: list[list[str]] = [[] for _ in range(MAX_BUBBLES)]
    before = 0
    for unit in units:
        groups[min(int((before + len(unit) / 2) / share), MAX_BUBBLES - 1)].append(unit)
        before += len(unit)
    return [joint.join(group) for group in groups if group]
