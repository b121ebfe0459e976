"""A QQ chat-bot agent. The two names here are all that a function plugin needs."""

from qunyou.capabilities.plugin import FunctionPlugin
from qunyou.chat.context import Context

__all__ = ["Context", "FunctionPlugin"]
