"""A QQ chat-bot agent. The names here are all that a plugin needs."""

from qunyou.tools.context import At, Context, Image
from qunyou.tools.plugin import FunctionPlugin

__all__ = ["At", "Context", "FunctionPlugin", "Image"]
