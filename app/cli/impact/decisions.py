"""What a sheet says was shipped, and which way is better."""

from collections.abc import Sequence

from ...errors import quoted
from ..tables.table import TableError, folded, words
from .sheet import Line, Sheet

SHIPPED = {"shipped", "ship", "ship it", "launched", "launch", "released", "rolled out", "rollout"}
SHIPPED |= {"roll out", "deployed", "implemented", "adopted"}
NOT_SHIPPED = {f"{no} {yes}" for yes in SHIPPED for no in ("not", "no", "do not", "don't")}
NOT_SHIPPED |= {"rolled back", "rollback", "roll back", "reverted", "revert", "killed", "kill"}
NOT_SHIPPED |= {"abandoned", "rejected", "dropped", "discarded", "stopped", "iterate", "unshipped"}
NOT_SHIPPED |= {"inconclusive", "lost", "flat", "kept control", "keep control", "cancelled"}
YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "✓", "✔", "✅", "☑"}
NO = {"0", "0.0", "0,0", "false", "f", "no", "n", "-", "✗", "✘", "❌", "☐"}
DECISION_WORDS = {"decision", "status", "outcome", "result", "action", "verdict", "state"}

LOWER = {"lower", "low", "less", "smaller", "down", "decrease", "min", "minimize", "minimise"}
HIGHER = {"higher", "high", "more", "bigger", "larger", "greater", "up", "increase", "max"}
HIGHER |= {"maximize", "maximise"}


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


def guess_note(sheet: Sheet) -> str:
    yes_or_no = [n for n in sheet.tag_columns if {""} != sheet.values(n) <= YES | NO | {""}]
    name = quoted(sheet.headings[yes_or_no[0]]) if yes_or_no else None
    return (
        "Shipping is guessed, since no column says what was shipped: an experiment's best result "
        "counts if it is significant in the better direction. "
        + (f"If {name} says it, pass --shipped {name}." if name else "Add a column 'shipped'.")
    )


def read_directions(sheet: Sheet) -> dict[int, str]:
    """Whether higher or lower is better, for each line. Empty if the sheet does not say."""
    role = next(
        (r for r in ("better", "lower_is_better", "higher_is_better") if r in sheet.roles), ""
    )
    if not role and (column := _direction_column(sheet)) is not None:
        role, sheet.roles["better"] = "better", column
    if not role:
        return {}
    stated = {x.number: _direction(sheet, x, role) for x in sheet.lines if x[role]}
    # A blank follows the metric's other rows.
    of_metric = {
        folded(x["metric"]): stated[x.number] for x in sheet.lines if x["metric"] and x[role]
    }
    blank = "lower" if role == "higher_is_better" and "lower" not in stated.values() else "higher"
    return {
        line.number: stated.get(line.number) or of_metric.get(folded(line["metric"]), blank)
        for line in sheet.lines
    }


def _shipped_columns(sheet: Sheet) -> Sequence[int]:
    """`Launched` may hold start dates, and `Status` may say only that an experiment is over."""
    if sheet.named_shipped is not None:
        return [sheet.named_shipped]
    return [
        n
        for n in sheet.shipped_columns
        if words(sheet.headings[n])[-1] == "shipped"
        or sheet.values(n) & (YES | NO | SHIPPED | NOT_SHIPPED)
    ] or [
        n
        for n in sheet.tag_columns
        if DECISION_WORDS & {*words(sheet.headings[n])}
        and set(map(_plain, sheet.values(n))) & SHIPPED
    ]


def _shipped_lines(sheet: Sheet, column: int) -> set[int]:
    yes, no = YES | SHIPPED, NO | NOT_SHIPPED
    lines = [line for line in sheet.lines if line.cells[column] or not line.is_control]
    answers = {line.number: _plain(line.cells[column]) for line in lines}
    arms = {_plain(line["arm"]) for line in sheet.lines} - yes - no - {""}
    for line in lines:
        if answers[line.number] in arms:  # the column names the variation that was shipped
            answers[line.number] = "yes" if answers[line.number] == _plain(line["arm"]) else "no"
    only_ticks = not no & {*answers.values()} and yes & {*answers.values()}
    for line in lines:
        if answers[line.number] not in yes | no and (answers[line.number] or not only_ticks):
            raise TableError(
                f"line {line.number}: {sheet.headings[column]} must be yes or no, "
                f"not {quoted(line.cells[column])}"
            )
    return {number for number, answer in answers.items() if answer in yes}


def _plain(cell: str) -> str:
    return cell.casefold().replace("_", " ").rstrip("!.\N{VARIATION SELECTOR-16}")


def _direction_column(sheet: Sheet) -> int | None:
    """`Direction` may also only repeat each effect's sign."""
    for column in sheet.tag_columns:
        said = {x.number: _said(x.cells[column]) for x in sheet.lines if x.cells[column]}
        if not (
            {"direction", "goal", "objective", "optimize"} & {*words(sheet.headings[column])}
            and said
            and all(said.values())
        ):
            continue
        falls = {x.number for x in sheet.lines if x["effect"].startswith(("-", "\N{MINUS SIGN}"))}
        lower = {number for number, direction in said.items() if direction == "lower"}
        if lower != falls or not 0 < len(lower) < len(said):
            return column
        if words(sheet.headings[column]) == ("direction",):
            raise TableError(
                f"{quoted(sheet.headings[column])} could be the way that is better, or the way "
                "that each effect went; name it 'better', or 'observed'"
            )
    return None


def _direction(sheet: Sheet, line: Line, role: str) -> str:
    cell = _plain(line[role])
    if role == "better" and (said := _said(cell)):
        return said
    if role != "better" and cell in YES | NO:
        return "lower" if (cell in YES) == (role == "lower_is_better") else "higher"
    expected = "higher or lower" if role == "better" else "yes or no"
    raise TableError(
        f"line {line.number}: {sheet.heading(role)} must be {expected}, not {quoted(line[role])}"
    )


def _said(cell: str) -> str | None:
    word = " ".join(words(cell.replace("↓", "down").replace("↑", "up"))).removesuffix(" is better")
    return "lower" if word in LOWER else "higher" if word in HIGHER else None
