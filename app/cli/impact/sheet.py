"""A results file as text: each row's cells by role."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...errors import quoted
from ..tables.numbers import is_missing
from ..tables.table import TableError, folded, read_table, tidy, words
from .headings import candidates, find_roles, heading_score

MAX_BYTES = 5 << 20
MAX_ROWS = 50_000

CONTROL = re.compile(r"(control|ctrl|baseline|original)\b.*|.*\((control|baseline|original)\)")
ARM = re.compile(
    rf"[a-h]|((variation|variant|var|treatment|arm|test)[ _-]?\w|t\d)|{CONTROL.pattern}"
)
NAME_WITH_ARM = re.compile(
    r"(.*?[^\W_])[\W_]+((?:variation|variant|arm|treatment)[ _#-]+\w{1,2})[)\]]?", re.IGNORECASE
)
SEGMENT_WORDS = {"segment", "audience", "country", "region", "city", "market", "locale", "language"}
SEGMENT_WORDS |= {"platform", "device", "os", "browser", "channel", "site", "store", "branch", "id"}
SEGMENT_WORDS |= {"team", "surface", "page", "date", "week", "month", "quarter", "year", "period"}
SEGMENT_WORDS |= {"run", "round", "wave", "phase", "iteration"}
ROW_NUMBERS = {(), ("id",), ("row",), ("no",), ("index",), ("unnamed", "0")}


@dataclass(frozen=True)
class Line:
    number: int
    cells: list[str]
    roles: dict[str, int]  # shared by all lines

    def __getitem__(self, role: str) -> str:
        return self.cells[self.roles[role]] if role in self.roles else ""

    def has(self, *roles: str) -> bool:
        return not any(is_missing(self[role]) for role in roles)

    @property
    def is_control(self) -> bool:
        return bool(CONTROL.fullmatch(self["arm"].casefold()))


class Sheet:
    def __init__(self, path: Path, by: str | None, shipped: str | None) -> None:
        table = read_table(path, MAX_BYTES, heading_score)
        self.headings, self.separator = table.headings, table.separator
        self.roles = find_roles(self.headings)
        self.by = table.column(by, "--by") if by else None
        self.named_shipped = table.column(shipped, "--shipped") if shipped else None
        self.lines = [
            Line(number, list(map(tidy, cells)), self.roles)
            for number, cells in islice(table.rows(), MAX_ROWS + 1)
        ]
        if not 0 < len(self.lines) <= MAX_ROWS:
            count = f"over {MAX_ROWS:,}" if self.lines else 0
            raise TableError(f"it has {count} results; it needs 1 to {MAX_ROWS:,}")
        self.shipped_columns = candidates(self.headings).get("shipped", [])
        self.roles.pop("shipped", None)  # until its values bear the heading out
        if "arm" not in self.roles:
            self._find_arms()
        if "arm" not in self.roles:
            self._split_names()

    @property
    def tag_columns(self) -> list[int]:
        taken = set(self.roles.values())
        return [n for n, heading in enumerate(self.headings) if heading and n not in taken]

    def values(self, column: int) -> set[str]:
        return {line.cells[column].casefold() for line in self.lines}

    def heading(self, role: str) -> str:
        return self.headings[self.roles[role]]

    def assume_arms(self) -> Iterator[str]:
        """So that a guess does not ship one experiment twice. Yields a note if it does assume."""
        telling = [] if "arm" in self.roles else self._telling_columns()
        if telling and not any(
            n == self.by or SEGMENT_WORDS & {*words(self.headings[n])} for n in telling
        ):
            self.roles["arm"] = telling[0]
            yield (
                f"Rows of one experiment are read as its variations, named in "
                f"{quoted(self.heading('arm'))}. If they are not, group by that column."
            )

    def experiments(self, lines: Iterable[Line]) -> list[list[Line]]:
        """The rows that share a control: one experiment's arms, on one metric, in one segment."""
        found: dict[tuple[str, ...], list[Line]] = {}
        for line in lines:
            found.setdefault((folded(line["experiment"]), folded(line["metric"])), []).append(line)
        return [segment for rows in found.values() for segment in self._segments(rows)]

    def _segments(self, lines: list[Line]) -> Iterable[list[Line]]:
        """An arm that is there twice is told apart by other columns, such as a country."""
        if len(lines) == 1:
            return [lines]
        first: dict[str, Line] = {}
        columns, telling = self.tag_columns, set[int]()
        for line in lines:
            twin = first.setdefault(folded(line["arm"]), line)
            telling |= {n for n in columns if line.cells[n] != twin.cells[n]}
        found: dict[tuple[str, ...], list[Line]] = {}
        for line in lines:
            found.setdefault(tuple(line.cells[n] for n in sorted(telling)), []).append(line)
        return found.values()

    def _find_arms(self) -> None:
        """A column of any name whose values are those of arms."""
        for column in self._telling_columns():
            called = folded(self.headings[column]) in ("group", "version", "option", "condition")
            values = self.values(column) - {""}
            if called or any(map(CONTROL.fullmatch, values)) or all(map(ARM.fullmatch, values)):
                self.roles["arm"] = column
                return

    def _split_names(self) -> None:
        """`Checkout, variant B` beside `Checkout, variant C` is one experiment."""
        names = {line["experiment"] for line in self.lines}
        split = [match for name in names if (match := NAME_WITH_ARM.fullmatch(name[:200]))]
        stems = Counter(match[1] for match in split)
        if parts := {match[0]: match.groups() for match in split if stems[match[1]] > 1}:
            self.roles["arm"] = len(self.headings)
            self.headings.append("variation")
            for line in self.lines:
                name, arm = parts.get(line["experiment"], (line["experiment"], ""))
                line.cells[self.roles["experiment"]] = name
                line.cells.append(arm)

    def _telling_columns(self) -> list[int]:
        """Those that tell apart rows of one experiment and metric; a row's number only if alone."""
        tests = {(line["experiment"], line["metric"]) for line in self.lines}
        telling = [
            n
            for n in self.tag_columns
            if len({(x["experiment"], x["metric"], x.cells[n]) for x in self.lines}) > len(tests)
        ]
        return [n for n in telling if words(self.headings[n]) not in ROW_NUMBERS] or telling
