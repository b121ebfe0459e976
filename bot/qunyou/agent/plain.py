"""Markdown as the plain text that a person would type. Code, URLs and kaomoji stay as they are."""

import re

from qunyou.llm.parsing import loads

FENCE = re.compile(
    r"(?:^[ \t]*|(?<=[:：]) ?)(`{3,}|~{3,})(?:[A-Za-z][^`\n]{0,80})?[ \t]*\n"
    r"(.*?)(?:\1[ \t]*$|\Z)",
    re.M | re.S,
)
INLINE = re.compile(
    r"""
      (?P<ticks>`{1,3})(?P<code>[^`\n´ω・]+)(?P=ticks)
    | !?\[(?P<label>[^\[\]\n]{0,200})\]\((?P<target>https?://(?:[^\s()]|\([^\s()]*\))+)\)
    | <(?P<link>https?://[^\s<>]+)>
    | (?:https?://|www\.)(?:[^\s*，。！？]|\*++(?![^\x00-\x7f]))+
    | \\\*
    | (?P<eye>[^\s_])_(?P=eye)
    | (?<![A-Za-z0-9_/\\.@])_(?P<slanted>[^\W_](?:[^_\n]{0,300}?[^\W_])?[。！？!?]?)_
      (?![A-Za-z0-9_(]|\w{0,40}\.[A-Za-z])
    | (?<![A-Za-z0-9*])(?P<bold>\*\*\*?|~~(?=[^~]{1,300}~~.)|(?<!\w)~~|__(?=[^\x00-\x7f]))
      (?P<strong>[^\s*~](?:[^\n]{0,300}?[^\s*~])??)(?P=bold)
    | \*\*(?P<glued>[^\W\x00-\x7f][^*\n]{0,300})\*\*
    | (?<![A-Za-z0-9*(（])\*(?P<light>[^\W_](?:[^*\n]{0,300}?[^\s*(（])?)\*(?![A-Za-z0-9*)）])
    """,
    re.VERBOSE,
)
ESCAPED_BREAK = re.compile(
    r"""
      `[^`\n]+` | "[^"\n]*" | '[^'\n]*' | (?<![A-Za-z])[A-Za-z]:\\[^\s，。！？]*
    | (?:(?<=[^\x00-\x7f])(?<![“‘「（])|(?<=\w[.!?~])|(?<=[。！？.!?]\ ))
      (?P<breaks>(?:(?:\\r)?\\n)++)(?![a-z，。、”’」）]|\ )
    """,
    re.VERBOSE,
)
"""A backslash and an n after a sentence, as opposed to one in code, a string or a path."""
WORDS_FOLLOW = r"(?=\S{0,8}?[^\W_]|\[ \]|[\u2190-\u2bff\U0001f000-\U0001faff])"
"""What sets a heading's or an item's mark apart from a face such as `* _ *`."""
RULE = re.compile(r"\s*(?:([-*_])(?:\s*\1){2,}|\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)+\|?)\s*")


def pieces(markdown: str, *, story: bool = False) -> list[tuple[str, bool]]:
    """(text, whether it is code) for each stretch of prose and each fenced block, in order.

    A `story` keeps the marks that it is told with: actions, dashes and breaks between scenes.
    """
    if isinstance(loads(markdown), dict | list):
        return [(markdown.strip(), True)]
    found, position = [], 0
    for block in FENCE.finditer(markdown):
        before = _prose(markdown[position : block.start()], story)
        found += [(before, False), (block[2].strip("\n"), True)]
        position = block.end()
    found.append((_prose(markdown[position:], story), False))
    return [(text, is_code) for text, is_code in found if text.strip()]


def _prose(text: str, story: bool) -> str:
    if "换行" not in text:  # Then it is the subject.
        text = ESCAPED_BREAK.sub(lambda found: "\n" if found["breaks"] else found[0], text)
    lines = [line.rstrip() for line in text.split("\n")]
    lines = [line for line in lines if not RULE.fullmatch(line) or (story and "|" not in line)]
    return "\n".join(_line(line, story) for line in lines).strip()


def _line(line: str, story: bool) -> str:
    line = re.sub(rf"^\s{{0,3}}(?:(?:#{{1,6}}|>+) +|#{{2,6}}(?=\w)){WORDS_FOLLOW}", "", line)
    if not story:
        line = re.sub(rf"^(\s*)[-*+] +{WORDS_FOLLOW}", r"\1· ", line)
    if line.startswith("|") and line.endswith("|") and line.count("|") > 2:
        line = " | ".join(cell.strip() for cell in line[1:-1].split("|"))
        line = re.sub(r" *(?<!`)<br ?/?> *", " ", line)
    return INLINE.sub(_in_story if story else _inline, line)


def _in_story(found: re.Match[str]) -> str:
    """Only bold is mere stress."""
    if found["light"] or found["slanted"] or found["bold"] == "~~":
        return found[0]
    if inner := found["strong"] or found["glued"]:
        mark = "*" * (found["bold"] == "***")
        return mark + INLINE.sub(_in_story, inner) + mark
    return _inline(found)


def _inline(found: re.Match[str]) -> str:
    if target := found["target"]:
        return target if found["label"] in ("", target) else f"{found['label']} {target} "
    if inner := found["strong"] or found["glued"] or found["light"] or found["slanted"]:
        return INLINE.sub(_inline, inner)
    return found["code"] or found["link"] or found[0]
