"""Markdown as a picture."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qunyou.chat.errors import UserError
from qunyou.config.paths import resource

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

MAX_CHARS = 8000
MAX_DEPTH = 24
MAX_TOKENS = 6000
SECONDS = 20
# CommonMark does not close **注意：**这样 after punctuation. An invisible character lets it.
BOLD = re.compile(r"(?<!\*)\*\*([^\s*](?:[^*\n]*[^\s*])?)\*\*(?!\*)")
WORKER = Path(__file__).with_name("typeset.py")


class Typesetter:
    """Draws one picture at a time, in a process that can be stopped and gives its memory back."""

    def __init__(self, fonts: Path) -> None:
        self._fonts = fonts
        self._turn = asyncio.Lock()

    async def draw(self, markdown: str) -> bytes:
        """A PNG. Raises `UserError` with the cause, such as a missing Chinese font."""
        async with self._turn:
            return await asyncio.to_thread(self._draw, markdown)

    def _draw(self, markdown: str) -> bytes:
        template = resource("typst") / "markdown.typ"
        command = [sys.executable, "-P", *map(str, (WORKER, template, self._fonts))]
        document = json.dumps(tree(markdown)).encode()
        try:
            done = subprocess.run(command, input=document, capture_output=True, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise UserError(f"排版超过了 {SECONDS} 秒") from None
        except OSError as error:
            raise UserError(f"无法启动排版程序：{error.strerror}") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            raise UserError(lines[-1][:200] if lines else "排版程序意外退出")
        return done.stdout


def tree(markdown: str) -> dict[str, Any]:
    """What the template draws. It is data: nothing in it is ever run, fetched or opened."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    text = BOLD.sub("**\u200b\\1\u200b**", markdown.encode(errors="replace").decode())
    tokens = parser.enable(["table", "strikethrough"]).parse(text)
    if len(tokens) > MAX_TOKENS:  # Short rows are padded, so little text can make a vast table.
        raise UserError(f"表格或列表太大，最多约 {MAX_TOKENS // 3} 格")
    return _node(SyntaxTreeNode(tokens), 0)


def _node(node: "SyntaxTreeNode", depth: int) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise UserError(f"内容嵌套超过了 {MAX_DEPTH} 层")
    children = [_node(child, depth + 1) for child in node.children]
    if node.is_root:
        return {"type": "root", "children": children}
    details = {"text": node.content, "tag": node.tag, "info": node.info, **node.attrs}
    return {"type": node.type, "children": children, **details}
