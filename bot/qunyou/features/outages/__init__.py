"""A webhook that fires when an account goes offline, and when it comes back."""

from qunyou.agent.feature import Feature
from qunyou.features.outages.outages import Outages
from qunyou.features.outages.settings import OutageSettings

FEATURE = Feature("outages", Outages, settings=OutageSettings, pages=(f"{__name__}.pages",))
