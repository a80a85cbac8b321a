"""Reading a value for every unit at every time from a CSV file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import numpy as np

from ...analysis.compare.study import UnitSeries, listed
from ...errors import quoted
from ...schemas.compare import Scale
from ...stats.table import Flags, Floats
from ..tables.numbers import Mark, Numbers, check_percent_signs
from ..tables.table import Row, TableError, folded, open_table, tidy
from ..tables.time_spellings import Order
from ..tables.timeline import Timeline
from .layouts import Cells, Columns, is_total, read_cells

MAX_BYTES = 200 << 20
MOST_FILLED_IN = 0.1  # of a control's values
GAP_CHOICES = "say --gaps zero if nothing happened then, or --gaps skip if it is unknown"


@dataclass(frozen=True)
class Request:
    treated: Sequence[str]
    excluded: Sequence[str] = ()
    start: str | None = None
    end: str | None = None
    scale: Scale = "ratio"
    columns: Columns = field(default_factory=Columns)
    gaps: Literal["zero", "skip"] | None = None
    dates: Order | None = None
    decimal: Mark | None = None


def read_series(
    path: Path, request: Request, track: Callable[[Iterable[Row]], Iterable[Row]] = iter
) -> tuple[UnitSeries, int | None]:
    """The series, and the index of the first treated time if the request has one."""
    with open_table(path, MAX_BYTES) as table:
        cells = read_cells(table, track(table.rows()), request.treated, request.columns)
    if not cells.values:
        raise TableError("it has no values")
    grid = _Grid(cells, Timeline(cells.time_lines, request.dates))
    treated = grid.find(request.treated, "--treated")
    excluded = grid.find(request.excluded, "--exclude")
    if both := set(treated) & set(excluded):
        raise TableError(f"{grid.listed(sorted(both))} cannot be both treated and excluded")
    others = sorted(set(range(len(grid.units))) - {*treated, *excluded})
    grid.read_values(table.separator, request.decimal)
    totals = grid.totals()
    controls = grid.leave_out(others, lambda unit: unit in totals, "being a total of the others")

    start, end = _span(grid.timeline, request)
    grid.keep_times(np.isfinite(grid.values).any(axis=0) & (np.arange(len(grid.times)) < end))
    if not len(grid.times):
        raise TableError("all its values are missing")
    controls = _close_gaps(grid, treated, controls, request.gaps)
    if not controls:
        raise TableError("it has no unit to compare with")
    if request.scale == "ratio":
        grid.check_not_negative([*treated, *controls])
    if start is not None:
        start = int(np.searchsorted(grid.times, start))
        if start == len(grid.times):
            raise TableError(f"{grid.listed(treated)} has no values from {request.start} on")
    series = UnitSeries(
        times=[grid.timeline.labels[time] for time in grid.times],
        treated={grid.units[unit]: grid.values[unit] for unit in treated},
        controls={grid.units[unit]: grid.values[unit] for unit in controls},
        warnings=grid.warnings,
    )
    return series, start


class _Grid:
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
        values = np.nan_to_num(self.values)
        adds_up = np.isclose(2 * values, values.sum(axis=0), rtol=1e-4, atol=0).all(axis=1)
        adds_up &= np.count_nonzero(values.any(axis=1)) > 2
        return {unit for unit, name in enumerate(self.units) if adds_up[unit] or is_total(name)}

    def keep_times(self, kept: Flags) -> None:
        self.times, self.values = self.times[kept], self.values[:, kept]

    def leave_out(self, units: list[int], unfit: Callable[[int], object], why: str) -> list[int]:
        if left_out := [unit for unit in units if unfit(unit)]:
            self.warnings.append(f"Left out for {why}: {self.listed(left_out)}.")
        return sorted(set(units) - set(left_out))

    def first_gap(self, units: Sequence[int]) -> str | None:
        return self._first(np.isnan(self.values[units]), units, "has no value")

    def check_not_negative(self, units: Sequence[int]) -> None:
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


def _span(timeline: Timeline, request: Request) -> tuple[int | None, int]:
    labels = timeline.labels
    end = timeline.first_after(request.end, "--until") if request.end else len(labels)
    start = None if request.start is None else timeline.first_from(request.start, "--from")
    if start == len(labels):
        raise TableError(
            f"--from {request.start} is after its last time, {labels[-1]}; "
            "leave it out to plan a test"
        )
    if end <= (start or 0):
        raise TableError(f"--until {request.end} is before {labels[start or 0]}")
    return start, end


def _close_gaps(
    grid: _Grid, treated: list[int], controls: list[int], choice: str | None
) -> list[int]:
    """Returns the controls that are whole. Only the user knows whether a gap is a zero."""
    if choice == "zero":
        np.nan_to_num(grid.values, copy=False)
        return controls
    if gap := grid.first_gap(treated):
        if choice is None:
            raise TableError(f"{gap}; {GAP_CHOICES}")
        known = np.isfinite(grid.values[treated].sum(axis=0))
        if not known.any():
            raise TableError(f"{gap}, and there is no time at which every treated unit has one")
        grid.warnings.append(f"{gap}. Such times are skipped: {(~known).sum():,} in all.")
        grid.keep_times(known)

    missing = np.isnan(grid.values).mean(axis=1)
    if choice is None:
        gap = grid.first_gap(controls)
        if 2 * np.count_nonzero(missing[controls]) > len(controls):
            raise TableError(f"{gap}, and most controls have such gaps; {GAP_CHOICES}")
        controls = grid.leave_out(controls, lambda unit: missing[unit], "gaps")
        if gap:
            grid.warnings[-1] += f" {gap}; to keep it, {GAP_CHOICES}."
        return controls

    controls = grid.leave_out(
        controls, lambda unit: missing[unit] > MOST_FILLED_IN, f"over {MOST_FILLED_IN:.0%} gaps"
    )
    if filled := [unit for unit in controls if missing[unit]]:
        grid.warnings.append(
            f"Gaps are filled in from the times around them: {grid.listed(filled)}."
        )
    for values in (grid.values[unit] for unit in filled):
        known = np.isfinite(values)
        values[:] = np.interp(grid.times, grid.times[known], values[known])
    return controls
