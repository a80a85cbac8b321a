"""Reading past experiments' results from a CSV file, as teams keep them and tools export them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import quoted
from ...schemas.impact import Result
from ..tables.numbers import Mark
from ..tables.table import TableError, folded
from .decisions import dates_note, guess_note, read_shipped
from .directions import read_directions
from .measurements import Measurements
from .sheet import Line, Sheet
from .totals import check_totals

SHIPPED_AT = 1.96  # standard errors, when it must be guessed


def read_results(
    path: Path, by: str | None = None, shipped_column: str | None = None, mark: Mark | None = None
) -> tuple[list[Result], list[str]]:
    """The results in the file's order, and notes on whatever the file left to be worked out."""
    sheet = Sheet(path, by, shipped_column)
    for line in sheet.lines:
        if not line["experiment"]:
            raise TableError(f"line {line.number} names no experiment")
    measurements = Measurements(sheet, mark)
    total_notes = list(check_totals(sheet, measurements))
    shipped, directions = read_shipped(sheet), read_directions(sheet)
    notes = [guess_note(sheet), *sheet.assume_arms()] if shipped is None else [*dates_note(sheet)]
    tags = {folded(sheet.headings[n]): n for n in [*sheet.tag_columns, sheet.by] if n is not None}

    results: dict[int, Result] = {}
    marked_whole: list[str] = []
    experiments = sheet.experiments(sheet.lines)
    for lines in experiments:
        _check_no_repeats(lines)
        control = _control(lines, measurements)
        treatments = [line for line in lines if line is not control]
        for line in treatments:
            effect, error = measurements.of(line, control)
            results[line.number] = Result(
                experiment=line["experiment"],
                arm=line["arm"] or None,
                treatments=len(treatments),
                metric=line["metric"] or None,
                better=directions.get(line.number),
                effect=effect,
                se=error,
                shipped=line.number in (shipped or ()),
                tags={name: line.cells[column] for name, column in tags.items()},
            )
        arms = [results[line.number] for line in treatments]
        if shipped is None:
            _ship_the_best([arm for arm in arms if _gain(arm) / arm.se > SHIPPED_AT])
        elif len(arms) > 1 and all(arm.shipped for arm in arms):  # the mark is the experiment's
            _ship_the_best(arms)
            marked_whole.append(arms[0].experiment)
        else:
            _check_one_shipped([line for line in lines if line.number in shipped])
    if marked_whole:
        more = len(marked_whole) - 1
        names = quoted(marked_whole[0]) + f" and {more:,} more" * (more > 0)
        notes.append(
            f"The shipped variation is guessed for {names}: all are marked as "
            "shipped, so only the best counts. If users got another, mark only that one."
        )
    if not results:
        raise TableError("it has only controls, and nothing to compare with them")
    notes += [*measurements.notes(), *total_notes, *_repeat_notes(sheet, experiments)]
    return [results[number] for number in sorted(results)], notes


def _control(lines: Sequence[Line], measurements: Measurements) -> Line | None:
    """Named so or, without such a name, the A or 0 that has no effect of its own."""
    named = [line for line in lines if line.is_control]
    first = [line for line in lines if line["arm"].casefold() in ("a", "0") and len(lines) > 1]
    for line in named + first:
        if not any(line.has(role) for role in ("effect", "low", "interval", "arm_users")):
            return line
        is_exact = not any(measurements.read(line[role]) for role in ("se", "low", "high"))
        if measurements.read(line["effect"]) == 0 and (line in named or is_exact):
            return line
    return None


def _gain(result: Result) -> float:
    return -result.effect if result.better == "lower" else result.effect


def _ship_the_best(arms: Sequence[Result]) -> None:
    best = max(arms, key=_gain, default=None)
    for arm in arms:
        arm.shipped = arm is best


def _check_one_shipped(shipped: Sequence[Line]) -> None:
    if len(shipped) > 1:
        one, other = shipped[:2]
        raise TableError(
            f"lines {one.number} and {other.number} both ship {quoted(one['experiment'])}, as "
            f"{quoted(one['arm'])} and {quoted(other['arm'])}; mark only the one that users got"
        )


def _check_no_repeats(lines: Sequence[Line]) -> None:
    first: dict[str, Line] = {}
    for line in lines:
        if (twin := first.setdefault(folded(line["arm"]), line)) is not line:
            raise TableError(
                f"line {line.number} repeats {quoted(line['experiment'])} of line {twin.number}; "
                "remove it, or tell them apart by name or in a column such as 'variation'"
            )


def _repeat_notes(sheet: Sheet, experiments: Sequence[Sequence[Line]]) -> Iterator[str]:
    def group(line: Line) -> tuple[str, ...]:
        by = "" if sheet.by is None else line.cells[sheet.by]
        return line["experiment"], folded(line["metric"]), folded(by)

    ((name, *_), count), *_ = Counter(group(lines[0]) for lines in experiments).most_common(1)
    if count > 1:
        yield (
            f"{quoted(name)} counts as {count} experiments, since other columns tell its rows "
            "apart. If they are its variations, name that column 'variation'."
        )
