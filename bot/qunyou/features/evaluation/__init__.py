"""Scoring the owner's model and persona on scenes from a group."""

from qunyou.agent.feature import Feature
from qunyou.features import memory
from qunyou.features.evaluation.evaluation import Evaluations

FEATURE = Feature(
    "evaluation",
    Evaluations,
    pages=(f"{__name__}.pages",),
    cli=f"{__name__}.cli",
    needs=(memory.FEATURE,),
)
