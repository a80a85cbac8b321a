"""`banditd report`."""

from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote

import typer

from .options import LOCAL_URL, AsJson, Url
from .terminal import amount, figure, print_json, print_table

TALLIES = "late", "early", "capped", "unassigned"
WHEN_SET = {
    "capped_share": "The caps kept out {:.1%} of the total.",
    "id_mismatch": "{}",
    "in_two_arms": "People who saw two arms before they logged in: {:,}",
    "withdrawn_units": "Units taken out because they never saw their arm: {:,}",
}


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
    view = _metric(report["metric"], report)
    view += f", segment {report['segment']}" if report["segment"] else ""
    status = report["status"] + (f", showing {report['winner']}" if report["winner"] else "")
    typer.echo(f"{report['experiment']}: {status}, {report['policy']}, on {view}")
    typer.echo(f"{report['units']:,} units, of which {report['pending_units']:,} are pending\n")
    if advice := report.get("recommendation"):  # an older service has none
        unproven_leader = advice["action"] == "keep_control" and advice["arm"] is None
        title = "Not proven" if unproven_leader else _title(advice["action"])
        typer.echo(f"{title}: {advice['reason']}\n")
    _print_arms(report)
    for metric in report.get("other_metrics", ()):
        typer.echo()
        _print_other_metric(metric, report["baseline"])
    verdict = report["verdict"]
    typer.echo(f"\n{_title(verdict['state'])}: {verdict['reason']}")
    for note in _notes(report):
        typer.echo(note)


def _print_arms(report: dict[str, Any]) -> None:
    binary = report["kind"] == "binary"
    counted = "Converted" if binary else "Total"
    print_table(
        ["Arm", "Weight", "Units", counted, "Rate", "P(best)", "Lift (95%)"],
        (
            [
                arm["name"] + _state(arm),
                f"{arm['weight']:.1%}",
                f"{arm['units']:,}",
                format(arm["total"], ",.0f" if binary else ",.2f"),
                _rate(arm["rate"], report["kind"]),
                figure(arm["probability_best"], ".1%"),
                "baseline" if arm["name"] == report["baseline"] else _lift(arm["lift"]),
            ]
            for arm in report["arms"]
        ),
    )


def _print_other_metric(metric: dict[str, Any], baseline: str) -> None:
    print_table(
        [_metric(metric["name"], metric), "Rate", "Lift (95%)"],
        (
            [
                name,
                _rate(arm["rate"], metric["kind"]),
                "baseline" if name == baseline else _lift(arm["lift"]),
            ]
            for name, arm in metric["arms"].items()
        ),
    )


def _notes(report: dict[str, Any]) -> Iterator[str]:
    checks = report["checks"]
    if report["exploratory"]:
        yield "This view is exploratory: among many views, some show a winner by chance."
    if report["gain_over_even_split"] is not None:
        yield f"Gain over an even split: {report['gain_over_even_split']:+z,.1f}"
    if checks["speeds_differ"]:
        yield "The arms convert at different speeds, so rates use only mature units."
    tallies = (
        f"{checks[f'{kind}_rewards']:,} {kind}" for kind in TALLIES if f"{kind}_rewards" in checks
    )
    yield f"Sample ratio p = {checks['sample_ratio']['p_value']:.2g}. Rewards: {', '.join(tallies)}"
    for check, sentence in WHEN_SET.items():
        if checks.get(check):
            yield sentence.format(checks[check])


def _title(word: str) -> str:
    return word.replace("_", " ").capitalize()


def _metric(name: str, metric: dict[str, Any]) -> str:
    notes = ["lower is better"] if metric["better"] == "lower" else []
    if metric.get("guardrail") is not None:
        notes.append(f"guardrail {100 * metric['guardrail']:g}%")
    return f"{name} ({', '.join(notes)})" if notes else name


def _state(arm: dict[str, Any]) -> str:
    if arm["retired"]:
        return " (retired)"
    return f" (stopped by {arm['stopped']})" if arm.get("stopped") else ""


def _rate(rate: float | None, kind: str) -> str:
    return figure(rate, ".2%") if kind == "binary" else amount(rate)


def _lift(lift: dict[str, float | None] | None) -> str:
    if lift is None:
        return "-"
    estimate, low, high = (
        "+inf" if lift[key] is None else f"{lift[key]:+z.1%}" for key in ("estimate", "low", "high")
    )
    return f"{estimate} ({low} to {high})"
