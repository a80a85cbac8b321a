"""Which way a sheet says is better."""

from ...errors import quoted
from ..tables.table import TableError, folded, words
from .decisions import NO, YES, plain
from .sheet import Line, Sheet

LOWER = {"lower", "low", "less", "smaller", "down", "decrease", "min", "minimize", "minimise"}
HIGHER = {"higher", "high", "more", "bigger", "larger", "greater", "up", "increase", "max"}
HIGHER |= {"maximize", "maximise"}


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
        if lower != falls or not lower:
            return column
        heading = words(sheet.headings[column])
        if heading == ("direction",):
            raise TableError(
                f"{quoted(sheet.headings[column])} could be the way that is better, or the way "
                "that each effect went; name it 'better', or 'observed'"
            )
        if "direction" not in heading:  # a goal that every result met
            return column
    return None


def _direction(sheet: Sheet, line: Line, role: str) -> str:
    cell = plain(line[role])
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
