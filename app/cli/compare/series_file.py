"""Reading a value for every unit at every time from a CSV file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from ...analysis.compare.study import UnitSeries
from ...schemas.compare import Scale
from ..tables.numbers import Mark
from ..tables.table import Row, TableError, read_table
from ..tables.time_spellings import Order
from ..tables.timeline import Timeline
from .grid import Grid
from .layouts import Columns, read_cells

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
    table = read_table(path, MAX_BYTES)
    cells = read_cells(table, track(table.rows()), request.treated, request.columns)
    if not cells.values:
        raise TableError("it has no values")
    grid = Grid(cells, Timeline(cells.time_lines, request.dates))
    treated = grid.find(request.treated, "--treated")
    excluded = grid.find(request.excluded, "--exclude")
    if both := set(treated) & set(excluded):
        raise TableError(f"{grid.listed(sorted(both))} cannot be both treated and excluded")
    others = sorted(set(range(len(grid.units))) - {*treated, *excluded})
    grid.read_values(table.separator, request.decimal)
    totals = grid.totals()
    controls = grid.leave_out(others, lambda unit: unit in totals, "being a total of the others")

    start, end = _span(grid.timeline, request)
    if start and request.start and grid.timeline.first_after(request.start, "--from") == start:
        before, first = grid.timeline.labels[start - 1 : start + 1]
        grid.warnings.append(
            f"--from {request.start} is between two times, so {first} is the first treated one. "
            f"If the change reached into {before}, start there."
        )
    grid.keep_times(np.isfinite(grid.values).any(axis=0) & (np.arange(len(grid.times)) < end))
    if not len(grid.times):
        raise TableError("all its values are missing")
    controls = _close_gaps(grid, treated, controls, request.gaps)
    if not controls:
        raise TableError("it has no unit to compare with")
    closed = grid.opening_or_closing(controls)
    controls = grid.leave_out(
        controls, lambda unit: unit in closed, "opening late or closing early"
    )
    if request.scale == "ratio":
        grid.check_not_signed(treated)
        controls = grid.leave_out(controls, grid.is_signed, "being often below 0")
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
    grid: Grid, treated: list[int], controls: list[int], choice: str | None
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
