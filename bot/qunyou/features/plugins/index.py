"""The handlers of the loaded plugins, by what calls them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from qunyou.chat.types import Chat
from qunyou.tools.plugin import Bundle, Handler, command_word

FIRST_WORD = re.compile(r"([/／]?)(\S{1,32})(?:\s+|$)")


class Typed(NamedTuple):
    command: Handler
    arguments: str
    bare: bool
    """Nothing marks it as a command, so it may be ordinary talk."""


class Index:
    """A line costs one look-up, however many commands there are."""

    def __init__(self, plugins: dict[str, Bundle]) -> None:
        self.plugins = plugins
        handlers = [handler for bundle in plugins.values() for handler in bundle.handlers]
        handlers.sort(key=lambda handler: handler.function.built_in)
        self.handlers = frozenset(handlers)
        self.of: defaultdict[str, list[Handler]] = defaultdict(list)
        """By trigger."""
        self.named: dict[str, list[Handler]] = {}
        """Commands; a plugin's comes before a built-in one of the same name."""
        self.schedules: dict[str, list[Handler]] = {}
        """By plugin."""
        for handler in handlers:
            self.of[handler.trigger].append(handler)
            for name in handler.names:
                self.named.setdefault(name, []).append(handler)
            if handler.trigger == "schedule":
                self.schedules.setdefault(handler.function.plugin, []).append(handler)
        self._spellings = [(handler, handler.spelling) for handler in handlers if handler.spelling]

    def commands_in(self, chat: Chat, words: str) -> Iterator[Typed]:
        """Those that the message may be, likeliest first."""
        if found := FIRST_WORD.match(words):
            for command in self.named.get(command_word(found[2]), ()):
                if found[1] or command.bare:
                    yield Typed(command, words[found.end() :], bare=not found[1])
        for command, spelling in self._spellings:
            if (arguments := spelling(chat, words)) is not None:
                yield Typed(command, arguments, bare=False)
