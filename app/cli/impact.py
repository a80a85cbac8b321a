"""`banditd impact`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..config.errors import printable
from .options import AsJson
from .terminal import amount, fail, print_json, print_table

if TYPE_CHECKING:
    from ..schemas.impact import Impact


def impact(
    file: Annotated[Path, typer.Argument(help="A CSV: experiment, effect, se, and maybe shipped.")],
    by: Annotated[str | None, typer.Option(help="A column to group by.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add up the effects of past experiments, corrected for the winner's curse."""
    from ..analysis.impact import impact_of
    from .results_file import ResultsFileError, column_name, read_results

    try:
        results, columns = read_results(file)
    except ResultsFileError as error:
        fail(f"{file}: {error}.")
    if by and column_name(by) not in columns:
        fail(f"{file} has no column '{by}' to group by; it has {', '.join(columns) or 'none'}.")
    (print_json if as_json else _print_impact)(impact_of(results, by and column_name(by)))


def _print_impact(impact: "Impact") -> None:
    for group in impact.groups:
        if len(impact.groups) > 1:
            title = " / ".join(dict.fromkeys(filter(None, [group.metric, group.group])))
            typer.secho(printable(title) or "(blank)", bold=True)
        print_table(
            ["Experiment", "Shipped", "Effect", "SE", "Shrunken"],
            (
                [
                    each.experiment,
                    "yes" if each.shipped else "",
                    *(amount(x) for x in (each.effect, each.se, each.shrunken)),
                ]
                for each in group.results
            ),
            text_columns=2,
        )
        typer.echo(
            f"\nShipped {group.shipped} of {group.experiments}. Naive sum: {amount(group.naive)}. "
            f"Corrected: {amount(group.estimate)} "
            f"(95%: {amount(group.low)} to {amount(group.high)})."
        )
        for note in group.notes:
            typer.echo(f"Note: {printable(note)}")
        typer.echo()
