"""Reading past experiments' results from a CSV file, as spreadsheets and people save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ..errors import quoted
from ..schemas.impact import Result

REQUIRED = "experiment", "effect", "se"
SEPARATORS = ",;\t|"
SHIPPED_AT = 1.96
MAX_BYTES = 5 * 1024 * 1024
MAX_ROWS = 50_000

YES = {"1", "1.0", "true", "t", "yes", "y", "x", "shipped"}
NO = {"0", "0.0", "false", "f", "no", "n"}
SUMMARY_ROWS = {"total", "totals", "sum", "subtotal", "grand total", "average", "mean"}
NUMBER = re.compile(
    r"([-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?) ?(%?)", re.IGNORECASE
)
THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3} ?%?")

Row = tuple[int, dict[str, str]]  # its line, and its cells by column


class ResultsFileError(Exception):
    pass


def read_results(path: Path) -> tuple[list[Result], list[str]]:
    """The results, and the columns that they can be grouped by."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ResultsFileError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        rows = list(_rows(unicodedata.normalize("NFC", content.decode("utf-8-sig"))))
    except OSError as error:
        raise ResultsFileError(f"it cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ResultsFileError("it is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise ResultsFileError(f"it is not valid CSV: {error}") from None
    if not 0 < len(rows) <= MAX_ROWS:
        raise ResultsFileError(f"it has {len(rows):,} results; it needs 1 to {MAX_ROWS:,}")
    _check_numbers_agree(rows)
    _check_no_repeats(rows)
    if {row.get("shipped", "").lower() for _, row in rows} == {"x", ""}:  # a column of ticks
        rows = [
            (line, row | {"shipped": "no"} if row.get("shipped") == "" else row)
            for line, row in rows
        ]
    results = [_result(*row) for row in rows]
    return results, [name for name in rows[0][1] if name not in (*REQUIRED, "shipped")]


def column_name(heading: str) -> str:
    return " ".join(heading.split()).lower()


def _rows(text: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None).readlines()
    first, separator, heading = _find_heading(lines)
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
    for raw in reader:
        line, cells = first + reader.line_num, [" ".join(cell.split()) for cell in raw]
        if not any(cells) or [cell.lower() for cell in cells] == heading:
            continue
        if any(cells[len(heading) :]):
            raise ResultsFileError(
                f"line {line} has more cells than the heading; quote any that contain '{separator}'"
            )
        row = {name: cell for name, cell in zip_longest(heading, cells, fillvalue="") if name}
        if row["experiment"].lower().rstrip(":") in SUMMARY_ROWS:
            raise ResultsFileError(f"line {line} looks like a total, not an experiment; remove it")
        yield line, row


def _find_heading(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns, which also shows the separator."""
    closest: list[str] = []
    for number, line in enumerate(lines[:100]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [column_name(cell) for cell in cells]
            found = [name for name in REQUIRED if name in names]
            if len(found) == len(REQUIRED):
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise ResultsFileError(f"the column {quoted(repeated[0])} is there twice")
                return number, separator, names
            closest = max(closest, found, key=len)
    missing = ", ".join(name for name in REQUIRED if name not in closest)
    raise ResultsFileError(
        f"it needs a heading with experiment, effect and se, but lacks {missing}"
    )


def _check_numbers_agree(rows: list[Row]) -> None:
    """Decimal commas and percent signs are fine, unless the file leaves their meaning open."""
    cells = [(line, row[name]) for line, row in rows for name in ("effect", "se") if row[name]]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    if commas and (
        any("." in cell for _, cell in cells)
        or all(THOUSANDS_OR_DECIMAL.fullmatch(cell) for _, cell in commas)
    ):
        line, cell = commas[0]
        raise ResultsFileError(
            f"line {line}: the comma in {quoted(cell)} may mark decimals or thousands; "
            "write numbers like 1234.5"
        )
    plain = [(line, cell) for line, cell in cells if not cell.endswith("%") and cell.strip("0.,")]
    if plain and any(cell.endswith("%") for _, cell in cells):
        line, cell = plain[0]
        raise ResultsFileError(
            f"line {line}: {quoted(cell)} has no % sign, though other numbers do"
        )


def _check_no_repeats(rows: list[Row]) -> None:
    first_lines: dict[tuple[str, ...], int] = {}
    for line, row in rows:
        identity = tuple(
            cell for name, cell in row.items() if name not in ("effect", "se", "shipped")
        )
        if row["experiment"] and first_lines.setdefault(identity, line) != line:
            raise ResultsFileError(
                f"line {line} repeats {quoted(row['experiment'])} of line {first_lines[identity]}; "
                "remove it, or tell them apart by name or in a column"
            )


def _result(line: int, row: dict[str, str]) -> Result:
    if not row["experiment"]:
        raise ResultsFileError(f"line {line} names no experiment")
    effect, error = _number(line, row, "effect"), _number(line, row, "se")
    if error < 1e-15:
        raise ResultsFileError(f"line {line}: se must be above 0, not {quoted(row['se'])}")
    answer = row.get("shipped", "yes" if effect / error > SHIPPED_AT else "no").lower()
    if answer not in YES | NO:
        raise ResultsFileError(
            f"line {line}: shipped must be yes or no, not {quoted(row['shipped'])}"
        )
    return Result(
        experiment=row["experiment"],
        metric=row.get("metric") or None,
        effect=effect,
        se=error,
        shipped=answer in YES,
        tags={
            name: cell for name, cell in row.items() if name not in (*REQUIRED, "shipped", "metric")
        },
    )


def _number(line: int, row: dict[str, str], column: str) -> float:
    match = NUMBER.fullmatch(row[column].replace("\N{MINUS SIGN}", "-"))
    value = float(match[1].replace(",", ".")) if match else math.nan
    if not match or not abs(value) < 1e15:
        raise ResultsFileError(f"line {line}: {column} must be a number, not {quoted(row[column])}")
    return value / 100 if match[2] else value
