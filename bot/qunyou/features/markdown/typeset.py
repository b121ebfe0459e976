"""Run as `typeset.py TEMPLATE FONTS`, it reads a JSON document from each line of stdin.

Each answer is four bytes of length, then a PNG or else the cause. It imports nothing of ours, so
that it starts quickly.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PPI = 144
MAX_HEIGHT = 12_000


def answers(template: str, folder: str) -> Iterator[bytes | str]:
    try:
        import typst
    except ImportError:
        yield from ("没有安装排版用的 typst" for _ in sys.stdin.buffer)
        return
    fonts = typst.Fonts(font_paths=[folder] if Path(folder).is_dir() else [])
    root = Path(template).parent
    main, probe = (
        typst.Compiler(str(file), root=str(root), font_paths=fonts)
        for file in (template, root / "glyph.typ")
    )

    def draw(document: str, ppi: int, compiler: typst.Compiler = main) -> bytes:
        page = compiler.compile(format="png", ppi=ppi, sys_inputs={"document": document})
        return page[0] if isinstance(page, list) else page or b""

    def glyph(character: str) -> bytes:
        return draw(character, 24, probe)

    for line in sys.stdin.buffer:
        document = json.dumps(json.loads(line), ensure_ascii=False)
        try:
            # Without a font, every character is silently drawn as the same box.
            if re.search("[\u4e00-\u9fff]", document) and glyph("群") == glyph("友"):
                yield f"缺少中文字体，请安装 Noto Sans CJK，或者把字体文件放进 {folder}"
            elif int.from_bytes(draw(document, PPI // 24)[20:24]) * 24 > MAX_HEIGHT:
                yield f"图片的高度超过了 {MAX_HEIGHT} 像素"
            else:
                yield draw(document, PPI)
        except typst.TypstError as error:
            yield f"排版失败：{error.message}"


if __name__ == "__main__":
    for answer in answers(*sys.argv[1:]):
        data = answer.encode(errors="replace") if isinstance(answer, str) else answer
        sys.stdout.buffer.write(len(data).to_bytes(4) + data)
        sys.stdout.buffer.flush()
