"""Every way to read one cell as a time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, datetime, time, timedelta
from typing import Literal, TypeAlias

from .table import folded

Order: TypeAlias = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = "dmy", "mdy", "ymd"

MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
MONTHS += ["september", "october", "november", "december"]
MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(MONTHS, 1) for size in (3, 4, None)}
FIRST_SHORT_YEAR = 1950

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|[a-z]*day)?\b\.?,? ?")
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)?"
    r" ?(?:utc|gmt)? ?(z|[-+]\d\d(?::?\d\d)?)?$"
)
_COUNT = re.compile(r"(?:([^\W\d_]+)[ _.-]*)?(-?\d{1,15}(?:\.0+)?|\d{3,15}\.\d+)")
_YEAR_FIRST = re.compile(r"(?:fy ?)?(\d{4})[-/., ]*(week|wk|kw|cw|[wqm]) ?(\d\d?)")
_YEAR_LAST = re.compile(r"(week|wk|kw|cw|[wq]) ?(\d\d?)[-/., ]+(?:fy ?)?(\d{4})")
_WEEK_OF = re.compile(r"^(?:week (?:of|starting|commencing|ending)|w/[ce]):? ")
_RANGE = re.compile(r"(\d{4}-\d\d-\d\d)(?:/| - | to | \N{EN DASH} )\d{4}-\d\d-\d\d")
_UNIX_TIME = re.compile(r"(1\d{9})(?:000|\.0+)?")


@dataclass(frozen=True, order=True)
class Count:
    """A time that is only a number: 1989, or day 91."""

    number: float
    label: str = ""


Time: TypeAlias = datetime | Count


def readings(cell: str) -> dict[Order, Time]:
    """What it is under each order of day, month and year that makes sense of it."""
    if _ISO_DAY.fullmatch(cell):  # by far the commonest, so it is worth a short cut
        with suppress(ValueError):
            return dict.fromkeys(ORDERS, datetime.fromisoformat(cell))
    if seconds := _UNIX_TIME.fullmatch(cell):
        return dict.fromkeys(ORDERS, datetime.fromtimestamp(int(seconds[1]), UTC))
    text = _bare(cell)
    clock = _CLOCK.search(text)
    day = text[: clock.start()] if clock else text
    found: dict[Order, Time] = {}
    for order in ORDERS:
        with suppress(ValueError, KeyError, OverflowError):
            date = _date(day, order)
            found[order] = _at(date, clock) if clock else date
    count = _COUNT.fullmatch(text)
    if not found and count and count[1] not in MONTH_NUMBERS:
        return dict.fromkeys(ORDERS, Count(float(count[2]), count[1] or ""))
    return found


def is_date(cell: str) -> bool:
    return any(isinstance(each, datetime) for each in readings(cell).values())


def duration(cell: str, start: datetime) -> timedelta:
    """Of the day, week, month or quarter that the cell names. A time of day is an instant."""
    text = _bare(cell)
    if _CLOCK.search(text) or _UNIX_TIME.fullmatch(text):
        return timedelta(milliseconds=1)
    is_period = _YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text)
    if is_period and "w" in text:
        return timedelta(weeks=1)
    if not is_period and len(re.findall(r"\d+|[^\W\d]+", text)) != 2:
        return timedelta(days=1)
    years, month = divmod(start.month - 1 + (3 if is_period and "q" in text else 1), 12)
    return start.replace(year=min(start.year + years, MAXYEAR), month=month + 1) - start


def _bare(cell: str) -> str:
    """Without what does not change its place in time. A range of days stands for its first."""
    text = _WEEK_OF.sub("", folded(cell[:100]).removeprefix("'"))
    return _RANGE.sub(r"\1", _WEEKDAY.sub("", text).strip(" ,"))


def _date(text: str, order: Order) -> datetime:
    if match := _YEAR_FIRST.fullmatch(text):
        return _period(int(match[1]), match[2], int(match[3]))
    if match := _YEAR_LAST.fullmatch(text):
        return _period(int(match[3]), match[1], int(match[2]))
    if re.fullmatch(r"\d{8}", text):
        year_first = text[:2] in ("19", "20") and text[4:6] <= "12"
        cuts = (4, 6) if year_first else (2, 4)
        text = f"{text[: cuts[0]]}-{text[cuts[0] : cuts[1]]}-{text[cuts[1] :]}"
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b| of\b", "", text))
    if names := [part for part in parts if not part.isdigit()]:
        (name,) = names
        return _with_month_name(MONTH_NUMBERS[name], [n for n in parts if n != name], text)
    match [len(part) for part in parts]:
        case [4, 1 | 2] if not text.endswith(".0"):
            return datetime(int(parts[0]), int(parts[1]), 1)
        case [1 | 2, 4]:
            return datetime(int(parts[1]), int(parts[0]), 1)
        case [4, 1 | 2, 1 | 2]:
            order = "ymd"
        case [1 | 2, 1 | 2, 2]:
            pass
        case [1 | 2, 1 | 2, 4] if order != "ymd":
            pass
        case _:
            raise ValueError(text)
    part = dict(zip(order, parts, strict=True))
    return datetime(_year(part["y"]), int(part["m"]), int(part["d"]))


def _with_month_name(month: int, numbers: list[str], text: str) -> datetime:
    match numbers:
        case [year] if len(year) == 4 or re.fullmatch(r"[a-z]{3}(-| ')\d\d", text):  # Jan-24
            return datetime(_year(year), month, 1)
        case [year, day] if len(year) == 4:
            return datetime(int(year), month, int(day))
        case [day, year]:
            return datetime(_year(year), month, int(day))
    raise ValueError(text)


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    short = FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100
    return int(digits) if len(digits) == 4 else short


def _period(year: int, kind: str, number: int) -> datetime:
    if "w" in kind:
        return datetime.fromisocalendar(year, number, 1)
    return datetime(year, 3 * number - 2 if kind == "q" else number, 1)


def _at(date: datetime, clock: re.Match[str]) -> datetime:
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4] == "pm")
    zone = time.fromisoformat(f"00:00{clock[5].upper()}").tzinfo if clock[5] else None
    return datetime.combine(date, time(hour, minute, second, tzinfo=zone))
