"""A QQ chat-bot agent. The two names here are all that a function plugin needs."""

from qunyou.tools.plugin import Context, FunctionPlugin

__all__ = ["Context", "FunctionPlugin"]
