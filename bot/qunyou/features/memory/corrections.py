"""The owner corrects or deletes a note, or has second thoughts."""

from dataclasses import asdict, replace

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.trash import Copy, Restorer
from qunyou.chat.types import Chat, UserError
from qunyou.features.memory import members, notes, rulings
from qunyou.features.memory.indexer import Indexer, add_note, drop_notes
from qunyou.features.memory.notes import NOTE_CHARS, Note
from qunyou.features.memory.query import People
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import is_kept, is_visible


class Corrections:
    def __init__(self, bot: Host[MemorySettings], indexer: Indexer) -> None:
        self._bot, self._database, self._indexer = bot, bot.store.database, indexer
        bot.trash.kinds["note"] = Restorer("记忆", self._restore)

    async def correct(self, chat: Chat, note_id: int, text: str | None) -> bool:
        """Give a note the owner's wording, or with None delete it. False if nothing changes."""
        wording = None if text is None else checked(text)

        def change(connection: Connection) -> bool:
            found = [note for note in notes.get(connection, [note_id]) if note.chat == chat.key]
            if not found:
                raise UserError("这条记忆已经不在了")
            if (old := found[0]).text == wording:
                return False
            self._put_away(connection, old, "更正前的说法" if wording else "删除")
            if not wording or old.origin != "owner":
                rulings.rule(connection, old)
            if wording:
                aside = _is_aside(connection, old)
                new = replace(old, text=wording, origin="owner", outdated=aside)
                rulings.lift_wording(connection, new)
                add_note(connection, new)
            return True

        return await self._database.write(change)

    async def _restore(self, copy: Copy) -> str:
        def bring_back(connection: Connection) -> str:
            lines = tuple(line for line in copy.lines if is_kept(connection, line))
            note = Note(**copy.data | {"lines": lines})
            if aside := _is_aside(connection, note):
                note = replace(note, outdated=True)
            present = notes.get(connection, [note.id])
            for old in present:
                self._put_away(connection, old, "找回旧的一份时被换下")
            if note.origin != "owner":
                rulings.lift(connection, [note.id])
            else:
                for wrong in [old for old in present if old.origin != "owner"]:
                    rulings.rule(connection, wrong)
                rulings.lift_wording(connection, note)
            add_note(connection, note)
            if aside:
                return "。它不在现在的故事里，所以机器人现在不会用它"
            outdated = notes.get(connection, [note.id])[0].outdated
            return "。已经有更新的说法，所以机器人不会用它" * outdated

        return "已找回这条记忆" + await self._database.write(bring_back)

    def _put_away(self, connection: Connection, note: Note, why: str) -> None:
        names = People(members.names_in(connection, [note.chat], [note.subject]))
        about = f"关于{names.name(note.subject)}" if note.kind == "fact" else f"事件 {note.topic}"
        data, chat = asdict(note) | {"lines": ()}, Chat.parse(note.chat)
        lines = [line for line in note.lines if is_kept(connection, line)]
        people = {note.subject, note.speaker}
        copy = Copy("note", note.text, why, about, data, chat=chat, lines=lines, people=people)
        self._bot.trash.add(connection, copy)
        drop_notes(connection, [note.id])
        self._indexer.untidy = True


def _is_aside(connection: Connection, note: Note) -> bool:
    return any(is_kept(connection, n) and not is_visible(connection, n) for n in note.lines)


def checked(text: str) -> str:
    if not 0 < len(plain := " ".join(text.split())) <= NOTE_CHARS:
        raise UserError(f"内容不能为空，最多 {NOTE_CHARS} 个字")
    return plain
