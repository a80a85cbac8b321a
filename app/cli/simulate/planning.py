"""`banditd simulate`: from its options to a world, and the experiments to try in it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...config.errors import ConfigError
from ...config.fields import Fraction, format_duration, parse_duration
from ...config.loading import cause_of, load_config
from ...policies import Config, Experiment
from ...simulation.scenario import Scenario
from ...stats.table import DAY
from ..terminal import fail

THOMPSON = "thompson", "thompson:goal=improve"
DEFAULT_POLICIES = *THOMPSON, "thompson:goal=earn", "epsilon_greedy", "softmax", "ucb1", "fixed"
POLICIES_THAT_PROVE = *THOMPSON, "fixed"
FRACTIONS = TypeAdapter(list[Fraction])


@dataclass(frozen=True)
class Guess:
    rates: str
    users: int
    days: float
    delay: str
    drift: float
    value: float | None
    metrics: Sequence[str]

    def arm_rates(self) -> list[float]:
        if len(rates := _fractions(self.rates)) < 2:
            fail("--rates needs two or more rates from 0 to 1, such as 0.04,0.05 or 4%,5%.")
        return rates

    def scenario(self, experiment: Experiment) -> Scenario:
        rates, metric = self.arm_rates(), experiment.primary_metric
        if len(rates) != len(experiment.arms):
            fail(f"--rates needs one for each of {', '.join(arm.name for arm in experiment.arms)}.")
        if (metric.kind == "sum") != (self.value is not None):
            fail("--value, a reward's mean, is needed if and only if the primary metric is a sum.")
        layer = experiment.layer
        entering = experiment.traffic * (layer.end - layer.start if layer else 1)
        if not (users := round(self.users * entering)):
            fail("With this experiment's traffic, none of the --users would enter.")
        return Scenario(
            rates,
            users,
            self.days,
            self._delays(len(rates)),
            self.drift,
            value=self.value or 1,
            other_rates=dict(_other_metric(text, experiment) for text in self.metrics),
        )

    def _delays(self, arms: int) -> list[int]:
        try:
            texts = [text.strip() for text in self.delay.split(",")]
            delays = [
                0 if re.fullmatch("0[dhms]?", text) else parse_duration(text) for text in texts
            ]
        except ValueError as error:
            fail(f"--delay {error}.")
        if len(delays) not in (1, arms):
            fail("--delay needs one duration, or one for each arm.")
        return delays


def parse_power(text: str) -> float:
    shares = _fractions(text)
    if len(shares) != 1 or not 0 < shares[0] < 1:
        fail("--power needs a share between 0 and 1, such as 0.8 or 80%.")
    return shares[0]


def candidates(
    guess: Guess,
    config: Path | None,
    name: str | None,
    policies: Sequence[str],
    window: str | None,
    end: bool,
    for_power: bool,
) -> dict[str, Experiment]:
    """The experiment under each policy, by the policy's label."""
    if config:
        base = _configured(config, name).model_dump(exclude_unset=True)
    elif name:
        fail("--experiment needs --config.")
    else:
        base = {"arms": [str(arm) for arm in range(len(guess.arm_rates()))], "window": "1d"}
        policies = policies or (POLICIES_THAT_PROVE if for_power else DEFAULT_POLICIES)
    if window:
        base["window"] = window
    if end and not base.get("end"):
        base["end"] = {"after": format_duration(math.ceil(guess.days * DAY))}
    if not policies:
        experiment = _experiment(base, "--window")
        return {experiment.policy.name: experiment}
    return {
        text: _experiment(base | {"policy": _policy(text)}, f"--policy {text}") for text in policies
    }


def configured_days(config: Path | None, name: str | None) -> float | None:
    end = _configured(config, name).end if config else None
    return end.after / DAY if end and end.after else None


def _fractions(text: str) -> list[float]:
    try:
        return FRACTIONS.validate_python([each.strip() for each in text.split(",")])
    except ValidationError:
        return []


def _other_metric(text: str, experiment: Experiment) -> tuple[str, list[float]]:
    name, _, listed = text.partition("=")
    others = [each for each in experiment.metrics if each != experiment.primary_metric]
    if name not in [each.name for each in others if each.guardrail is not None]:
        fail(f"--metric needs another metric of --config that has a guardrail; '{name}' is none.")
    if len(rates := _fractions(listed)) != len(experiment.arms):
        fail(f"--metric needs a rate for each arm, as in {name}=1%,3%.")
    return name, rates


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
