"""A row's effect and its standard error: as given, or from an interval, counts or a p-value."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from statistics import NormalDist
from typing import TypeAlias

from ...errors import quoted
from ...stats.impact import log_ratio
from ..tables.numbers import Mark, Numbers, check_percent_signs
from ..tables.table import TableError, words
from .headings import BOTH_COUNTS, OWN_COUNTS
from .sheet import Line, Sheet

Measurement: TypeAlias = tuple[float, float]  # an effect and its standard error

SMALLEST_ERROR = 1e-15
USUAL_LEVEL = 0.95
USUAL_LEVELS = {0.8, 0.85, 0.9, 0.95, 0.99}
ON_EFFECTS_SCALE = "effect", "se", "low", "high", "interval"
BETWEEN_BOUNDS = (
    r"\s*;\s*",
    r"\s+to\s+|\s*(?:\.\.+|~)\s*",
    r",\s+",
    r"(?<=[\d%])\s*[-\N{EN DASH}]\s*",
    r",",
    r"\s+",
)
PLUS_MINUS = re.compile(r"(?:±|\+/?-)\s*")


class Measurements:
    def __init__(self, sheet: Sheet, mark: Mark | None) -> None:
        self._sheet = sheet
        self._sources: Counter[str] = Counter()
        # Only the cells that will be read: a column beside `se` may be spelled any way.
        used = [
            (line, role, cell)
            for line in sheet.lines
            for role in self._roles_used(line)
            for cell in (_bounds(line[role]) if role == "interval" else [line[role]])
        ]
        scaled = [each for each in used if each[1] in ON_EFFECTS_SCALE]
        check_percent_signs([cell for *_, cell in scaled], lambda n: f"line {scaled[n][0].number}")
        used = [each for each in used if each[1] not in (*BOTH_COUNTS, *OWN_COUNTS)]
        self._numbers = Numbers(
            [cell for *_, cell in used],
            lambda n: f"line {used[n][0].number}",
            sheet.separator,
            mark,
            alike=False,
        )

    def of(self, line: Line, control: Line | None) -> Measurement:
        """`control` is the row of the experiment's control, if it has one."""
        roles = self._roles_used(line)
        if "se" in roles:
            measured = self.number(line, "effect"), self.number(line, "se")
            if measured[1] < SMALLEST_ERROR:
                raise TableError(
                    f"line {line.number}: se must be above 0, not {quoted(line['se'])}"
                )
            return measured
        if "low" in roles or "interval" in roles:
            return self._from_interval(line)
        if "p_value" in roles and not (control and control.has(*OWN_COUNTS)):
            return self._from_p_value(line)
        return self._from_counts(line, control)

    def number(self, line: Line, role: str, cell: str | None = None) -> float:
        name = self._sheet.heading(role) if role in line.roles else role
        return self._numbers.require(cell or line[role], f"line {line.number}: {name}")

    def read(self, cell: str) -> float | None:
        return self._numbers.read(cell)

    def notes(self) -> Iterator[str]:
        for source, count in self._sources.items():
            yield f"For {count:,} result{'s' * (count != 1)}, {source}."

    def _roles_used(self, line: Line) -> list[str]:
        effect = ["effect"] * line.has("effect")
        for roles in (("se",), ("low", "high"), ("interval",), BOTH_COUNTS, ("p_value",)):
            if line.has(*roles):
                return [*effect, *roles]
        if line.has(*OWN_COUNTS):
            return [*effect, *OWN_COUNTS]
        return [*effect, *["se"] * ("se" in line.roles)]

    def _from_interval(self, line: Line) -> Measurement:
        if line.has("low", "high"):
            role, bounds = "low", [self.number(line, "low"), self.number(line, "high")]
        else:
            role = "interval"
            bounds = [self.number(line, role, cell) for cell in _bounds(line[role])]
        if len(bounds) == 1:
            is_margin = {"margin", "moe"} & {*words(self._sheet.heading(role))}
            if not (is_margin or PLUS_MINUS.match(line[role])):
                raise TableError(
                    f"line {line.number}: write the interval {quoted(line[role])} like '1.2 to 3.4'"
                )
            bounds = [self.number(line, "effect") + side * bounds[0] for side in (-1, 1)]
        low, high = bounds
        effect = self.number(line, "effect") if line.has("effect") else (low + high) / 2
        if not (low <= effect <= high and high - low > SMALLEST_ERROR):
            raise TableError(
                f"line {line.number}: the interval must rise from its low end to its high end, "
                f"around the effect; it is {low:g} to {high:g}, and the effect {effect:g}"
            )
        level = self._level(line, role)
        self._sources[f"se comes from the interval, read as {100 * level:g}%"] += 1
        return effect, (high - low) / 2 / NormalDist().inv_cdf((1 + level) / 2)

    def _level(self, line: Line, role: str) -> float:
        if stated := re.search(r"(?<![\d.])[5-9]\d(\.\d+)?", self._sheet.heading(role)):
            return float(stated[0]) / 100
        return self._levels.get(line["level"], USUAL_LEVEL)

    @cached_property
    def _levels(self) -> dict[str, float]:
        """Some tools' "confidence level" is 1 less the p-value, which its odd values give away."""
        read = {
            cell: self.read(cell) or 0 for cell in {x["level"] for x in self._sheet.lines} if cell
        }
        levels = {cell: level / 100 if level > 1 else level for cell, level in read.items()}
        return levels if {*levels.values()} <= USUAL_LEVELS else {}

    def _from_p_value(self, line: Line) -> Measurement:
        effect, p_value = self.number(line, "effect"), self.read(line["p_value"])
        sides = 1 if {"one", "1"} & {*words(self._sheet.heading("p_value"))} else 2
        if p_value is None or not 1e-300 < p_value < 1 or p_value / sides == 0.5 or not effect:
            raise TableError(
                f"line {line.number}: no se follows from the p-value {quoted(line['p_value'])} and "
                f"the effect {quoted(line['effect'])}; give more digits, an interval or an se"
            )
        self._sources[f"se comes from the p-value, read as {('one', 'two')[sides - 1]}-sided"] += 1
        return effect, abs(effect / NormalDist().inv_cdf(p_value / sides))

    def _from_counts(self, line: Line, control: Line | None) -> Measurement:
        if line.has(*BOTH_COUNTS):
            theirs, ours = _counts(line, *BOTH_COUNTS[:2]), _counts(line, *BOTH_COUNTS[2:])
        elif line.has(*OWN_COUNTS) and control:
            theirs, ours = _counts(control, *OWN_COUNTS), _counts(line, *OWN_COUNTS)
        elif line.has(*OWN_COUNTS):
            raise TableError(
                f"line {line.number}: {quoted(line['experiment'])} has counts, "
                "but no row whose variation is 'control' to compare them with"
            )
        else:
            raise TableError(f"line {line.number} has no se, interval, p-value or counts")
        if line.has("effect"):
            self._sources["se comes from the counts"] += 1
            return self._on_the_scale_given(line, ours, theirs)
        self._sources["the effect is the log ratio of the rates, so 0.05 is about +5%"] += 1
        return log_ratio(*ours, *theirs, binary=True)

    def _on_the_scale_given(
        self, line: Line, ours: tuple[int, int], theirs: tuple[int, int]
    ) -> Measurement:
        """The effect may be a difference, a lift or a log ratio, as a fraction or in percent."""
        effect = self.number(line, "effect")
        rate, base = (conversions / users for conversions, users in (ours, theirs))
        logarithm, error = log_ratio(*ours, *theirs, binary=True)
        spread = math.sqrt(rate * (1 - rate) / ours[1] + base * (1 - base) / theirs[1])
        scales = [(math.expm1(logarithm), error * math.exp(logarithm)), (logarithm, error)]
        scales += [(rate - base, spread)] * (spread > 0)
        scales += [(100 * each, 100 * se) for each, se in scales if "%" not in line["effect"]]
        expected, error = min(scales, key=lambda scale: abs(scale[0] - effect))
        if abs(expected - effect) > error / 2:
            raise TableError(
                f"line {line.number}: the effect {quoted(line['effect'])} does not follow from the "
                f"counts, whose rates are {base:.2%} and {rate:.2%}; give an se or an interval"
            )
        return effect, error


def _bounds(cell: str) -> list[str]:
    """Two, unless it is a margin or is not understood."""
    if margin := PLUS_MINUS.match(cell):
        return [cell[margin.end() :]]
    splits = (re.split(between, cell.strip("[]() ")) for between in BETWEEN_BOUNDS)
    return next((parts for parts in splits if len(parts) == 2 and all(parts)), [cell])


def _counts(line: Line, users_role: str, conversions_role: str) -> tuple[int, int]:
    """Conversions and users. They are whole, so a mark before three digits is for thousands."""
    counts = []
    for role in (conversions_role, users_role):
        whole = re.fullmatch(r"(\d{1,3}(?:[,.' ]\d{3}){1,4}|\d{1,15})(?:[.,]00?)?", line[role])
        if not whole:
            raise TableError(
                f"line {line.number}: {role} must be a whole number, not {quoted(line[role])}"
            )
        counts.append(int(re.sub(r"\D", "", whole[1])))
    conversions, users = counts
    if not users or conversions > users:
        raise TableError(f"line {line.number} has {conversions:,} conversions of {users:,} users")
    return conversions, users
