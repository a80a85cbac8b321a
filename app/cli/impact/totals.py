"""Telling a sheet's own totals from experiments that happen to be called "mean" or "sum"."""

import re
from collections.abc import Callable, Iterator, Sequence
from math import fsum
from statistics import fmean, median

from ...errors import quoted
from ..tables.table import TableError, words
from .headings import NUMERIC
from .measurements import Measurements
from .sheet import Line, Sheet

ALWAYS = {("totals",), ("subtotal",), ("grand", "total")}
SUMMARIES: dict[tuple[str, ...], list[Callable[[list[float]], float]]] = {
    ("total",): [fsum],
    ("sum",): [fsum],
    ("average",): [fmean],
    ("avg",): [fmean],
    ("mean",): [fmean],
    ("median",): [median],
    ("overall",): [fsum, fmean, median],
}
MOST_CHECKED = 20


def check_totals(sheet: Sheet, measurements: Measurements) -> Iterator[str]:
    """Refuses a row that sums up others. Yields a note for each that is only named so."""
    named = [line for line in sheet.lines if words(line["experiment"]) in ALWAYS | {*SUMMARIES}]
    numbers = {line.number for line in named}
    others = [line for line in sheet.lines if line.number not in numbers]
    for line in named[:MOST_CHECKED]:
        name = line["experiment"]
        unmeasured = not any(line.has(role) for role in NUMERIC[1:])
        if (
            words(name) in ALWAYS
            or name.endswith(":")
            or unmeasured
            or _sums_up(line, others, numbers, sheet.shipped_columns, measurements)
        ):
            raise TableError(
                f"line {line.number} looks like a total, not an experiment; remove or rename it"
            )
        yield f"{quoted(name)} of line {line.number} is no total, so it counts as a result."


def _sums_up(
    line: Line,
    others: Sequence[Line],
    totals: set[int],
    ticked: Sequence[int],
    measurements: Measurements,
) -> bool:
    """Over all rows, those since the last total, or those with one answer in a `ticked` column."""
    role = next(role for role in NUMERIC if line.has(role))
    if (own := measurements.read(line[role])) is None:
        return False
    last_total = max((number for number in totals if number < line.number), default=0)
    parts = [others, [x for x in others if last_total < x.number < line.number]]
    for column in ticked:
        answers = list({x.cells[column] for x in others})[:3]
        parts += [[x for x in others if x.cells[column] == answer] for answer in answers]
    summaries = SUMMARIES[words(line["experiment"])]
    decimals = re.search(r"[.,](\d*)|$", line[role])
    places = len(decimals[1] or "") if decimals else 0
    rounding = 0.51 * 10 ** -max(places, 1) / (100 if "%" in line[role] else 1)
    for part in parts:
        values = [each for x in part if (each := measurements.read(x[role])) is not None]
        if len(values) > 1 and any(abs(each(values) - own) <= rounding for each in summaries):
            return True
    return False
