"""Cumulative impact, as `banditd impact` prints it."""

import typer

from ..config.errors import printable
from ..service.reporting.impact import Impact
from .terminal import print_table


def print_impact(impact: Impact) -> None:
    for group in impact.groups:
        if title := " / ".join(dict.fromkeys(filter(None, [group.metric, group.group]))):
            typer.secho(printable(title), bold=True)
        print_table(
            ["Experiment", "Shipped", "Effect", "SE", "Shrunken"],
            (
                [
                    each.experiment,
                    "yes" * each.shipped,
                    *(f"{x:.4g}" for x in (each.effect, each.se, each.shrunken)),
                ]
                for each in group.results
            ),
            text_columns=2,
        )
        typer.echo(
            f"\nShipped {group.shipped} of {group.experiments}. Naive sum: {group.naive:.4g}. "
            f"Corrected: {group.estimate:.4g} (95%: {group.low:.4g} to {group.high:.4g})."
        )
        for note in group.notes:
            typer.echo(f"Note: {printable(note)}")
        typer.echo()
