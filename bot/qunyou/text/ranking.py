"""BM25's two factors."""

import math

SATURATION = 1.2
LENGTH_PENALTY = 0.5


def rarity(matching: float, total: int) -> float:
    """How much it says that a text has a term which `matching` of `total` texts have."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


def density(count: int, length: int, mean_length: float) -> float:
    """1 for a single occurrence in a text of ordinary length."""
    norm = 1 - LENGTH_PENALTY + LENGTH_PENALTY * length / (mean_length or 1)
    return count * (SATURATION + 1) / (count + SATURATION * norm)
