"""The geometry of a stacked bar chart, in percentages, so that its SVG fits any width without scaling its text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

_TIME_LABELS = 4


@dataclass(frozen=True)
class Series:
    label: str
    colour: int
    values: Mapping[datetime, float]


def _step(highest: float, smallest: float) -> float:
    """A round distance between at most five grid lines."""
    rough = max(highest / 4, smallest)
    power = 10 ** math.floor(math.log10(rough))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)


def _figure(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def bars(
    times: Sequence[datetime], series: Sequence[Series], *, unit: str, whole: bool, hourly: bool, limit: float | None
) -> dict[str, Any]:
    """For templates/calls/chart.html. With `whole`, the grid is in whole numbers. `limit` is a budget's line."""
    highest = max(limit or 0, *(sum(one.values.get(time, 0) for one in series) for time in times))
    step = _step(highest, 1 if whole else 0.001)
    lines = max(1, math.ceil(highest / step))
    top, slot = lines * step, 100 / len(times)

    def height(value: float) -> float:
        return 100 * value / top

    def named(time: datetime) -> str:
        return f"{time:%H:%M}" if hourly else f"{time.day} {time:%b}"

    boxes = []
    for place, time in enumerate(times):
        stacked = 0.0
        for one in series:
            if value := one.values.get(time):
                stacked += value
                title = f"{one.label}, {named(time)}: {value:,.{0 if whole else 3}f} {unit}"
                box = {"x": slot * (place + 0.12), "y": 100 - height(stacked), "height": height(value)}
                boxes.append({key: f"{at:.3f}%" for key, at in box.items()} | {"colour": one.colour, "title": title})
    every = math.ceil(len(times) / _TIME_LABELS)
    return {
        "unit": unit,
        "series": series,
        "boxes": boxes,
        "width": f"{slot * 0.76:.3f}%",
        "grid": [(f"{100 - height(line * step):.3f}%", _figure(line * step)) for line in range(lines + 1)],
        "times": [(f"{slot * (at + 0.5):.3f}%", named(times[at])) for at in range(every // 2, len(times), every)],
        "limit": None if limit is None else (f"{100 - height(limit):.3f}%", _figure(limit)),
    }
