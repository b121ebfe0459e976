"""A file of old messages: which kind it is, and what it leaves for the owner to say."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from qunyou.chat.types import Chat, UserError
from qunyou.config.files import streamed
from qunyou.features.memory import qq_exporter, qq_text, rows
from qunyou.features.memory.staging import Log

HEAD_CHARS = 20_000


class File(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]

    def rows(self) -> Iterator[tuple[int, str]]:
        return rows.rows_in(self.open(), self.name)

    def items(self, path: str) -> Iterator[Any]:
        with self.open() as file, streamed(file, self.name, rows.KEEP_BAD_BYTES) as text:
            yield from qq_exporter.items(text, path)


class LogFile:
    """Making one blocks, since it may read the whole file."""

    def __init__(self, file: File, selves: Collection[str], chunks: Sequence[File] = ()) -> None:
        self.name, self._file, self._chunks = file.name, file, chunks
        self.chat: Chat | None = None
        self.titles = [""]
        """The names of the chats in it. One of them is imported."""
        with file.open() as data, streamed(data, file.name, rows.KEEP_BAD_BYTES) as text:
            head = text.read(HEAD_CHARS).lstrip("\ufeff \t\n")
        is_json = head.startswith(("{", "["))
        self._is_text = not is_json and qq_text.recognises(head)
        self.is_export = True
        """It is QQ's own record, so other sources may hold the same messages under other ids."""
        if self._is_text:
            self.titles = qq_text.titles(file.rows())
            if len(self.titles) > 1:
                self.titles = [title for title in self.titles if title]
            if not self.titles:
                raise UserError(f"{self.name} 里没有消息")
        elif is_json and qq_exporter.recognises(head):
            if '"chunked"' in head and '"messages"' not in head and not chunks:
                raise UserError(f"{self.name} 只是目录，请导入 chunks 文件夹里的各个文件")
            self.chat, self.titles[0] = qq_exporter.chat_of(next(file.items("chatInfo"), 0), selves)
        elif is_json and qq_exporter.is_chunk(head):
            self._chunks = [file]
        elif is_json or not head or re.search(r'\{\s*"', head):
            self.is_export = False
        else:
            raise UserError(f"{self.name} 不是能导入的聊天记录。从 QQ 导出时，保存类型请选 .txt")
        unnamed = '"user_id"' in head.lower() and '"chat' not in head.lower()
        self.lacks_chat = not self.chat if self.is_export else unnamed

    @classmethod
    def at(cls, path: Path, selves: Collection[str] = ()) -> Self:
        """`path` may be the folder of an export in chunks, or its manifest."""
        if (path / "manifest.json").is_file():
            path /= "manifest.json"
        chunks = sorted(path.parent.glob("chunks/*.jsonl")) if path.name == "manifest.json" else []
        first, *rest = (File(one.name, rows.opener(one)) for one in (path, *chunks))
        return cls(first, selves, rest)

    def lines(self, zone: tzinfo, chat: Chat | None = None, title: str = "") -> Log:
        """Raises `UserError` at once if it is not clear which lines go where."""
        if chat and self.chat and chat != self.chat:
            raise UserError(f"{self.name} 是 {self.chat} 的记录，不是 {chat} 的")
        if (title or len(self.titles) > 1) and title not in self.titles:
            listed = "、".join(self.titles)
            raise UserError(f"{self.name} 里的会话有：{listed}。请用 --only 名字 选一个")
        chat = chat or self.chat
        if self.lacks_chat and not chat:
            raise UserError(
                f"{self.name} 没有写是哪个会话的，请加上 --chat group:群号 或 --chat private:QQ号"
            )
        if not (chat and self.is_export):
            return rows.lines_in(self._file.open(), self.name, zone, chat)
        if not (chat.id.isdecimal() and chat.id.isascii()):
            raise UserError(f"“{chat.id}”不是群号或 QQ 号")
        if self._is_text:
            return qq_text.lines_in(self._file.rows(), title or self.titles[0], chat, zone)
        return self._exported(chat, zone)

    def _exported(self, chat: Chat, zone: tzinfo) -> Log:
        """A file that breaks off gives what it has."""
        read = partial(qq_exporter.read_message, chat=chat, zone=zone)
        numbers = {
            int(n[1]) for f in self._chunks if (n := re.fullmatch(r"c(\d{6})\.jsonl", f.name))
        }
        if self._file not in self._chunks:
            for number in sorted({*range(1, max(numbers, default=0))} - numbers):
                yield 0, f"chunks 文件夹里少了 c{number:06}.jsonl"
        for file in self._chunks or [self._file]:
            number = 0
            try:
                given = file.rows() if self._chunks else enumerate(file.items("messages.item"), 1)
                for number, item in given:
                    try:
                        if line := read(rows.fields_of(item, str) if self._chunks else item):
                            yield 0, line
                    except UserError as error:
                        yield 0, f"{file.name} 第 {number} 条消息：{error}"
            except UserError as error:
                yield 0, f"{file.name} 第 {number} 条消息之后：{error}"
