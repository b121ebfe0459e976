"""Reading files as people really save them, and writing them so that a crash loses nothing."""

import codecs
import io
import json
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import yaml
from charset_normalizer import CharsetMatch, from_bytes

from qunyou.chat.types import UserError

SAMPLE_BYTES, MAX_SAMPLE_BYTES = 1 << 16, 16 << 20
NOT_ASCII = bytes(range(128, 256))
FULL_WIDTH = "，：“”‘’｛｝［］【】；"
FENCED = "请去掉开头和结尾的 ``` 两行"
JSON_SIGNS = {
    r"```": FENCED,
    r"//|/\*|#": "JSON 里不能写注释",
    r"'": "文字要用双引号，不能用单引号",
    r"(?i:true|false|null|none)\b(?=\s*[,}\]])": "应该写成小写的 true、false 或 null",
    r"\Z": "内容没有写完，结尾少了 } 或 ]",
}
"""By what stands where the parser stopped; failing that, by the parser's message."""
JSON_CAUSES = {
    "trailing comma": "最后一项后面多了一个逗号",
    "',' delimiter": "前面少了逗号，或者引号、括号不成对",
    "':' delimiter": "名字后面少了冒号",
    "property name": "名字要放在双引号里",
    "Expecting value": "这里少了一个值，或者文字没有放在双引号里",
    "Unterminated|control character": "引号没有成对，或者引号里有换行、Tab",
    "escape": "反斜杠要写成两个：\\\\",
    "Extra data": "结尾多了内容，或者括号不成对",
}
YAML_CAUSES = {
    "duplicate key": "这个名字在同一层里出现了两次，后一个会盖掉前一个，请改名或删掉一个",
    r"'\\t'": "不能用 Tab，请改成空格",
    "mapping values|expected ':'": "冒号后面要有空格，缩进要对齐；含冒号的值请加引号",
    "block end|sequence entries": "缩进没有对齐，或者引号不成对",
    "end of stream|stream end|expected ','": "引号或括号不成对，或者少了逗号",
    "escape": "双引号里不能有单个反斜杠，请改用单引号",
    "alias|alphabetic|tag|start any token": "以 *、&、!、@、% 开头的值请加引号",
}


def decode(data: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16 or GBK bytes, without a BOM and with `\\n` line ends."""
    text = data.decode(encoding_of(data, name))
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes, name: str) -> str:
    found = _recognised(data)
    if found is None or "\0" in str(found):
        raise UserError(f"{name} 不是文本文件，或者编码无法识别，请另存为 UTF-8")
    return found.encoding


@contextmanager
def streamed(file: IO[bytes], name: str, errors: str = "strict") -> Iterator[IO[str]]:
    """The text of a file that is too large for `decode`. It may begin with a BOM."""
    # Plain ASCII is alike in UTF-8 and GBK, so the sample is the first lines that are not.
    while sample := file.read(SAMPLE_BYTES):
        # In UTF-16 the byte of a line end is only half a character.
        sample += b"" if b"\0" in sample else file.readline(MAX_SAMPLE_BYTES)
        if not sample.isascii() or b"\0" in sample:
            break
    file.seek(0)
    # The sample, or the file, may end within a character.
    if b"\0" not in sample and not (whole := sample.rstrip(NOT_ASCII)).isascii():
        sample = whole
    try:
        with io.TextIOWrapper(file, encoding_of(sample, name), errors) as text:
            yield text
    except UnicodeError:
        raise UserError(f"{name} 里混有别的编码，或者被截断了，请另存为 UTF-8") from None


def encode(text: str, errors: str = "strict") -> bytes:
    """UTF-8. A few characters can pass for GBK, and only then does a BOM say otherwise."""
    data = text.encode(errors=errors)
    return data if str(_recognised(data)) == data.decode() else codecs.BOM_UTF8 + data


def _recognised(data: bytes) -> CharsetMatch | None:
    return from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16"], threshold=1.0).best()


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UserError(f"找不到文件 {path}") from None
    except OSError as error:
        raise UserError(f"无法读取 {path}：{error.strerror}") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path.name)


def read_optional(path: Path) -> str:
    """Empty if there is no such file, unless it was saved under a name that only looks right."""
    if path.is_file():
        return read_text(path)
    for name in (f"{path.name}.txt", path.name.replace(".yml", ".yaml")):
        if path.with_name(name).is_file():
            raise UserError(f"{name} 的名字不对，请改成 {path.name}（Windows 可能隐藏了扩展名）")
    return ""


def json_fault(error: json.JSONDecodeError) -> tuple[int, int, str]:
    """The line, the column and the cause."""
    text = error.doc
    before, rest = text[: error.pos].rstrip(), text[error.pos :][:100]
    if before.endswith(",") and rest.startswith(("]", "}")):
        error = json.JSONDecodeError("trailing comma", text, len(before) - 1)
    signs = (cause for sign, cause in JSON_SIGNS.items() if re.match(sign, rest))
    cause = _stray(rest[:1]) or next(signs, _known(error.msg, JSON_CAUSES))
    return error.lineno, error.colno, cause


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, column, cause = json_fault(error)
        raise UserError(f"{name} 第 {line} 行第 {column} 列不是有效的 JSON：{cause}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{name} 嵌套得太深，或者有过长的数字") from None


def parse_yaml(text: str, name: str, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> Any:
    """The message never quotes the file, which may hold keys."""
    if indent := re.search(r"(?am)^ *[\xa0\u3000][ \xa0\u3000]*(?:- )?\w+:\s", text):
        line = text.count("\n", 0, indent.start())
        raise UserError(f"{name} 第 {line + 1} 行不是有效的 YAML：{_stray(indent[0])}")
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        nearby = "".join(text.split("\n")[max(0, line - 1) : line + 1])
        cause = FENCED if "```" in nearby else _known(error.problem or "", YAML_CAUSES)
        cause = "；".join(filter(None, (cause, _stray(re.sub(r"\s#.*", "", nearby)))))
        raise UserError(f"{name} 第 {line + 1} 行不是有效的 YAML：{cause}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise UserError(f"{name} 不是有效的 YAML：有非法的字符、日期，或者嵌套得太深") from None


def _known(problem: str, causes: dict[str, str]) -> str:
    return next((cause for sign, cause in causes.items() if re.search(sign, problem)), "格式不对")


def _stray(nearby: str) -> str:
    """Characters that look right and are not."""
    if mark := next((mark for mark in nearby if mark in FULL_WIDTH), None):
        return f"这里有全角的 {mark} ，请改成半角"
    if re.search(r"[\xa0\u3000\u200b]", nearby):
        return "这里有全角空格或不换行空格（多半是从网页复制来的），请改成普通空格"
    return ""


def write_file(path: Path, content: str | bytes) -> None:
    """Replace the file whole or not at all. A new file is readable by this user alone."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
        if not mode & stat.S_IWUSR:
            raise UserError(f"无法写入 {path.name}：文件是只读的")
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(encode(content) if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"无法写入 {path.name}：{error.strerror}") from error


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2) + "\n"
    write_file(path, encode(text, "backslashreplace"))
