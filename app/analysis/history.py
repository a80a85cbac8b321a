"""Weights and counts period by period, and lift by the day of enrolment."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..schemas.reports import Day, History, Period
from ..stats.table import DAY, per_arm
from .observations import Observations


def build_history(observed: Observations) -> History:
    return History(
        experiment=observed.name,
        metric=observed.metric.name,
        segment=observed.segment,
        baseline=observed.baseline,
        now=datetime.fromtimestamp(observed.table.now, UTC),
        periods=_periods(observed),
        days=list(_days(observed)),
    )


def _periods(observed: Observations) -> list[Period]:
    table = observed.table
    columns = zip(
        table.starts.tolist(),
        table.mature.tolist(),
        _by_arm(observed, table.weights),
        _by_arm(observed, table.units.astype(int)),
        _by_arm(observed, table.conversions.astype(int)),
        _by_arm(observed, table.totals),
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


def _days(observed: Observations) -> Iterator[Day]:
    """By a period's end, because one that waited for its first unit may have begun long ago."""
    table = observed.table
    days, firsts, lengths = np.unique(table.ends // DAY, return_index=True, return_counts=True)
    for day, first, length in zip(days, firsts, lengths, strict=True):
        periods = slice(first, first + length)
        units = per_arm(table.units[periods]).astype(int)
        if units.any():
            yield Day(
                date=datetime.fromtimestamp(day * DAY, UTC).date(),
                units=_by_arm(observed, units[None])[0],
                lift=observed.lifts(observed.comparable.during(periods)),
            )


def _by_arm(observed: Observations, cells: NDArray[Any]) -> list[dict[str, Any]]:
    rows = cells[:, list(observed.columns.values())].tolist()
    return [dict(zip(observed.columns, row, strict=True)) for row in rows]
