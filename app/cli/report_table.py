"""A report, as `banditd report` prints it."""

from typing import Any

import typer

from .terminal import amount, figure, print_table


def print_report(report: dict[str, Any]) -> None:
    binary = report["kind"] == "binary"
    view = report["metric"] + (" (lower is better)" if report["better"] == "lower" else "")
    view += f", segment {report['segment']}" if report["segment"] else ""
    typer.echo(f"{report['experiment']}: {report['status']}, {report['policy']}, on {view}")
    typer.echo(f"{report['units']:,} units, of which {report['pending_units']:,} are pending\n")
    print_table(
        [
            "Arm",
            "Weight",
            "Units",
            "Converted" if binary else "Total",
            "Rate",
            "P(best)",
            "Lift (95%)",
        ],
        (
            [
                arm["name"] + (" (retired)" if arm["retired"] else ""),
                f"{arm['weight']:.1%}",
                f"{arm['units']:,}",
                format(arm["total"], ",.0f" if binary else ",.2f"),
                figure(arm["rate"], ".2%") if binary else amount(arm["rate"]),
                figure(arm["probability_best"], ".1%"),
                "baseline" if arm["name"] == report["baseline"] else _lift(arm["lift"]),
            ]
            for arm in report["arms"]
        ),
    )
    verdict, checks = report["verdict"], report["checks"]
    typer.echo(f"\n{verdict['state'].replace('_', ' ').capitalize()}: {verdict['reason']}")
    if report["exploratory"]:
        typer.echo("This view is exploratory: among many views, some show a winner by chance.")
    if report["gain_over_even_split"] is not None:
        typer.echo(f"Gain over an even split: {report['gain_over_even_split']:+z,.1f}")
    if checks["speeds_differ"]:
        typer.echo("The arms convert at different speeds, so rates use only mature units.")
    typer.echo(
        f"Sample ratio p = {checks['sample_ratio']['p_value']:.2g}. Rewards: "
        + ", ".join(
            f"{checks[f'{kind}_rewards']:,} {kind}" for kind in ("late", "capped", "unassigned")
        )
    )


def _lift(lift: dict[str, float | None] | None) -> str:
    if lift is None:
        return "-"
    estimate, low, high = (
        "+inf" if lift[key] is None else f"{lift[key]:+z.1%}" for key in ("estimate", "low", "high")
    )
    return f"{estimate} ({low} to {high})"
