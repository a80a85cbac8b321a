"""What a sheet says was shipped."""

import re
from collections.abc import Iterator, Sequence

from ...errors import quoted
from ..tables.numbers import is_missing
from ..tables.table import TableError, words
from ..tables.time_spellings import is_date
from .sheet import Sheet

SHIPPED = {"shipped", "ship", "ship it", "launched", "launch", "released", "rolled out", "rollout"}
SHIPPED |= {"roll out", "deployed", "implemented", "adopted"}
NOT_SHIPPED = {f"{no} {yes}" for yes in SHIPPED for no in ("not", "no", "do not", "don't")}
NOT_SHIPPED |= {"rolled back", "rollback", "roll back", "reverted", "revert", "killed", "kill"}
NOT_SHIPPED |= {"abandoned", "rejected", "dropped", "discarded", "stopped", "iterate", "unshipped"}
NOT_SHIPPED |= {"inconclusive", "lost", "flat", "kept control", "keep control", "cancelled"}
YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "✓", "✔", "✅", "☑"}
NO = {"0", "0.0", "0,0", "false", "f", "no", "n", "-", "✗", "✘", "❌", "☐"}
DECISION_WORDS = {"decision", "status", "outcome", "result", "action", "verdict", "state"}
MENTIONS_SHIPPING = re.compile("|".join(sorted(SHIPPED)))


def read_shipped(sheet: Sheet) -> set[int] | None:
    """The numbers of the shipped lines, or None if the sheet does not say."""
    columns = _shipped_columns(sheet)
    answers = [_shipped_lines(sheet, column) for column in columns]
    for column, other in zip(columns, answers, strict=True):
        if differing := other ^ answers[0]:
            one, another = (quoted(sheet.headings[n]) for n in (columns[0], column))
            raise TableError(
                f"line {min(differing)}: {one} and {another} disagree; "
                "say which tells what was shipped with --shipped"
            )
    if columns:
        sheet.roles["shipped"] = columns[0]
    return answers[0] if answers else None


def dates_note(sheet: Sheet) -> Iterator[str]:
    if _has_shipping_dates(sheet, sheet.roles["shipped"]):
        yield f"A result counts as shipped if it has a date in {quoted(sheet.heading('shipped'))}."


def guess_note(sheet: Sheet) -> str:
    yes_or_no = [n for n in sheet.tag_columns if {""} != sheet.values(n) <= YES | NO | {""}]
    name = quoted(sheet.headings[yes_or_no[0]]) if yes_or_no else None
    return (
        "Shipping is guessed, since no column says what was shipped: an experiment's best result "
        "counts if it is significant in the better direction. "
        + (f"If {name} says it, pass --shipped {name}." if name else "Add a column 'shipped'.")
    )


def _shipped_columns(sheet: Sheet) -> Sequence[int]:
    """`Launched` may hold start dates, and `Status` may say only that an experiment is over."""
    if sheet.named_shipped is not None:
        return [sheet.named_shipped]
    return [
        n
        for n in sheet.shipped_columns
        if words(sheet.headings[n])[-1] == "shipped"
        or sheet.values(n) & (YES | NO | SHIPPED | NOT_SHIPPED)
        or _has_shipping_dates(sheet, n)
    ] or [
        n
        for n in sheet.tag_columns
        if DECISION_WORDS & {*words(sheet.headings[n])}
        and set(map(plain, sheet.values(n))) & SHIPPED
    ]


def _has_shipping_dates(sheet: Sheet, column: int) -> bool:
    """Every experiment has a start, so dates on only some of them are not that."""
    cells = {line.cells[column] for line in sheet.lines if not line.is_control}
    filled = {cell for cell in cells if not is_missing(cell)}
    is_not_start = filled != cells or {"ship", "shipped"} & {*words(sheet.headings[column])}
    return bool(filled and is_not_start) and all(map(is_date, filled))


def _shipped_lines(sheet: Sheet, column: int) -> set[int]:
    if _has_shipping_dates(sheet, column):
        return {line.number for line in sheet.lines if not is_missing(line.cells[column])}
    yes, no = YES | SHIPPED, NO | NOT_SHIPPED
    lines = [line for line in sheet.lines if line.cells[column] or not line.is_control]
    answers = {line.number: plain(line.cells[column]) for line in lines}
    arms = {plain(line["arm"]) for line in sheet.lines} - yes - no - {""}
    for line in lines:
        if answers[line.number] in arms:  # the column names the variation that was shipped
            answers[line.number] = "yes" if answers[line.number] == plain(line["arm"]) else "no"
    if DECISION_WORDS & {*words(sheet.headings[column])}:  # its other states are endless
        no |= {each for each in answers.values() if not MENTIONS_SHIPPING.search(each)} - yes
    only_ticks = not no & {*answers.values()} and yes & {*answers.values()}
    for line in lines:
        if answers[line.number] not in yes | no and (answers[line.number] or not only_ticks):
            raise TableError(
                f"line {line.number}: {sheet.headings[column]} must be yes or no, "
                f"not {quoted(line.cells[column])}"
            )
    return {number for number, answer in answers.items() if answer in yes}


def plain(cell: str) -> str:
    return cell.casefold().replace("_", " ").rstrip("!.\N{VARIATION SELECTOR-16}")
