"""A comparison or a forecast in words."""

from itertools import islice

import typer

from ...analysis.compare.checks import signed
from ...config.errors import printable
from ...schemas.compare import Comparison, Effect, Forecast, PlaceboInTime, Scale
from ..terminal import figure, print_table

WEIGHTS_SHOWN = 8
VERDICTS = {
    "rose": "The rise is more than chance explains.",
    "fell": "The fall is more than chance explains.",
    "no_clear_effect": "No clear effect: chance could explain this, and so could any effect in the "
    "interval.",
    "unreliable": "Unreliable: do not take this as proof of an effect, or of none.",
}


def print_result(result: Comparison | Forecast) -> None:
    if isinstance(result, Comparison):
        _print_comparison(result)
    else:
        _print_forecast(result)


def title(result: Comparison | Forecast) -> str:
    names = result.treated
    return printable(", ".join(names)) if len(names) <= 4 else f"{len(names):,} treated units"


def with_interval(effect: Effect, scale: Scale) -> str:
    if effect.low is None:
        return f"{signed(effect.effect, scale)} (no 95% interval)"
    high = "no limit" if effect.high is None else signed(effect.high, scale)
    return f"{signed(effect.effect, scale)} (95%: {signed(effect.low, scale)} to {high})"


def _print_comparison(result: Comparison) -> None:
    scale = result.scale
    typer.echo(
        f"{title(result)} against {_count(result.controls, 'control')}, from {result.start} to "
        f"{result.end}: {_count(result.times_after, 'time')}, after {result.times_before:,} "
        "without the change.\n"
    )
    each = " for each unit and time" if len(result.treated) > 1 else " at each time"
    typer.secho(
        f"Effect{each * (scale == 'difference')}: {with_interval(result, scale)}, "
        f"p = {result.p_value:.2g}",
        bold=True,
    )
    typer.echo(f"In all: {signed(result.cumulative, 'difference')} against the counterfactual.")
    typer.echo(VERDICTS[result.verdict])
    _print_warnings(result)
    typer.echo(f"\n{_fit(result)}")
    if placebo := result.placebo_in_time:
        typer.echo(
            f"Placebo in time: {_outcome(placebo)}. From {placebo.start} to {placebo.end}, before "
            f"the change, it finds {with_interval(placebo, scale)}."
        )
    typer.echo()
    shown = dict(islice(result.weights.items(), WEIGHTS_SHOWN))
    if others := len(result.weights) - len(shown):
        shown[f"({_count(others, 'other')})"] = 1 - sum(shown.values())
    print_table(["Control", "Weight"], ([name, f"{weight:.1%}"] for name, weight in shown.items()))


def _print_forecast(result: Forecast) -> None:
    scale, series = result.scale, result.series
    typer.echo(
        f"Planning a test on {title(result)} against {_count(result.controls, 'control')}, "
        f"from the {len(series):,} times of {series[0].time} to {series[-1].time}.\n"
    )
    print_table(
        ["Length", "Smallest detectable effect", "Found with no change"],
        (
            [
                _count(each.length, "time"),
                _size(each.detectable_effect, scale),
                f"{signed(each.placebo_in_time.effect, scale)}, {_outcome(each.placebo_in_time)}",
            ]
            for each in result.lengths
        ),
    )
    typer.echo("\nA test would show an effect of that size 4 times in 5.")
    typer.echo("The last column rehearses it on the file's latest times.")
    _print_warnings(result)
    typer.echo(f"\n{_fit(result)}\n")
    print_table(
        ["Closest match", "Typical gap", "Correlation"],
        (
            [each.unit, _size(each.misfit, scale), figure(each.correlation, ".2f")]
            for each in result.matches
        ),
    )


def _print_warnings(result: Comparison | Forecast) -> None:
    for warning in result.warnings:
        typer.secho(f"Warning: {printable(warning)}", fg="yellow")


def _fit(result: Comparison | Forecast) -> str:
    fit, scale = result.fit, result.scale
    typical = fit.typical_misfit
    return (
        f"Fit: {fit.grade}. The controls explain {fit.explained:.0%} of the movement before, "
        f"and typically miss by {_size(fit.misfit, scale)}"
        + ("." if typical is None else f" (each other by {_size(typical, scale)}).")
    )


def _outcome(placebo: PlaceboInTime) -> str:
    return {True: "passed", False: "failed", None: "undecided"}[placebo.passed]


def _size(value: float | None, scale: Scale) -> str:
    return "-" if value is None else signed(value, scale).removeprefix("+")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
