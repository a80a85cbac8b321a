"""Weights and counts period by period, and lift by the day of enrolment."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..schemas.reports import Day, History, Period
from ..stats.table import DAY, per_arm
from .observations import View


def build_history(view: View) -> History:
    return History(
        experiment=view.experiment.name,
        metric=view.metric.name,
        segment=view.segment,
        baseline=view.baseline,
        now=datetime.fromtimestamp(view.table.now, UTC),
        periods=_periods(view),
        days=list(_days(view)),
    )


def _periods(view: View) -> list[Period]:
    table = view.table
    columns = zip(
        table.starts.tolist(),
        table.mature.tolist(),
        _by_arm(view, table.weights),
        _by_arm(view, table.units.astype(int)),
        _by_arm(view, table.conversions.astype(int)),
        _by_arm(view, table.totals),
        strict=True,
    )
    return [
        Period(
            start=datetime.fromtimestamp(start, UTC),
            mature=mature,
            weights=weights,
            units=units,
            conversions=conversions,
            totals=totals,
        )
        for start, mature, weights, units, conversions, totals in columns
    ]


def _days(view: View) -> Iterator[Day]:
    """By a period's end, because one that waited for its first unit may have begun long ago."""
    table = view.table
    days, firsts, lengths = np.unique(table.ends // DAY, return_index=True, return_counts=True)
    for day, first, length in zip(days, firsts, lengths, strict=True):
        periods = slice(first, first + length)
        units = per_arm(table.units[periods]).astype(int)
        if units.any():
            yield Day(
                date=datetime.fromtimestamp(day * DAY, UTC).date(),
                units=_by_arm(view, units[None])[0],
                lift=view.lifts(view.comparable.during(periods)),
            )


def _by_arm(view: View, cells: NDArray[Any]) -> list[dict[str, Any]]:
    rows = cells[:, list(view.columns.values())].tolist()
    return [dict(zip(view.columns, row, strict=True)) for row in rows]
