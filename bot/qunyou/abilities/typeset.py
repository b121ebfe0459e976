"""Run as `typeset.py TEMPLATE FONTS`: a document tree on stdin, a PNG on stdout.

It imports nothing of ours, so that it starts quickly.
"""

import json
import re
import sys
from pathlib import Path

PPI = 144
MAX_HEIGHT = 12_000


def main(template: str, folder: str) -> str:
    """Returns why it failed, if it did."""
    try:
        import typst
    except ImportError:
        return "没有安装排版用的 typst"
    fonts = typst.Fonts(font_paths=[folder] if Path(folder).is_dir() else [])
    compiler = typst.Compiler(template, font_paths=fonts)

    def draw(document: str, ppi: int) -> bytes:
        page = compiler.compile(format="png", ppi=ppi, sys_inputs={"document": document})
        return page[0] if isinstance(page, list) else page or b""

    def glyph(character: str) -> bytes:
        return draw(json.dumps({"type": "text", "text": character, "children": []}), 24)

    document = json.dumps(json.load(sys.stdin.buffer), ensure_ascii=False)
    try:
        # Without a font, every character is silently drawn as the same box.
        if re.search("[\u4e00-\u9fff]", document) and glyph("群") == glyph("友"):
            return f"缺少中文字体，请安装 Noto Sans CJK，或者把字体文件放进 {folder}"
        height = int.from_bytes(draw(document, PPI // 24)[20:24]) * 24
        if height > MAX_HEIGHT:
            return f"图片的高度超过了 {MAX_HEIGHT} 像素"
        sys.stdout.buffer.write(draw(document, PPI))
    except typst.TypstError as error:
        return f"排版失败：{error.message}"
    return ""


if __name__ == "__main__":
    if cause := main(*sys.argv[1:]):
        sys.stderr.buffer.write(cause.encode(errors="replace"))
        sys.exit(1)
