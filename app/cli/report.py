"""`banditd report`."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from .options import LOCAL_URL, AsJson, Url
from .terminal import amount, figure, print_json, print_table


def report(
    name: Annotated[str, typer.Argument(help="The experiment.")],
    metric: Annotated[str | None, typer.Option(show_default="the primary one")] = None,
    segment: Annotated[str | None, typer.Option(show_default="all units")] = None,
    baseline: Annotated[str | None, typer.Option(show_default="the control")] = None,
    url: Url = LOCAL_URL,
    as_json: AsJson = False,
) -> None:
    """Print a running service's report. Uses BANDITD_ANALYST_TOKEN or BANDITD_ADMIN_TOKEN."""
    from .remote import ask

    view = {"metric": metric, "segment": segment, "baseline": baseline}
    path = f"/experiments/{quote(name, safe='')}/report"
    params = {key: value for key, value in view.items() if value}
    found = ask(url, "ANALYST", "GET", path, having="verdict", params=params)
    (print_json if as_json else _print_report)(found)


def _print_report(report: dict[str, Any]) -> None:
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
