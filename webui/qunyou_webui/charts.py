"""The geometry of bar charts, in percent, so that they stretch and their text does not."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    values: dict[str, float]
    spans: list[tuple[float, float]]
    """Each series' top and height."""


class Chart(NamedTuple):
    series: list[str]
    ceiling: float
    bars: list[Bar]


def stacked(labels: Sequence[str], series: Mapping[str, Sequence[float]], least: float) -> Chart:
    """The first series is at the bottom. The ceiling is round, and at least `least`."""
    columns = [dict(zip(series, row, strict=True)) for row in zip(*series.values(), strict=True)]
    highest = max(least, *(sum(column.values()) for column in columns))
    unit = 10 ** math.floor(math.log10(highest))
    ceiling = next(
        step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if step * unit >= highest
    )
    bars = []
    for label, column in zip(labels, columns, strict=True):
        top, spans = 100.0, []
        for value in column.values():
            top -= (height := value / ceiling * 100)
            spans.append((round(top, 2), round(height, 2)))
        bars.append(Bar(label, column, spans))
    return Chart(list(series), ceiling, bars)
