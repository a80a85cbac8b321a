"""Which cells of a table are units, times and values: it may be long, wide, or turned over."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..tables.table import Row, Table, TableError
from .columns import ColumnFinder, is_total

MAX_UNITS = 5_000
MAX_TIMES = 10_000
MAX_VALUES = 4_000_000
SPARE_LINES = 1_000  # for titles, totals and remarks


@dataclass(frozen=True)
class Columns:
    """Those that options name."""

    unit: str | None = None
    time: str | None = None
    value: str | None = None


@dataclass
class Cells:
    """A file's values as text, each with its line and the numbers of its unit and time."""

    units: dict[str, int] = field(default_factory=dict)
    times: dict[str, int] = field(default_factory=dict)
    time_lines: dict[str, int] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)
    places: "array[int]" = field(default_factory=lambda: array("i"))  # line, unit, time, line, ...

    def add(self, line: int, unit: str, time: str, value: str, time_line: int) -> None:
        if unit not in self.units or time not in self.times:
            if not (unit or time) or is_total(time) or (not time and is_total(unit)):
                return
            if not (unit and time):
                raise TableError(f"line {line} has no {'time' if unit else 'unit'}")
            self.units.setdefault(unit, len(self.units))
            self.times.setdefault(time, len(self.times))
            self.time_lines.setdefault(time, time_line)
            self._check_size()
        self.values.append(value)
        self.places.extend((line, self.units[unit], self.times[time]))
        if len(self.values) > MAX_VALUES:
            raise TableError(f"it is over the limit of {MAX_VALUES:,} values")

    def _check_size(self) -> None:
        units, times = len(self.units), len(self.times)
        if units > MAX_UNITS or times > MAX_TIMES or units * times > MAX_VALUES:
            raise TableError(
                f"it is over the limit of {MAX_UNITS:,} units, {MAX_TIMES:,} times, or "
                f"{MAX_VALUES:,} for both multiplied; keep the likeliest controls, or add up weeks"
            )


def read_cells(table: Table, rows: Iterable[Row], treated: Sequence[str], named: Columns) -> Cells:
    if table.line_count > MAX_VALUES + SPARE_LINES:
        raise TableError(f"it is over the limit of {MAX_VALUES:,} values")
    columns, cells = ColumnFinder(table), Cells()
    has_treated_column = any(table.find(name) is not None for name in treated)

    if not (named.time or named.value or has_treated_column) and (times := columns.under_times()):
        unit = columns.unit(named.unit, treated, taken=times)
        for line, row in rows:
            for time in times:
                cells.add(line, row[unit], table.headings[time], row[time], table.heading_line)
        return cells

    time = columns.time(named.time, first_by_default=has_treated_column)
    if not (named.unit or named.value) and columns.is_wide(time, treated):
        units = [(n, table.headings[n]) for n in columns.of_units(time)]
        for line, row in rows:
            for column, name in units:
                cells.add(line, name, row[time], row[column], line)
            if not row[time] and any(row[column] for column, _ in units):
                raise TableError(f"line {line} has no time")
        return cells

    value = table.column(named.value, "--value") if named.value else None
    unit = columns.unit(named.unit, treated, taken=[time, value], time=time)
    value = columns.value(taken=[time, unit]) if value is None else value
    if len({unit, time, value}) < 3:
        raise TableError("--unit, --time and --value must be three different columns")
    for line, row in rows:
        cells.add(line, row[unit], row[time], row[value], line)
    return cells
