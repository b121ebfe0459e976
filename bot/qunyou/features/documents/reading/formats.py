"""Which reader a file gets: by its bytes, and by its name only among texts."""

import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePath

from qunyou.chat.types import UserError

from .blocks import ENCRYPTED, Block, Source

Reader = Callable[[Source], Iterator[Block]]

KNOWN = "Markdown、文本、PDF、DOCX、XLSX 和 CSV"
DAMAGED = "文件已损坏，或者没有下载完整"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
SAVE_AS = "请用 Word 或 WPS 另存为 .docx 或 PDF"
BINARY = (".pdf", ".docx", ".xlsx", ".doc", ".xls")
OTHER_SIGNS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b")


def blocks_of(source: Source) -> Iterator[Block]:
    try:
        source.file.seek(0)
        reader = _reader_of(source)
        source.file.seek(0)
        yield from reader(source)
    except ImportError as error:
        raise UserError(f"没有安装读这种文件要用的 {error.name}，请重新安装群友") from error
    except (UserError, MemoryError):
        raise
    except Exception as error:  # The parsers raise many kinds.
        raise UserError(f"{DAMAGED}（{type(error).__name__}）") from error


def _reader_of(source: Source) -> Reader:
    head, ending = source.file.read(1024), PurePath(source.name).suffix.lower()
    if not head:
        raise UserError("文件是空的")
    if head.startswith(b"%PDF-") or (ending == ".pdf" and b"%PDF-" in head):
        from .pdf import read_pdf

        return read_pdf
    if head.startswith((b"PK\x03\x04", OLD_OFFICE)):
        return _office(source) if head.startswith(b"PK") else _old_office(source, ending)
    if head.startswith(b"{\\rtf"):
        raise UserError(f"它是 RTF 格式，{SAVE_AS}")
    if head.startswith(OTHER_SIGNS):
        raise UserError(f"它是图片、音视频或压缩包，只能读 {KNOWN}")
    if ending in BINARY:
        raise UserError(f"内容不是 {ending} 格式：{DAMAGED}，也可能只是改了扩展名")
    from .plain import read_csv, read_markdown

    return read_csv if ending in (".csv", ".tsv") else read_markdown


def _office(source: Source) -> Reader:
    with zipfile.ZipFile(source.file) as archive:
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        from .word import read_word

        return read_word
    if "xl" in folders:
        return _workbook()
    raise UserError(f"只能读 {KNOWN}。幻灯片等文档请导出为 PDF，压缩包请先解压")


def _old_office(source: Source, ending: str) -> Reader:
    """A new document with a password has this container too. Its parts are named in UTF-16."""
    data = source.file.read()
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise UserError(ENCRYPTED)
    if ending != ".xls" and "WordDocument".encode("utf-16-le") in data:
        raise UserError(f"它是旧的 .doc 格式，{SAVE_AS}")
    if "Workbook".encode("utf-16-le") in data:
        return _workbook()
    raise UserError("它是旧的 Office 格式，请另存为 .docx、.xlsx 或 PDF")


def _workbook() -> Reader:
    from .sheets import read_workbook

    return read_workbook
