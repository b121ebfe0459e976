"""Cards inside PNG and CHARX files."""

import base64
import io
import json
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from qunyou.chat.types import UserError
from qunyou.features.skills.package import ZIP_ERRORS

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB
MAX_JSON_BYTES = 16 * MIB
MAX_UNPACKED_BYTES = 256 * MIB
MAX_MEMBERS = 5000
PNG = b"\x89PNG\r\n\x1a\n"
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
KEYWORDS = (b"chara", b"ccv3")
OTHER_PICTURES = (b"\xff\xd8\xff", b"GIF8", b"RIFF")
ICON = re.compile(r"assets/icon/.*\.png$", re.IGNORECASE)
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


def picture_in(data: bytes, name: str) -> bytes | None:
    """A card's PNG without the card. A CHARX whose icon is missing or unreadable has none."""
    try:
        picture = data if data.startswith(PNG) else _icon(data)
        return _with_chunks(picture, name, []) if picture.startswith(PNG) else None
    except (UserError, *ZIP_ERRORS):
        return None


def pack(card: dict[str, Any], picture: bytes, name: str) -> bytes:
    """The picture with a V3 card inside, and the same as V2 for older programs."""
    versions = card | {"spec": "chara_card_v2", "spec_version": "2.0"}, card
    texts = [
        keyword + b"\0" + base64.b64encode(json.dumps(version).encode())
        for keyword, version in zip(KEYWORDS, versions, strict=True)
    ]
    return _with_chunks(picture, name, texts)


def _with_chunks(picture: bytes, name: str, texts: list[bytes]) -> bytes:
    kept = [chunk for chunk in _chunks(picture, name) if not _keyword(*chunk)]
    chunks = [*kept, *((b"tEXt", text) for text in texts), (b"IEND", b"")]
    return PNG + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks
    )


def _keyword(kind: bytes, body: bytes) -> bytes:
    """That of a chunk that holds a card, else nothing."""
    keyword = body[:80].partition(b"\0")[0].lower()
    return keyword if kind in TEXT_CHUNKS and keyword in KEYWORDS else b""


def _from_png(data: bytes, name: str) -> bytes:
    found = {
        keyword: (kind, body[len(keyword) + 1 :])
        for kind, body in _chunks(data, name)
        if (keyword := _keyword(kind, body))
    }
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
    """All of them, as the card may follow the picture itself."""
    position = len(PNG)
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        if not kind.isalpha() or position + 8 + size > len(data):
            raise UserError(f"{name} 不完整或已损坏，请重新下载")
        yield kind, data[position + 8 : position + 8 + size]
        position += size + 12


def _inflate(data: bytes, name: str) -> bytes:
    text = zlib.decompressobj().decompress(data, MAX_JSON_BYTES + 1)
    check_size(len(text), MAX_JSON_BYTES, f"{name} 里的角色卡")
    return text


def _from_charx(data: bytes, name: str) -> bytes:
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
    except ZIP_ERRORS:
        raise UserError(f"{name} 打不开：压缩包已损坏，或者有密码") from None


def _icon(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        icons = [path for path in archive.namelist() if ICON.search(path)]
        if not icons:
            return b""
        with archive.open(min(icons, key=lambda path: "main" not in path)) as file:
            return file.read(MAX_FILE_BYTES)


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UserError(f"{what}太大，最多 {limit // MIB} MiB")
