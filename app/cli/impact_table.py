"""Cumulative impact, as `banditd impact` prints it."""

import typer

from ..config.errors import printable
from ..service.reporting.models import Impact
from .terminal import amount, print_table


def print_impact(impact: Impact) -> None:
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
