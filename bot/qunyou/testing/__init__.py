"""Stand-ins for QQ and for a model, which speak the real protocols on loopback."""

from qunyou.testing._onebot import Sent
from qunyou.testing.model import Asked, Fault, ScriptedModel, call, fail, say
from qunyou.testing.plugin_bot import PluginBot
from qunyou.testing.qq import FakeQQ

__all__ = ["Asked", "FakeQQ", "Fault", "PluginBot", "ScriptedModel", "Sent", "call", "fail", "say"]
