"""The owner's view of each chat: whether it is heard, and what it may choose from."""

from typing import NamedTuple

from qunyou.agent.runtime import Runtime
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.tools.availability import CORE_FUNCTIONS


class ChatRow(NamedTuple):
    chat: Chat
    latest: Line | None
    obstacle: str


def list_chats(runtime: Runtime, search: str = "") -> list[Chat]:
    """Chats that were seen or configured: groups first, and the latest to join first."""
    known = sorted(runtime.store.chats.all(), key=lambda chat: -chat.created)
    titles = {chat.chat: chat.title for chat in known}
    chats = dict.fromkeys((*titles, *map(Chat.parse, runtime.config.settings.chats)))
    word = search.strip().casefold()
    found = [c for c in chats if word in f"{c.key} {titles.get(c, '')}".casefold()]
    return sorted(found, key=lambda chat: (chat.is_simulated, not chat.is_group))


def describe(runtime: Runtime, chat: Chat) -> ChatRow:
    latest = runtime.store.lines.recent(chat, 1)
    return ChatRow(chat, latest[0] if latest else None, runtime.silence.why(chat))


def choices(runtime: Runtime, chat: Chat) -> dict[str, dict[str, str]]:
    """For each setting that names something of the owner's: {value: label}."""
    functions = runtime.tools.catalog.functions.values()
    folders = runtime.personas.folders
    return {
        **{key: {name: name for name in folder.names()} for key, folder in folders.items()},
        **{key: options(chat) for key, options in runtime.hooks.choices.items()},
        "chat_functions_disable": {
            function.plugin or function.name: f"插件 {function.plugin}"
            if function.plugin
            else function.name
            for function in functions
            if function.name not in CORE_FUNCTIONS
        },
    }
