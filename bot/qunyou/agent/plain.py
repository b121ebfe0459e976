"""Markdown as the plain text that a person would type. Code, URLs and kaomoji stay as they are."""

import re

FENCE = re.compile(
    r"^[ \t]*(`{3,}|~{3,})[\w+#.-]*[ \t]*\n(.*?)(?:^[ \t]*\1[ \t]*$|\Z)", re.M | re.S
)
INLINE = re.compile(
    r"""
      (?P<ticks>`{1,3})(?P<code>[^`\n´ω・]+)(?P=ticks)
    | !?\[(?P<label>[^\[\]\n]{0,200})\]\((?P<target>https?://(?:[^\s()]|\([^\s()]*\))+)\)
    | (?P<url>https?://[^\s*，。！？]+)
    | (?<![A-Za-z0-9*])(?P<bold>\*\*\*?|~~)
      (?P<strong>[^\s*~](?:[^\n]{0,300}?[^\s*~])??)(?P=bold)
    | (?<![A-Za-z0-9*(（])\*(?P<light>[^\W_](?:[^*\n]{0,300}?[^\s*(（])?)\*(?![A-Za-z0-9*)）])
    """,
    re.VERBOSE,
)
RULE = re.compile(r"\s*(?:([-*_])(?:\s*\1){2,}|\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)+\|?)\s*")


def pieces(markdown: str) -> list[tuple[str, bool]]:
    """(text, whether it is code) for each stretch of prose and each fenced block, in order."""
    found, position = [], 0
    for block in FENCE.finditer(markdown):
        found += [(_prose(markdown[position : block.start()]), False), (block[2].strip("\n"), True)]
        position = block.end()
    found.append((_prose(markdown[position:]), False))
    return [(text, is_code) for text, is_code in found if text.strip()]


def _prose(text: str) -> str:
    lines = (_line(line) for line in text.split("\n") if not RULE.fullmatch(line.rstrip()))
    return "\n".join(lines).strip()


def _line(line: str) -> str:
    line = re.sub(r"^\s{0,3}(?:#{1,6}|>+) +(?=[\w*`\[“「])", "", line.rstrip())
    line = re.sub(r"^(\s*)[-*+] +(?=[^\W_]|[*`\[“「])", r"\1· ", line)
    if line.startswith("|") and line.endswith("|") and line.count("|") > 2:
        line = " | ".join(cell.strip() for cell in line[1:-1].split("|"))
    return INLINE.sub(_inline, line)


def _inline(found: re.Match[str]) -> str:
    if target := found["target"]:
        return target if found["label"] in ("", target) else f"{found['label']} {target} "
    if inner := found["strong"] or found["light"]:
        return INLINE.sub(_inline, inner)
    return found["code"] or found["url"]
