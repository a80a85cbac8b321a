"""Telling a table's columns apart by their headings and contents. A choice is asked about."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from ...errors import quoted
from ..tables.numbers import is_missing, is_numeric
from ..tables.table import Table, TableError, folded, words
from ..tables.time_spellings import is_date, readings

ROWS_SAMPLED = 200

TIME_WORDS = {"date", "time", "day", "week", "month", "quarter", "year", "period", "hour"}
TIME_WORDS |= {"timestamp", "datetime", "ds", "dt", "t"}
UNIT_WORDS = {"unit", "id", "sku", "item", "product", "store", "location", "geo", "region", "zip"}
FLAG_WORDS = {"treated", "treatment", "treat", "post", "after"}
KEY_WORDS = {"id", "code", "key", "sku", "zip"}
TOTAL_WORDS = {"total", "totals", "subtotal", "sum", "average", "avg", "mean", "median", "overall"}


@lru_cache
def is_total(name: str) -> bool:
    """Such as `Total 2024`, `West subtotal` or `All`."""
    said = words(name) if name[:1].isalpha() else ()
    return said == ("all",) or bool(TOTAL_WORDS & {*said[:1], *said[-1:]})


class ColumnFinder:
    def __init__(self, table: Table) -> None:
        self._table = table
        sample = list(islice(table.rows(), ROWS_SAMPLED))
        if not sample:
            raise TableError("it has no rows below its heading")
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
            wanted = set(map(folded, treated))
            return not any(wanted & {*map(folded, self._cells[n])} for n in self._text())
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

    def unit(
        self,
        named: str | None,
        treated: Sequence[str],
        taken: Sequence[int | None],
        time: int | None = None,
    ) -> int:
        if named:
            return self._table.column(named, "--unit")
        free = [n for n in self._filled() if n not in taken]
        text = [n for n in self._text() if n in free]
        called = [n for n in free if self._words[n] & UNIT_WORDS]
        possible = free if all(map(is_numeric, treated)) else text
        holding = self._holding(treated[0], possible, time) if treated and possible[1:] else []
        return self._only(
            holding or [n for n in text if n in called] or text or called or free, "unit"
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
        amounts = [n for n in numeric if not self._words[n] & KEY_WORDS]
        return self._only(called or amounts or numeric or free, "value")

    def _filled(self) -> list[int]:
        return [
            n
            for n, cells in self._cells.items()
            if (cells or self._table.headings[n]) and not self._is_index(n)
        ]

    def _text(self) -> list[int]:
        return [n for n, cells in self._cells.items() if not _mostly(map(is_numeric, cells[:20]))]

    def _holding(self, name: str, among: Sequence[int], time: int | None) -> list[int]:
        """Those that have the name once at the most times. A value may equal a unit's number."""
        wanted = folded(name)
        times: dict[int, list[object]] = {n: [] for n in among}
        for line, row in self._table.rows():
            for n in among:
                if row[n].casefold() == wanted:
                    times[n].append(line if time is None else row[time])
        if time is None:  # a row for each unit
            return [n for n in among if len(times[n]) == 1]
        once = {n: 2 * len(set(found)) - len(found) for n, found in times.items() if found}
        return [n for n in once if once[n] == max(once.values())]

    def _has_dates(self, column: int) -> bool:
        """Some numbers, such as 2051.3 or 20110203, would also pass for dates."""
        cells = self._cells[column][:5]
        if not self._words[column] & TIME_WORDS and any(
            cell.replace(".", "", 1).isdigit() for cell in cells
        ):
            return False
        return _mostly(map(is_date, cells))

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
