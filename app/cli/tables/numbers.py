"""Numbers with decimal commas, thousands separators, currency signs or percent signs."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from ...errors import quoted
from .table import TableError

Mark: TypeAlias = Literal[".", ","]

LARGEST = 1e15
MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "null"}
MISSING |= {"none", "\\n"}
ENOUGH_TO_TELL = 10

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF)"
_DECORATED = re.compile(
    rf"(?P<sign>[-+]?) ?{_CURRENCY}? ?(?P<digits>[-+]?[0-9.,][0-9.,' ]*?(?:[eE][-+]?[0-9]+)?)"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?"
)
_SPELLINGS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
    "\N{RIGHT SINGLE QUOTATION MARK}",
    "--   '",
)
_EITHER_MARK = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DIGITS = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_numeric(cell: str) -> bool:
    return any(map(str.isdigit, _parts(cell)[0]))


class Numbers:
    """Reads some cells of one file, whose spelling shows what their points and commas mean.

    `place` names the line of a cell by its index, for a message. `alike` says that the cells are
    all one quantity, and so written to the same precision.
    """

    def __init__(
        self,
        cells: Sequence[str],
        place: Callable[[int], str],
        separator: str,
        mark: Mark | None,
        *,
        alike: bool = True,
    ) -> None:
        self._cells, self._place, self._alike = cells, place, alike
        self.mark = mark or self._find_mark(separator)

    def read(self, cell: str) -> float | None:
        if self.mark == "." and _PLAIN.fullmatch(cell):
            return float(cell)
        digits, percent = _parts(cell)
        if not _DIGITS[self.mark].fullmatch(digits):
            return None
        try:
            value = float(re.sub(rf"[^-+0-9eE{self.mark}]", "", digits).replace(",", "."))
        except ValueError:
            return None
        return (value / 100 if percent else value) if abs(value) < LARGEST else None

    def require(self, cell: str, what: str) -> float:
        """`what` is the cell's line and column."""
        if (value := self.read(cell)) is not None:
            return value
        other = "," if self.mark == "." else "."
        if _DIGITS[other].fullmatch(_parts(cell)[0]) and other in cell and is_numeric(cell):
            raise TableError(
                f"{what}: the '{other}' in {quoted(cell)} may mark decimals or thousands, "
                f"since other numbers have '{self.mark}' for decimals; write them all one way"
            )
        raise TableError(f"{what} must be a number, not {quoted(cell)}")

    def values(self) -> list[float]:
        """Every cell's, and NaN where it is missing."""
        values = list(map(self.read, self._cells))
        return [self._missing(n) if value is None else value for n, value in enumerate(values)]

    def _missing(self, index: int) -> float:
        cell = self._cells[index]
        return math.nan if is_missing(cell) else self.require(cell, self._place(index))

    def _find_mark(self, separator: str) -> Mark:
        """1,234 could be either, so the first number that cannot decides."""
        unsure: dict[str, int] = {}
        for index, cell in enumerate(self._cells):
            if "." in cell or "," in cell:
                digits = _parts(cell)[0]
                if _EITHER_MARK.fullmatch(digits):
                    unsure.setdefault(digits, index)
                elif any(map(str.isdigit, digits)):
                    if _DIGITS["."].fullmatch(digits):
                        return "."
                    if _DIGITS[","].fullmatch(digits):
                        return ","
        marks = {digits[-4] for digits in unsure}
        if self._alike and len(marks) == 1 and self._are_thousands(list(unsure)):
            return "," if "." in marks else "."
        if not marks or (marks == {"."} and separator != ";"):
            return "."
        digits, index = min(unsure.items(), key=lambda each: "," not in each[0])
        raise TableError(
            f"{self._place(index)}: the '{digits[-4]}' in {quoted(self._cells[index])} may mark "
            "decimals or thousands; say which marks decimals with --decimal . or --decimal ,"
        )

    def _are_thousands(self, unsure: Sequence[str]) -> bool:
        """Decimals are padded with zeros always or never: 3,300 beside 950 is neither."""
        if len(unsure) < ENOUGH_TO_TELL or not any(each.endswith("0") for each in unsure):
            return False
        whole = {digits for cell in set(self._cells) if (digits := _parts(cell)[0]).isdigit()}
        return bool(whole - {"0"}) and max(map(len, whole)) <= 3


def check_percent_signs(cells: Sequence[str], place: Callable[[int], str]) -> None:
    """Beside 5%, a 3 could be 3% or 300%."""
    if any("%" in cell for cell in cells):
        for index, cell in enumerate(cells):
            if "%" not in cell and _parts(cell)[0].strip("0.,+-"):
                raise TableError(
                    f"{place(index)}: {quoted(cell)} has no % sign, though other numbers do"
                )


def _parts(cell: str) -> tuple[str, bool]:
    """Its sign and digits, which are empty if it is no number; and whether it is a percentage."""
    cell = cell.translate(_SPELLINGS).removeprefix("'")
    if cell.endswith("-"):  # as SAP writes it
        cell = f"-{cell[:-1]}"
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
        cell = f"-{cell[1:-1]}"
    match = _DECORATED.fullmatch(cell) if len(cell) < 100 else None
    return (match["sign"] + match["digits"], bool(match["percent"])) if match else ("", False)
