"""Cards inside PNG and CHARX files."""

import base64
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator

from qunyou.chat.errors import UserError

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB
MAX_JSON_BYTES = 16 * MIB
MAX_UNPACKED_BYTES = 256 * MIB
MAX_MEMBERS = 5000
PNG = b"\x89PNG\r\n\x1a\n"
OTHER_PICTURES = (b"\xff\xd8\xff", b"GIF8", b"RIFF")
STRIPPED = "图片里没有角色卡数据。经过 QQ、微信或图片软件压缩后数据会丢失，请用原始的 PNG 文件"


def unpack(data: bytes, name: str) -> bytes | None:
    """The JSON of the card that a picture or an archive holds; None for any other file."""
    if data.startswith(PNG):
        return _from_png(data, name)
    if data.startswith(b"PK") or (
        data.startswith(OTHER_PICTURES) and b"PK\x05\x06" in data[-70000:]
    ):
        return _from_charx(data, name)
    if data.startswith(OTHER_PICTURES):
        raise UserError(f"{name}：{STRIPPED}")
    return None


def _from_png(data: bytes, name: str) -> bytes:
    found = {}
    for kind, body in _chunks(data, name):
        keyword, _, rest = body.partition(b"\0")
        if keyword.lower() in (b"ccv3", b"chara"):
            found[keyword.lower()] = kind, rest
    if not found:
        raise UserError(f"{name}：{STRIPPED}")
    kind, text = found.get(b"ccv3") or found[b"chara"]
    try:
        if kind == b"zTXt":
            text = _inflate(text[1:], name)
        elif kind == b"iTXt":
            body = text[2:].split(b"\0", 2)[-1]
            text = _inflate(body, name) if text.startswith(b"\1") else body
        return text if text.lstrip().startswith(b"{") else base64.b64decode(text + b"==")
    except (ValueError, zlib.error):
        raise UserError(f"{name} 里的角色卡数据已损坏，请重新下载") from None


def _chunks(data: bytes, name: str) -> Iterator[tuple[bytes, bytes]]:
    """The text chunks, which may follow the picture itself."""
    position = len(PNG)
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        if not kind.isalpha() or position + 8 + size > len(data):
            raise UserError(f"{name} 不完整或已损坏，请重新下载")
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            yield kind, data[position + 8 : position + 8 + size]
        position += size + 12


def _inflate(data: bytes, name: str) -> bytes:
    text = zlib.decompressobj().decompress(data, MAX_JSON_BYTES + 1)
    check_size(len(text), MAX_JSON_BYTES, f"{name} 里的角色卡")
    return text


def _from_charx(data: bytes, name: str) -> bytes:
    """Only `card.json` is ever unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if len(members) > MAX_MEMBERS:
                raise UserError(f"{name} 里的文件太多，最多 {MAX_MEMBERS} 个")
            check_size(
                sum(item.file_size for item in members), MAX_UNPACKED_BYTES, f"{name} 解压后"
            )
            cards = (
                item for item in members if item.filename.lower().split("/")[-1] == "card.json"
            )
            if not (card := min(cards, key=lambda item: len(item.filename), default=None)):
                raise UserError(f"{name} 里既没有 card.json（角色卡），也没有 SKILL.md（技能）")
            check_size(card.file_size, MAX_JSON_BYTES, f"{name} 里的 card.json ")
            with archive.open(card) as file:
                return file.read(MAX_JSON_BYTES)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        raise UserError(f"{name} 打不开：压缩包已损坏，或者有密码") from None


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UserError(f"{what}太大，最多 {limit // MIB} MiB")
