"""Markdown, or other data for a template in res/typst, as a picture."""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qunyou.chat.types import UserError
from qunyou.config.paths import resource

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

MAX_CHARS = 8000
MAX_DEPTH = 24
MAX_TOKENS = 6000
SECONDS = 20
IDLE_SECONDS = 120
PNG = b"\x89PNG"
# CommonMark does not close **注意：**这样 after punctuation. An invisible character lets it.
BOLD = re.compile(r"(?<!\*)\*\*([^\s*](?:[^*\n]*[^\s*])?)\*\*(?!\*)")
WORKER = Path(__file__).with_name("typeset.py")


class Typesetter:
    """Draws one picture at a time, in a process that can be stopped.

    Finding fonts is most of the work, so the process stays a while before it frees its memory.
    """

    def __init__(self, fonts: Path, template: str = "markdown") -> None:
        self._fonts, self._template = fonts, template
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None
        self.process: subprocess.Popen[bytes] | None = None

    async def draw(self, markdown: str) -> bytes:
        return await self.render(await asyncio.to_thread(tree, markdown))

    async def render(self, document: dict[str, Any]) -> bytes:
        """A PNG. Raises `UserError` with the cause, such as a missing Chinese font."""
        async with self._turn:
            answer = b""
            try:
                async with asyncio.timeout(SECONDS):
                    answer = await asyncio.to_thread(_exchange, self._started(), document)
            except TimeoutError:
                raise UserError(f"排版超过了 {SECONDS} 秒") from None
            finally:
                if not answer.startswith(PNG):
                    self.stop()  # The next process will also find a font that was added since.
            if not self.process:
                raise UserError(answer.decode(errors="replace")[:200] or "排版程序意外退出")
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.stop)
            return answer

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.kill()
            threading.Thread(target=_reap, args=[process]).start()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._idle:
            self._idle.cancel()
        if not self.process or self.process.poll() is not None:
            self.stop()
            template, pipe = resource("typst") / f"{self._template}.typ", subprocess.PIPE
            command = [sys.executable, "-P", *map(str, (WORKER, template, self._fonts))]
            try:
                self.process = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
                )
            except OSError as error:
                raise UserError(f"无法启动排版程序：{error.strerror}") from error
        return self.process


def _exchange(process: subprocess.Popen[bytes], document: dict[str, Any]) -> bytes:
    """Empty if the process has died."""
    if process.stdin and process.stdout:
        with contextlib.suppress(OSError, ValueError):
            process.stdin.write(json.dumps(document).encode() + b"\n")
            process.stdin.flush()
            size = int.from_bytes(process.stdout.read(4))
            if len(answer := bytes(process.stdout.read(size))) == size:
                return answer
    return b""


def _reap(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        process.wait()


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
