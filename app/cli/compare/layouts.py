"""Which cells of a table are units, times and values: it may be long, wide, or turned over."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice

from ...errors import quoted
from ..tables.numbers import is_missing, is_numeric
from ..tables.table import Row, Table, TableError, folded, words
from ..tables.time_spellings import Count, readings

MAX_UNITS = 5_000
MAX_TIMES = 10_000
MAX_VALUES = 4_000_000
ROWS_SAMPLED = 200

TIME_WORDS = {"date", "time", "day", "week", "month", "quarter", "year", "period", "hour"}
TIME_WORDS |= {"timestamp", "datetime", "ds", "dt", "t"}
UNIT_WORDS = {"unit", "id", "sku", "item", "product", "store", "location", "geo", "region", "zip"}
FLAG_WORDS = {"treated", "treatment", "treat", "post", "after"}
TOTALS = {("total",), ("totals",), ("grand", "total"), ("subtotal",), ("sum",), ("average",)}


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


@lru_cache
def is_total(name: str) -> bool:
    return name[:1].isalpha() and words(name) in TOTALS


def read_cells(table: Table, rows: Iterable[Row], treated: Sequence[str], named: Columns) -> Cells:
    rows = iter(rows)
    sample = list(islice(rows, ROWS_SAMPLED))
    if not sample:
        raise TableError("it has no rows below its heading")
    columns, rows, cells = _Columns(table, sample), chain(sample, rows), Cells()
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
    unit = columns.unit(named.unit, treated, taken=[time, value])
    value = columns.value(taken=[time, unit]) if value is None else value
    if len({unit, time, value}) < 3:
        raise TableError("--unit, --time and --value must be three different columns")
    for line, row in rows:
        cells.add(line, row[unit], row[time], row[value], line)
    return cells


class _Columns:
    """Tells the columns apart by their headings and first rows, or asks."""

    def __init__(self, table: Table, sample: Sequence[Row]) -> None:
        self._table = table
        filled = (
            [cell for cell in column if not is_missing(cell) and not is_total(cell)]
            for column in zip(*(cells for _, cells in sample), strict=True)
        )
        self._cells = dict(enumerate(filled))
        self._words = [set(words(heading)) for heading in table.headings]

    def under_times(self) -> list[int]:
        """The columns whose headings are times, if there is a row for each unit."""
        times = [n for n, heading in enumerate(self._table.headings) if readings(heading)]
        others = [n for n in self._cells if n not in times]
        has_time_column = any(self._words[n] & TIME_WORDS or self._has_dates(n) for n in others)
        return times if len(times) > 3 and not has_time_column else []

    def time(self, named: str | None, first_by_default: bool) -> int:
        if named:
            return self._table.column(named, "--time")
        dated = [n for n in self._cells if self._has_dates(n)]
        called = [n for n in self._cells if self._words[n] & TIME_WORDS]
        readable = [n for n in called if _mostly(map(readings, self._cells[n][:20]))]
        plainly = [n for n in readable if self._words[n] <= TIME_WORDS]
        return self._only(dated or plainly or readable or called or [0] * first_by_default, "time")

    def is_wide(self, time: int, treated: Sequence[str]) -> bool:
        """Also when the treated name is misspelled, so that the message can say so."""
        if any(self._table.find(name) is not None for name in treated):
            return not self._holding(treated, taken=[time], among=self._text())
        others = [n for n in self._filled() if n != time]
        times = self._cells[time]
        unique = len(set(times)) == len(times)
        text = set(self._text())
        has_units = any(n in text or self._words[n] <= UNIT_WORDS for n in others)
        return unique and len(others) > 2 and not has_units

    def of_units(self, time: int) -> list[int]:
        """Not notes, row numbers, or the weekday beside the date."""
        return [
            n
            for n, heading in enumerate(self._table.headings)
            if heading and n != time and not self._is_index(n)
            if not self._words[n] <= TIME_WORDS or len(heading) < 3
            if not self._cells[n] or any(map(is_numeric, self._cells[n]))
        ]

    def unit(self, named: str | None, treated: Sequence[str], taken: Sequence[int | None]) -> int:
        if named:
            return self._table.column(named, "--unit")
        free = [n for n in self._filled() if n not in taken]
        text = [n for n in self._text() if n in free]
        called = [n for n in free if self._words[n] & UNIT_WORDS]
        return self._only(
            self._holding(treated, taken, among=text)
            or self._holding(treated, taken, among=called)
            or [n for n in text if n in called]
            or text
            or called
            or free,
            "unit",
        )

    def value(self, taken: Sequence[int]) -> int:
        free = [n for n in self._filled() if n not in taken]
        text = set(self._text())
        numeric = [
            n
            for n in free
            if n not in text and not self._words[n] - {"is"} <= FLAG_WORDS | TIME_WORDS
        ]
        called = [n for n in numeric if self._words[n] == {"value"}]
        return self._only(called or numeric or free, "value")

    def _filled(self) -> list[int]:
        return [
            n
            for n, cells in self._cells.items()
            if (cells or self._table.headings[n]) and not self._is_index(n)
        ]

    def _text(self) -> list[int]:
        return [n for n, cells in self._cells.items() if not _mostly(map(is_numeric, cells[:20]))]

    def _holding(
        self, names: Sequence[str], taken: Sequence[int | None], among: Sequence[int]
    ) -> list[int]:
        wanted = set(map(folded, names))
        return [n for n in among if n not in taken and wanted & set(map(folded, self._cells[n]))]

    def _has_dates(self, column: int) -> bool:
        """Some numbers, such as 2051.3 or 20110203, would also pass for dates."""
        cells = self._cells[column][:5]
        if not self._words[column] & TIME_WORDS and any(
            cell.replace(".", "", 1).isdigit() for cell in cells
        ):
            return False
        return _mostly(
            any(not isinstance(each, Count) for each in readings(cell).values()) for cell in cells
        )

    def _is_index(self, column: int) -> bool:
        """The row numbers that pandas and R write."""
        unnamed = self._words[column] in (set(), {"unnamed", "0"}, {"index"})
        return column == 0 and unnamed and self._cells[0][:3] in (list("012"), list("123"))

    def _only(self, candidates: Sequence[int], role: str) -> int:
        if len(candidates) == 1:
            return candidates[0]
        names = [self._table.headings[n] for n in candidates or self._cells]
        raise TableError(
            f"say which column has the {role} with --{role}: {', '.join(map(quoted, names[:12]))}"
        )


def _mostly(answers: Iterator[object]) -> bool:
    found = list(map(bool, answers))
    return 2 * sum(found) > len(found)
