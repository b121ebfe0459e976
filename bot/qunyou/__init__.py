"""A QQ chat-bot agent. The two names here are all that a function plugin needs."""

from qunyou.chat.context import Context
from qunyou.tools.plugin import FunctionPlugin

__all__ = ["Context", "FunctionPlugin"]
