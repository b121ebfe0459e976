"""Stand-ins for QQ and for a model, which speak the real protocols on loopback."""

from qunyou.testing._onebot import Sent
from qunyou.testing.qq import FakeQQ

__all__ = ["FakeQQ", "Sent"]
