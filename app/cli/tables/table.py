"""A file's heading and rows, whatever its separator and whatever stands above or below them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import TypeAlias

from ...errors import InvalidError, quoted

SEPARATORS = "\t;|,"  # on a tie the first wins, since cells often hold commas
LINES_SEARCHED = 100
REMARK = re.compile(r"#|```|\S+ +\S+ +\S|.*: ")

Row: TypeAlias = tuple[int, list[str]]  # its line, and a cell for each heading
Score: TypeAlias = Callable[[Sequence[str]], int]  # how much some cells look like the heading


class TableError(InvalidError):
    """Reads on from the file's name."""


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """The same for names that differ only in letter case or spacing."""
    return tidy(text).casefold()


def words(heading: str) -> tuple[str, ...]:
    """The same for `isShipped`, `is_shipped` and `Is shipped?`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)", " ", tidy(heading))
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


class Table:
    def __init__(self, content: bytes, score: Score | None) -> None:
        self._content = content
        top = list(islice(self._lines(), LINES_SEARCHED))
        if not any(line.strip() for line in top):
            raise TableError("it is empty")
        self._above, self.separator = _find_by_score(top, score) if score else _find_by_shape(top)
        self.heading_line, cells = next(self._records())
        self.headings = [tidy(cell) for cell in cells]
        for name, count in Counter(map(folded, self.headings)).items():
            if name and count > 1:
                raise TableError(
                    f"line {self.heading_line}: the column {quoted(name)} is there twice"
                )

    @property
    def line_count(self) -> int:
        return self._content.count(b"\n")

    def find(self, heading: str) -> int | None:
        names = [folded(each) for each in self.headings]
        return names.index(folded(heading)) if folded(heading) in names else None

    def column(self, heading: str, option: str) -> int:
        """The one that an option names."""
        if (index := self.find(heading)) is None:
            names = ", ".join(map(quoted, islice(filter(None, self.headings), 12)))
            raise TableError(f"it has no column {quoted(heading)} for {option}; it has {names}")
        return index

    def rows(self) -> Iterator[Row]:
        """Leaves out empty rows, repeats of the heading, comments, and remarks at the end."""
        width, first = len(self.headings), self.headings[0].casefold()
        remarks: list[Row] = []
        for line, raw in islice(self._records(), 1, None):
            cells = list(map(str.strip, raw))
            if len(cells) != width:
                if any(cells[width:]):
                    raise TableError(
                        f"line {line} has more cells than the heading; "
                        f"quote any that contain {self.separator!r}"
                    )
                cells = (cells + [""] * width)[:width]
            if not cells[-1] and not any(cells[1:]) and (not cells[0] or REMARK.match(cells[0])):
                if cells[0] and not cells[0].startswith("#"):
                    remarks.append((line, cells))
            elif cells[0].casefold() != first or not self._is_heading(cells):
                if remarks:  # not at the end after all
                    yield from remarks
                    remarks = []
                yield line, cells

    def _is_heading(self, cells: Sequence[str]) -> bool:
        return all(folded(a) == folded(b) for a, b in zip(cells, self.headings, strict=True))

    def _lines(self) -> Iterator[str]:
        try:
            yield from io.TextIOWrapper(io.BytesIO(self._content), encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise TableError("it is not UTF-8 text; save it as CSV UTF-8") from None

    def _records(self) -> Iterator[Row]:
        """From the heading on."""
        lines = islice(self._lines(), self._above, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield self._above + reader.line_num, cells
        except csv.Error as error:
            line = self._above + reader.line_num
            raise TableError(f"line {line} is not valid CSV: {error}") from None


def read_table(path: Path, max_bytes: int, score: Score | None = None) -> Table:
    """Without `score`, the heading is the first row that is as wide as the table."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise TableError(f"it cannot be read: {error.strerror}") from None
    if len(content) > max_bytes:
        raise TableError(f"it is over the limit of {max_bytes >> 20} MB")
    return Table(content, score)


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # one huge cell: not this separator
        return []
    return [cell.strip() for cell in cells]


def _find_by_score(lines: list[str], score: Score) -> tuple[int, str]:
    places = [(n, each) for n, line in enumerate(lines) if line.strip() for each in SEPARATORS]
    return max(places, key=lambda place: score(_split(lines[place[0]], place[1])))


def _find_by_shape(lines: list[str]) -> tuple[int, str]:
    found = []
    for separator in SEPARATORS:
        rows = [(n, _split(line, separator)) for n, line in enumerate(lines)]
        rows = [(n, cells) for n, cells in rows if sum(map(bool, cells)) > 1]
        filled = Counter(sum(map(bool, cells)) for _, cells in rows).most_common(1)
        for (number, cells), (_, below) in pairwise(rows):
            corner = not cells[0]  # an index column often has no heading
            is_full = sum(map(bool, cells)) + corner >= max(filled[0][0], sum(map(bool, below)))
            if is_full and any(re.match(r"\W*\d", cell) for cell in below):
                found.append((len(rows) - number, number, separator))
                break
    if not found:
        raise TableError(
            "it needs a heading and rows of numbers below it, separated by commas, "
            "semicolons or tabs"
        )
    return max(found, key=lambda each: each[0])[1:]
