"""The main text of a web page."""

import re
from html.parser import HTMLParser

from qunyou.chat.types import UserError
from qunyou.features.web.fetch import Fetched, Fetcher
from qunyou.tools.threads import in_thread

MAX_BYTES = 2 * 2**20
PARSE_SECONDS = 10
LEAST_MAIN_CHARS = 100
SKIPPED = frozenset(
    ("script", "style", "noscript", "template", "svg", "nav", "footer", "aside", "select", "button")
)
MAIN = ("article", "main")
BREAKS = re.compile(r"p|div|br|li|tr|h[1-6]|pre|section|article|blockquote|d[dt]|table|header")
META_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)


async def read_page(url: str, fetcher: Fetcher) -> str:
    fetched = await fetcher.get(url, max_bytes=MAX_BYTES, truncate=True)
    kind = fetched.content_type
    if not kind.startswith("text/") and not kind.endswith(("json", "xml")):
        raise UserError(f"这个网址不是网页或文本（{kind[:60]}），读不了")
    text = _decode(fetched)
    if "html" not in kind:
        return text
    if not (found := await in_thread(lambda: main_text(text), PARSE_SECONDS)):
        raise UserError("页面里没有文字，可能要登录或者运行脚本才能看到")
    return found


def main_text(html: str) -> str:
    """The title, then the article if the page marks one, else all but menus and scripts."""
    reader = _Reader()
    # Never `close`, which takes quadratic time on unfinished tags; the newline flushes instead.
    reader.feed(html.replace("<![", "<!") + "\n<br>")
    main = _tidy(reader.main)
    body = main if len(main) >= LEAST_MAIN_CHARS else _tidy(reader.everything)
    if len(body) < LEAST_MAIN_CHARS:
        body = f"{reader.summary}\n{body}".strip()
    return f"{_tidy(reader.title)}\n{body}".strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self.main: list[str] = []
        self.everything: list[str] = []
        self.summary = ""
        self._open = dict.fromkeys((*SKIPPED, *MAIN, "title"), 0)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "meta" and (values.get("name") or "").lower() == "description":
            self.summary = values.get("content") or ""
        self._mark(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._mark(tag, -1)

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in SKIPPED):
            return
        (self.title if self._open["title"] else self.everything).append(data)
        if any(self._open[tag] for tag in MAIN):
            self.main.append(data)

    def _mark(self, tag: str, step: int) -> None:
        if tag in self._open:
            self._open[tag] = max(self._open[tag] + step, 0)
        if BREAKS.fullmatch(tag):
            self.handle_data("\n")
        elif tag in ("td", "th"):
            self.handle_data(" ")


def _tidy(pieces: list[str]) -> str:
    lines = (" ".join(line.split()) for line in "".join(pieces).splitlines())
    return "\n".join(filter(None, lines))


def _decode(fetched: Fetched) -> str:
    """The body may have been cut in the middle of a character, so nothing here is strict."""
    meta = META_CHARSET.search(fetched.data[:4096])
    charset = (fetched.charset or (meta[1].decode() if meta else "utf-8")).lower()
    try:
        return fetched.data.decode("gb18030" if charset.startswith("gb") else charset, "replace")
    except (LookupError, ValueError):
        return fetched.data.decode("utf-8", "replace")
