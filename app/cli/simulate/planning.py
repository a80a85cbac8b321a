"""`banditd simulate`: from a guess at the world to a comparison of policies."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import typer
from pydantic import ValidationError
from rich.console import Console
from rich.progress import Progress

from ...config.errors import ConfigError
from ...config.fields import parse_duration
from ...config.loading import cause_of, load_config
from ...policies import Config, Experiment
from ...simulation.runs import simulate
from ...simulation.scenario import Scenario
from ...simulation.summary import Outcome, summarise
from ..terminal import fail, figure, print_json, print_table

DEFAULT_POLICIES = "thompson", "thompson:goal=earn", "epsilon_greedy", "softmax", "ucb1", "fixed"
PLOT_FORMATS = ".png", ".svg", ".pdf"
MAX_DRAWN_VALUES = 2e9  # a sum's rewards are drawn one by one


@dataclass(frozen=True)
class Guess:
    rates: str
    users: int
    days: float
    delay: str
    drift: float
    value: float | None

    def arm_rates(self) -> list[float]:
        try:
            texts = [text.strip() for text in self.rates.split(",")]
            rates = [
                float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in texts
            ]
        except ValueError:
            rates = []
        if len(rates) < 2 or not all(0 <= rate <= 1 for rate in rates):
            fail("--rates needs two or more rates from 0 to 1, such as 0.04,0.05 or 4%,5%.")
        return rates

    def scenario(self, experiment: Experiment) -> Scenario:
        rates, metric = self.arm_rates(), experiment.primary_metric
        if len(rates) != len(experiment.arms):
            fail(f"--rates needs one for each of {', '.join(arm.name for arm in experiment.arms)}.")
        try:
            texts = [text.strip() for text in self.delay.split(",")]
            delays = [
                0 if re.fullmatch("0[dhms]?", text) else parse_duration(text) for text in texts
            ]
        except ValueError as error:
            fail(f"--delay {error}.")
        if len(delays) not in (1, len(rates)):
            fail("--delay needs one duration, or one for each arm.")
        if (metric.kind == "sum") != (self.value is not None):
            fail("--value, a reward's mean, is needed if and only if the primary metric is a sum.")
        layer = experiment.layer
        entering = experiment.traffic * (layer.end - layer.start if layer else 1)
        if not (users := round(self.users * entering)):
            fail("With this experiment's traffic, none of the --users would enter.")
        return Scenario(rates, users, self.days, delays, self.drift, value=self.value or 1)


def candidates(
    guess: Guess, config: Path | None, name: str | None, policies: Sequence[str], window: str | None
) -> dict[str, Experiment]:
    """The experiment under each policy, by the policy's label."""
    if config:
        base = _configured(config, name).model_dump(exclude_unset=True)
    elif name:
        fail("--experiment needs --config.")
    else:
        base = {"arms": [str(arm) for arm in range(len(guess.arm_rates()))], "window": "1d"}
        policies = policies or DEFAULT_POLICIES
    if window:
        base["window"] = window
    if not policies:
        experiment = _experiment(base, "--window")
        return {experiment.policy.name: experiment}
    return {
        text: _experiment(base | {"policy": _policy(text)}, f"--policy {text}") for text in policies
    }


def compare(
    guess: Guess,
    experiments: Mapping[str, Experiment],
    runs: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    experiment = next(iter(experiments.values()))
    scenario = guess.scenario(experiment)
    if guess.value and runs * scenario.users * max(scenario.rates) > MAX_DRAWN_VALUES:
        fail(f"A sum is simulated up to {MAX_DRAWN_VALUES:,.0f} rewards in all; lower --runs.")
    if plot:
        _check_plot(plot)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Simulating", total=runs * len(experiments))
        results = {
            label: simulate(
                each, scenario, runs, seed, on_progress=lambda n: progress.advance(task, n)
            )
            for label, each in experiments.items()
        }
    summaries = [summarise(label, result, scenario) for label, result in results.items()]
    if as_json:
        print_json({"policies": summaries})
    else:
        _print_summaries(
            summaries, scenario, runs, "conversions" if guess.value is None else "reward"
        )
    for caveat in _caveats(experiment, scenario):
        typer.echo(f"\nNote: {caveat}", err=True)
    if plot:
        from .plotting import draw_runs

        try:
            draw_runs(results, scenario, plot)
        except OSError as error:
            fail(f"Cannot write {plot}: {error.strerror}.")


def _caveats(experiment: Experiment, scenario: Scenario) -> Iterator[str]:
    if max(experiment.window, experiment.min_duration or 0) >= scenario.seconds:
        yield "no verdict can come so soon; the window and any min_duration must pass first."
    if np.max(scenario.delay) > experiment.window / 2:
        yield "many rewards take longer than the window, so the policy and the verdict miss them."


def _configured(path: Path, name: str | None) -> Experiment:
    try:
        experiments = load_config(path, Config).config.experiments
    except ConfigError as error:
        fail(error)
    if name is None and len(experiments) == 1:
        (name,) = experiments
    if name not in experiments:
        fail(f"--experiment must be one of those in {path}: {', '.join(experiments)}.")
    if experiments[name].unit == "cluster":
        fail(f"'{name}' randomizes clusters, but the simulator has only independent users.")
    return experiments[name]


def _policy(text: str) -> dict[str, str]:
    name, _, parameters = text.partition(":")
    pairs = (pair.partition("=") for pair in parameters.split(",") if pair)
    return {key.strip(): value.strip() for key, _, value in pairs} | {"name": name}


def _experiment(keys: dict[str, Any], option: str) -> Experiment:
    try:
        return Experiment.model_validate(keys)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        where = {"window": "--window", "arms": "--rates"}.get(str(error["loc"][0]))
        fail(f"{where or f'{option}: ' + str(error['loc'][-1])} {cause_of(error, Experiment)}.")


def _check_plot(path: Path) -> None:
    """Before the runs, so that their time is not wasted."""
    if find_spec("matplotlib") is None:
        fail("--plot needs matplotlib: install banditd with its 'plot' extra.")
    if path.suffix.lower() not in PLOT_FORMATS or not path.parent.is_dir():
        fail(f"--plot needs a {', '.join(PLOT_FORMATS)} file in a folder that exists.")


def _print_summaries(summaries: list[Outcome], scenario: Scenario, runs: int, earned: str) -> None:
    typer.echo(f"{scenario.users:,} users enter over {scenario.days:g} days; {runs:,} runs each.\n")
    print_table(
        ["Policy", "Lost", "Gain", "On best", "Winner", "Wrong", "Users", "Days"],
        (
            [
                each.policy,
                f"{each.regret:,.0f}",
                f"{each.gain_over_even_split:+z,.0f}",
                f"{each.best_arm_share:.0%}",
                f"{each.winner_rate:.0%}",
                f"{each.wrong_winner_rate:.1%}",
                figure(each.median_users_to_winner, ","),
                figure(each.median_days_to_winner, ".1f"),
            ]
            for each in summaries
        ),
    )
    typer.echo(
        f"\nLost: {earned} against always showing the best arm. Gain: over an even split.\n"
        "On best: share of users. Winner, Wrong: share of runs that ever named one.\n"
        "Users, Days: the median until then, in those runs."
    )
