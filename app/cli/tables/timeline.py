"""A file's times in order. Which number is the day is settled by all of them, and never guessed."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time
from itertools import pairwise

from ...errors import quoted
from .table import TableError, tidy
from .time_spellings import ORDERS, Count, Order, Time, duration, readings


class Timeline:
    def __init__(self, lines: Mapping[str, int], order: Order | None) -> None:
        """`lines` has each spelling of a time, and the first line that it is on."""
        found = {text: readings(text) for text in lines}
        self._orders = _orders_that_fit(found, lines, [order] if order else ORDERS)
        times = {text: each[self._orders[0]] for text, each in found.items()}
        _check_one_kind(times, lines)
        _check_months_have_years(times, lines)
        spellings = {_instant(each): text for text, each in reversed(times.items())}
        ordered = [spellings[instant] for instant in sorted(spellings)]
        self.times = [times[text] for text in ordered]
        self.labels = _labels(self.times, ordered)
        indexes = {instant: index for index, instant in enumerate(sorted(spellings))}
        self.index_of = {text: indexes[_instant(each)] for text, each in times.items()}

    def first_from(self, text: str, option: str) -> int:
        """The index of the first time that is not before this one."""
        wanted = self._read(text, option)
        return bisect_left(self.times, _instant(wanted), key=lambda t: _as_seen(t, wanted))

    def first_after(self, text: str, option: str) -> int:
        """A day, week, month or quarter stands for all of it."""
        wanted = self._read(text, option)
        length = duration(text, wanted).total_seconds() if isinstance(wanted, datetime) else 1e-3
        beyond = _instant(wanted) + length
        return bisect_left(self.times, beyond, key=lambda t: _as_seen(t, wanted))

    def _read(self, text: str, option: str) -> Time:
        found = readings(text)
        # A date that can be read only one way need not be spelled as the file's are.
        meanings = {found[order] for order in self._orders if order in found} or {*found.values()}
        if len(meanings) > 1:
            raise TableError(
                f"{option} {quoted(text)} could have the day or the month first; "
                "write it as year-month-day"
            )
        if not meanings or type(wanted := meanings.pop()) is not type(self.times[0]):
            raise TableError(
                f"{option} {quoted(text)} is not a time like the file's, "
                f"which go from {self.labels[0]} to {self.labels[-1]}"
            )
        return wanted


def _orders_that_fit(
    found: Mapping[str, Mapping[Order, Time]], lines: Mapping[str, int], orders: Sequence[Order]
) -> Sequence[Order]:
    """All of which give the same times."""
    because = "--dates"
    for text, meanings in found.items():
        if not meanings:
            raise TableError(
                f"line {lines[text]}: {quoted(text)} is not a date or a number; "
                "write dates like 2025-12-31"
            )
        if not (left := [order for order in orders if order in meanings]):
            raise TableError(
                f"line {lines[text]}: {quoted(text)} has day and month in another order "
                f"than {because}"
            )
        if len(left) < len(orders):
            orders, because = left, f"{quoted(text)} of line {lines[text]}"

    def span(order: Order) -> float:
        instants = [_instant(meanings[order]) for meanings in found.values()]
        return max(instants) - min(instants)

    # 31/01/25 is not in 2031 if that scatters the file's times over more years.
    if "ymd" in orders and span("ymd") > min(map(span, orders)):
        orders = [order for order in orders if order != "ymd"]
    for text, meanings in found.items():
        if len({meanings[order] for order in orders}) > 1:
            options = " or ".join(f"--dates {order}" for order in orders)
            raise TableError(
                f"line {lines[text]}: {quoted(text)} is ambiguous, and no other date shows "
                f"which number is the day and which the month; say {options}"
            )
    return orders


def _check_one_kind(times: Mapping[str, Time], lines: Mapping[str, int]) -> None:
    def kind(of: Time) -> str | None:
        return of.label if isinstance(of, Count) else None

    for (earlier, one), (text, other) in pairwise(times.items()):
        if kind(one) != kind(other):
            raise TableError(
                f"line {lines[text]}: {quoted(text)} is another kind of time than "
                f"{quoted(earlier)} of line {lines[earlier]}"
            )


def _check_months_have_years(times: Mapping[str, Time], lines: Mapping[str, int]) -> None:
    """Jan-24 is a month. Beside Jan-25, Jan-26 and Feb-01 it is a day without its year."""
    short = {
        text: each.year * 12 + each.month
        for text, each in times.items()
        if isinstance(each, datetime) and len(text) == len("Jan-24") and text[0].isalpha()
    }
    months = sorted(set(short.values()))
    if any(later - earlier > 6 for earlier, later in pairwise(months)):
        text = next(iter(short))
        raise TableError(f"line {lines[text]}: {quoted(text)} needs its year, with four digits")


def _instant(of: Time) -> float:
    if isinstance(of, Count):
        return of.number
    return (of if of.tzinfo else of.replace(tzinfo=UTC)).timestamp()


def _as_seen(of: Time, by: Time) -> float:
    """A time without a zone means the file's own clock."""
    if isinstance(of, datetime) and isinstance(by, datetime) and not by.tzinfo:
        of = of.replace(tzinfo=None)
    return _instant(of)


def _labels(times: Sequence[Time], spellings: Sequence[str]) -> list[str]:
    dates = [each for each in times if isinstance(each, datetime)]
    if not dates:
        return [tidy(text) for text in spellings]
    if all(each.time() == time() for each in dates):
        return [each.date().isoformat() for each in dates]
    return [each.isoformat(" ") for each in dates]
