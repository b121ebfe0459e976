"""The agent in a terminal: a private chat with its owner."""

import math
import sys

from qunyou.adapters.simulated import SimulatedChats
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import as_text
from qunyou.chat.types import Access, Chat
from qunyou.config.files import decode
from qunyou.tools.threads import in_thread

CHAT = Chat("private", "owner", "terminal")


async def converse(runtime: Runtime) -> None:
    """Each line is answered before the next is read, so piped lines behave as typed ones."""
    name, typed = runtime.names(CHAT)[0], sys.stdin.isatty()
    terminal = SimulatedChats(runtime, CHAT.platform)
    terminal.listeners.append(lambda _, parts: print(f"{name}> {as_text(parts)}", flush=True))
    if typed:
        print(f"正在和{name}聊天。/agent.help 查看命令，/exit 或 Ctrl+C 退出。")
        read = _prompt
    else:
        read = _piped
    while (text := await in_thread(read, math.inf)) is not None and text.strip() != "/exit":
        if text.strip():
            terminal.say(CHAT, CHAT.id, "主人", text.strip(), access=Access.OWNER)
            await terminal.settled(CHAT)


def _prompt() -> str | None:
    try:
        return input("你> ")
    except EOFError:
        return None


def _piped() -> str | None:
    line = sys.stdin.buffer.readline()
    return decode(line, "输入") if line else None
