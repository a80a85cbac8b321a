"""Weights and counts period by period, and lift by the day of enrolment.

A history that nobody could read or draw in full has neighbouring rows merged.
"""

import math
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..schemas.reports import Day, History, Period
from ..stats.exposure import comparable
from ..stats.intervals import ratios_from, sums_of
from ..stats.table import DAY, Floats, Indexes, per_arm
from .observations import Observations

MOST_PERIOD_CELLS = 100_000  # rows times arms
MOST_DAY_CELLS = 20_000
MOST_DAY_ROWS = 1_000


class HistoryBuilder:
    """Takes the periods a slice at a time, from the newest to the oldest."""

    def __init__(self, newest: Observations, starts: Floats) -> None:
        self._observed, arms, now = newest, len(newest.arms), newest.table.now
        self._edges = edges = np.append(starts, now)
        self._away = np.zeros((len(starts), arms), bool)

        self._mature = replace(newest.table, starts=starts, ends=edges[1:]).mature
        per_row = math.ceil(len(starts) * arms / MOST_PERIOD_CELLS)
        self._rows = (np.arange(len(starts)) - self._mature.sum()) // per_row  # none is half mature
        self._rows -= self._rows[0]
        lengths = np.maximum(np.diff(edges), 1e-6)
        self._share_of_row = lengths / np.bincount(self._rows, lengths)[self._rows]
        self._counts = np.zeros((4, self._rows[-1] + 1, arms))

        # By a period's end, because one that waited for its first unit may have begun long ago.
        dates = (edges[1:] // DAY).astype(int)
        most = min(MOST_DAY_ROWS, MOST_DAY_CELLS // arms)
        span = math.ceil((np.ptp(dates) + 1) / most)
        self._days_per_row = 1 if len(np.unique(dates)) <= most else span
        dates -= (dates - dates[0]) % self._days_per_row
        self._dates, self._day_rows = np.unique(dates, return_inverse=True)
        self._day_units = np.zeros((len(self._dates), arms))
        self._day_sums = np.zeros((2, 2, 3, len(self._dates), arms))

    def add(self, periods: slice, observed: Observations) -> None:
        table = replace(observed.table, ends=self._edges[1:][periods])
        weights = table.weights * self._share_of_row[periods, None]
        rows, firsts = np.unique(self._rows[periods], return_index=True)
        for counts, cells in zip(
            self._counts, (weights, table.units, table.conversions, table.totals), strict=True
        ):
            counts[rows] += np.add.reduceat(cells, firsts)

        self._away[periods] = observed.away
        since = slice(periods.start, None)
        usable = comparable(table, self._away[since], observed.as_of, self._edges[since])
        baseline = np.array(observed.columns[observed.baseline])
        for row, day in _runs(self._day_rows[periods]):
            self._day_units[row] += per_arm(table.units[day])
            self._day_sums[..., row, :] += sums_of(baseline, usable.during(day))

    def finish(self) -> History:
        observed = self._observed
        return History(
            experiment=observed.name,
            metric=observed.metric.name,
            segment=observed.segment,
            baseline=observed.baseline,
            now=datetime.fromtimestamp(observed.table.now, UTC),
            periods=self._periods(),
            days=self._days(),
        )

    def _periods(self) -> list[Period]:
        weights, units, conversions, totals = self._counts
        columns = zip(
            _runs(self._rows),
            *map(self._by_arm, (weights, units.astype(int), conversions.astype(int), totals)),
            strict=True,
        )
        return [
            Period(
                start=datetime.fromtimestamp(self._edges[periods.start], UTC),
                merged=periods.stop - periods.start,
                mature=bool(self._mature[periods.start]),
                weights=weights,
                units=units,
                conversions=conversions,
                totals=totals,
            )
            for (_, periods), weights, units, conversions, totals in columns
        ]

    def _days(self) -> list[Day]:
        observed = self._observed
        ratios = ratios_from(self._day_sums, observed.table.measure).inverse
        columns = zip(
            self._dates.tolist(),
            self._by_arm(self._day_units.astype(int)),
            np.stack([ratios.estimate, ratios.low, ratios.high], axis=1),
            strict=True,
        )
        return [
            Day(
                date=datetime.fromtimestamp(date * DAY, UTC).date(),
                merged=self._days_per_row,
                units=units,
                lift=observed.as_lifts(intervals),
            )
            for date, units, intervals in columns
            if any(units.values())
        ]

    def _by_arm(self, cells: NDArray[Any]) -> list[dict[str, Any]]:
        columns = self._observed.columns
        rows = cells[:, list(columns.values())].tolist()
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _runs(rows: Indexes) -> list[tuple[int, slice]]:
    """Each of some rising numbers, and the places that have it."""
    found = (each.tolist() for each in np.unique(rows, return_index=True, return_counts=True))
    return [(row, slice(first, first + count)) for row, first, count in zip(*found, strict=True)]
