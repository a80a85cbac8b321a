"""`banditd simulate`: running the candidates, and showing what came of them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import typer

from ...policies import Experiment
from ...simulation.cost import bytes_to_keep, seconds_to_simulate
from ...simulation.power import LONGEST_DAYS, days_needed
from ...simulation.runs import simulate
from ...simulation.scenario import Scenario
from ...simulation.summary import Outcome, summarise
from ..terminal import check_plot, fail, figure, print_json, print_table
from .waiting import announce

MAX_DRAWN_VALUES = 2e9  # a sum's rewards are drawn one by one
MAX_BYTES_FOR_POWER = 1e9


def compare(
    scenario: Scenario,
    experiments: Mapping[str, Experiment],
    runs: int,
    seed: int,
    power: float | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    experiment = next(iter(experiments.values()))
    if plot:
        check_plot(plot)
    _check_cost(scenario, experiment, len(experiments), runs, power is not None)
    with _progress("Simulating", runs * len(experiments)) as advance:
        results = {
            label: simulate(each, scenario, runs, seed, on_progress=advance)
            for label, each in experiments.items()
        }
    outcomes = [summarise(label, result, scenario) for label, result in results.items()]
    if not as_json:
        _print_outcomes(outcomes, scenario, experiment, runs)
    days = _days_needed(experiments, scenario, power, runs, seed) if power else {}
    if as_json:
        _print_json(outcomes, days)
    elif power:
        _print_days(days, scenario, power)
    for caveat in _caveats(experiment, scenario):
        typer.echo(f"\nNote: {caveat}", err=True)
    if plot:
        from .plotting import draw_runs

        try:
            draw_runs(results, scenario, plot)
        except OSError as error:
            fail(f"Cannot write {plot}: {error.strerror}.")


def _days_needed(
    experiments: Mapping[str, Experiment], scenario: Scenario, power: float, runs: int, seed: int
) -> dict[str, float | None]:
    with _progress("Counting the days", LONGEST_DAYS * len(experiments)) as advance:
        return {
            label: days_needed(each, scenario, power, runs, seed, advance)
            for label, each in experiments.items()
        }


@contextmanager
def _progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, total=total)
        yield lambda done: progress.advance(task, done)


def _check_cost(
    scenario: Scenario, experiment: Experiment, policies: int, runs: int, for_power: bool
) -> None:
    is_sum, worlds = experiment.primary_metric.kind == "sum", [scenario]
    if for_power:
        users = int(scenario.users / scenario.days * LONGEST_DAYS)
        worlds.append(replace(scenario, users=users, days=LONGEST_DAYS))
        if bytes_to_keep(worlds[-1], runs) > MAX_BYTES_FOR_POWER:
            fail("--power keeps all runs in memory, and these may take over 1 GB; lower --runs.")
    if is_sum and runs * scenario.users * max(scenario.rates) > MAX_DRAWN_VALUES:
        fail(f"A sum is simulated up to {MAX_DRAWN_VALUES:,.0f} rewards in all; lower --runs.")
    seconds = policies * sum(seconds_to_simulate(world, runs, is_sum) for world in worlds)
    announce(
        seconds, "lower --runs, or name one --policy" if policies > 1 else "lower --runs", for_power
    )


def _caveats(experiment: Experiment, scenario: Scenario) -> Iterator[str]:
    if max(experiment.time_to_mature, experiment.min_duration or 0) >= scenario.seconds:
        yield "no verdict can come so soon; the window and any min_duration must pass first."
    if np.max(scenario.delay) > experiment.window / 2:
        yield "many rewards take longer than the window, so the policy and the verdict miss them."
    for metric in experiment.guarded_metrics:
        if metric != experiment.primary_metric and metric.name not in scenario.other_rates:
            yield f"the guardrail on {metric.name} stops nothing here; give it rates with --metric."


def _print_json(outcomes: list[Outcome], days: Mapping[str, float | None]) -> None:
    if not days:
        print_json({"policies": outcomes})
        return
    policies = [asdict(each) | {"days_needed": days[each.policy]} for each in outcomes]
    fewest = min(filter(None, days.values()), default=None)
    print_json({"policies": policies, "days_needed": fewest})


def _print_outcomes(
    outcomes: list[Outcome], scenario: Scenario, experiment: Experiment, runs: int
) -> None:
    end = ", to a planned end" if experiment.end else ""
    typer.echo(
        f"{scenario.users:,} users enter over {scenario.days:g} days{end}; {runs:,} runs each.\n"
    )
    columns: dict[str, Callable[[Outcome], str]] = {
        "Policy": lambda each: each.policy,
        "Lost": lambda each: f"{each.regret:,.0f}",
        "Gain": lambda each: f"{each.gain_over_even_split:+z,.0f}",
        "On best": lambda each: f"{each.best_arm_share:.0%}",
        "Ship": lambda each: f"{each.ship_rate:.0%}",
        "Wrongly": lambda each: f"{each.wrong_ship_rate:.1%}",
        "On day": lambda each: figure(each.median_days_to_ship, ".1f"),
        "Winner": lambda each: f"{each.winner_rate:.0%}",
        "Wrong": lambda each: f"{each.wrong_winner_rate:.1%}",
        "Users": lambda each: figure(each.median_users_to_winner, ","),
        "Days": lambda each: figure(each.median_days_to_winner, ".1f"),
    }
    if experiment.guarded_metrics:
        columns["Stopped"] = lambda each: f"{each.stop_rate:.0%}"
    print_table(list(columns), ([cell(each) for cell in columns.values()] for each in outcomes))
    earned = "conversions" if experiment.primary_metric.kind == "binary" else "reward"
    typer.echo(
        f"\nLost: {earned} against always showing the best arm. Gain: over an even split.\n"
        "On best: share of users. Ship, Wrongly: share of runs that ever recommended an arm\n"
        "that is, or is not, better than the control. On day: the median, in the former.\n"
        "Winner, Wrong: share of runs that ever named one. Users, Days: the median until then."
    )


def _print_days(days: Mapping[str, float | None], scenario: Scenario, power: float) -> None:
    pace = scenario.users / scenario.days
    typer.echo(f"\nFor a right ship in {power:.0%} of runs, at {pace:,.0f} users a day:\n")
    print_table(
        ["Policy", "Days needed", "Users"],
        (
            [label, f"{each:.3g}", f"{each * pace:,.0f}"] if each else [label, "not in a year", "-"]
            for label, each in days.items()
        ),
    )
