"""`banditd impact`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ...config.errors import printable
from ...errors import InvalidError
from ..options import AsJson
from ..tables.options import READING, DecimalMark
from ..terminal import amount, fail, print_json, print_table, typed

if TYPE_CHECKING:
    from ...schemas.impact import Group, Impact


def impact(
    file: Annotated[
        Path,
        typer.Argument(help="A CSV of experiments: effects and how precise they are, or counts."),
    ],
    by: Annotated[str | None, Option(metavar="COLUMN", help="A column to group by.")] = None,
    as_json: AsJson = False,
    shipped: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Says what was shipped.",
            show_default="found",
            rich_help_panel=READING,
        ),
    ] = None,
    decimal: DecimalMark = None,
) -> None:
    """Add up the effects of past experiments, corrected for the winner's curse."""
    from ...analysis.impact import impact_of
    from ..tables.table import folded
    from .results_file import read_results

    by, shipped = by and folded(typed(by)), shipped and typed(shipped)
    try:
        results, notes = read_results(file, by, shipped, decimal)
    except InvalidError as error:
        fail(f"{file}: {error}.")
    found = impact_of(results, by)
    if as_json:
        for group in found.groups:
            group.notes[:0] = notes
        print_json(found)
    else:
        _print_impact(found, notes)


def _print_impact(impact: "Impact", notes: Sequence[str]) -> None:
    for note in notes:
        typer.secho(f"Note: {printable(note)}\n", fg="yellow")
    for group in impact.groups:
        title = " / ".join(dict.fromkeys(filter(None, [group.metric, group.group])))
        direction = "(lower is better)" if group.better == "lower" else ""
        if len(impact.groups) > 1 or direction:
            unnamed = f"({group.better} is better)" if group.better and not title else ""
            typer.secho(
                unnamed or printable(f"{title or '(blank)'} {direction}").strip(), bold=True
            )
        _print_group(group)


def _print_group(group: "Group") -> None:
    print_table(
        ["Experiment", "Shipped", "Effect", "SE", "Shrunken"],
        (
            [
                " / ".join(filter(None, [each.experiment, each.arm])),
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
