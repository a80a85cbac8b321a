"""A file's values by unit and time, which can still name the line of each."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from ...analysis.compare.study import listed
from ...errors import quoted
from ...stats.table import Flags, Floats
from ..tables.numbers import Mark, Numbers, check_percent_signs
from ..tables.table import TableError, folded, tidy
from ..tables.timeline import Timeline
from .columns import is_total
from .layouts import Cells

MOST_RETURNED = 0.1  # of a unit's values above 0
LEAST_CLOSED = 3  # times
BY_CHANCE = 1e-4


class Grid:
    """Units by times, both sorted, so that the order of the rows changes nothing."""

    values: Floats  # NaN in a gap

    def __init__(self, cells: Cells, timeline: Timeline) -> None:
        self._cells, self.timeline = cells, timeline
        self.warnings: list[str] = []
        spellings = {folded(name): tidy(name) for name in reversed(cells.units)}
        self._index_of = {key: index for index, key in enumerate(sorted(spellings))}
        self.units = [spellings[key] for key in self._index_of]
        self.times = np.arange(len(timeline.labels))  # those that are kept, on the timeline

        self._lines, units, times = np.asarray(cells.places).reshape(-1, 3).T
        self._units = np.array([self._index_of[folded(name)] for name in cells.units])[units]
        self._times = np.array([timeline.index_of[text] for text in cells.times])[times]

    def find(self, names: Sequence[str], option: str) -> list[int]:
        for name in names:
            if folded(name) not in self._index_of:
                close = get_close_matches(folded(name), self._index_of, n=3)
                hint = self.listed([self._index_of[key] for key in close] or range(len(self.units)))
                raise TableError(
                    f"it has no unit {quoted(name)} for {option}; "
                    + (f"the closest: {hint}" if close else f"it has {hint}")
                )
        return sorted({self._index_of[folded(name)] for name in names})

    def read_values(self, separator: str, mark: Mark | None) -> None:
        def place(cell: int) -> str:
            return f"line {self._lines[cell]}: the value of {self.listed([self._units[cell]])}"

        self._check_no_repeats()
        check_percent_signs(self._cells.values, place)
        values = Numbers(self._cells.values, place, separator, mark).values()
        self.values = np.full((len(self.units), len(self.times)), np.nan)
        self.values[self._units, self._times] = values

    def totals(self) -> set[int]:
        """Units that hold the others, the treated ones too: by their name, or their values."""
        named = np.array([is_total(name) for name in self.units])
        values, parts = np.nan_to_num(self.values), np.flatnonzero(~named)
        totals = set(np.flatnonzero(named).tolist())
        if np.count_nonzero(values[parts].any(axis=1)) > 2:
            for share in (1 / 2, 1 / len(parts)):  # the sum of the others, then their mean
                expected = share * values[parts].sum(axis=0)
                found = parts[np.isclose(values[parts], expected, rtol=1e-3, atol=0).all(axis=1)]
                if len(found) == 1:
                    totals.add(int(found[0]))
        return totals

    def is_signed(self, unit: int) -> bool:
        """A few refunds leave a ratio its meaning. Values on both sides of 0 do not."""
        values = self.values[unit]
        return bool(-values[values < 0].sum() > MOST_RETURNED * values[values > 0].sum())

    def opening_or_closing(self, units: Sequence[int]) -> set[int]:
        """Those that begin or end with more zeros in a row than their other values explain."""
        active = self.values[units] != 0
        active = active[:, active.mean(axis=0) > 0.5]  # a holiday closes nobody down
        found = set()
        for unit, row in zip(units, active, strict=True):
            if len(times := np.flatnonzero(row)):
                run, span = max(times[0], len(row) - 1 - times[-1]), times[-1] - times[0] + 1
                zeros = (span - len(times) + 1) / (span + 2)
                if run >= LEAST_CLOSED and zeros**run < BY_CHANCE:
                    found.add(unit)
        return found

    def keep_times(self, kept: Flags) -> None:
        self.times, self.values = self.times[kept], self.values[:, kept]

    def leave_out(self, units: list[int], unfit: Callable[[int], object], why: str) -> list[int]:
        if left_out := [unit for unit in units if unfit(unit)]:
            self.warnings.append(f"Left out for {why}: {self.listed(left_out)}.")
        return sorted(set(units) - set(left_out))

    def first_gap(self, units: Sequence[int]) -> str | None:
        return self._first(np.isnan(self.values[units]), units, "has no value")

    def check_not_signed(self, units: Sequence[int]) -> None:
        units = list(filter(self.is_signed, units))
        if negative := self._first(self.values[units] < 0, units, "is below 0"):
            raise TableError(f"{negative}, so there is no ratio; use --scale difference")

    def listed(self, units: Iterable[int]) -> str:
        return listed([self.units[unit] for unit in units])

    def _first(self, found: Flags, units: Sequence[int], fault: str) -> str | None:
        if not found.any():
            return None
        row, column = np.argwhere(found)[0]
        unit, time = units[row], self.times[column]
        lines = self._lines[(self._units == unit) & (self._times == time)]
        what = f"{self.listed([unit])} {fault} at {self.timeline.labels[time]}"
        return f"{what} (line {lines[0]})" if len(lines) else f"{what} (it has no row)"

    def _check_no_repeats(self) -> None:
        keys = self._units * len(self.times) + self._times
        if (repeated := np.bincount(keys)[keys] > 1).any():
            first, second = np.flatnonzero(keys == keys[repeated.argmax()])[:2]
            raise TableError(
                f"line {self._lines[second]} repeats {self.listed([self._units[first]])} at "
                f"{self.timeline.labels[self._times[first]]} of line {self._lines[first]}; "
                "keep one, or add them up"
            )
