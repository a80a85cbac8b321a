"""Experiments, and the config that lists them."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from .fields import Fraction, Grace, Name, NameOrMapping, Problems, Seconds, Section
from .neighbours import Neighbours
from .parts import Arm, End, Layer, Metric, PolicySettings, Prior

MAX_EXPERIMENTS = 1_000
MAX_ARMS = 100
MAX_METRICS = 8
MAX_SEGMENTS = 8
DEFAULT_MARGIN = 0.05
ROUNDING = 1e-9

# The policies live above this package, so they fill this in.
PolicyT = TypeVar("PolicyT", bound=PolicySettings, covariant=True)


class Experiment(Section, Generic[PolicyT]):
    description: str | None = None
    unit: Literal["user", "session", "request", "cluster"] = "user"
    switch_every: Seconds | None = None
    window: Seconds
    grace: Grace = None
    seed: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    control: Name | None = None
    arms: list[Annotated[Arm, NameOrMapping()]] = Field(min_length=1, max_length=MAX_ARMS)
    prior: Prior | None = None
    policy: PolicyT = Field(default="thompson", validate_default=True)
    primary: Name | None = None
    metrics: list[Annotated[Metric, NameOrMapping()]] = Field(
        default=[Metric(name="conversion")], min_length=1, max_length=MAX_METRICS
    )
    segments: list[Name] = Field(default=[], max_length=MAX_SEGMENTS)
    traffic: Fraction = 1.0
    layer: Layer | None = None
    status: Literal["running", "closed", "paused", "archived"] = "running"
    winner: Name | None = None
    min_duration: Seconds | None = None
    margin: Fraction | None = None
    end: End | None = None
    tags: dict[str, str] = Field(default={})

    @cached_property
    def control_arm(self) -> Arm:
        return next((arm for arm in self.arms if arm.name == self.control), self.arms[0])

    @cached_property
    def primary_metric(self) -> Metric:
        return next((each for each in self.metrics if each.name == self.primary), self.metrics[0])

    @property
    def shown_to_all(self) -> str | None:
        return self.control_arm.name if self.status == "paused" else self.winner

    @property
    def negligible_loss(self) -> float:
        return DEFAULT_MARGIN if self.margin is None else self.margin

    @property
    def guarded_metrics(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.guardrail is not None]

    @property
    def units_expire(self) -> bool:
        return self.unit in ("session", "request") or self.switch_every is not None

    @property
    def time_to_mature(self) -> int:
        """From a unit's entry until no reward can reach it any more."""
        return self.window + (self.grace or 0)

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        self.refuse([*self._names(), *self._shares(), *self._priors(), *self._clusters()])
        return self

    def _names(self) -> Problems:
        arms = [arm.name for arm in self.arms]
        metrics = [metric.name for metric in self.metrics]
        yield from _repeats("arms", arms)
        yield from _repeats("metrics", metrics)
        yield from _repeats("segments", self.segments)
        for key, name, choices in (
            ("control", self.control, arms),
            ("winner", self.winner, arms),
            ("primary", self.primary, metrics),
        ):
            if name is not None and name not in choices:
                yield (key,), f"'{name}' is not one of {', '.join(choices)}"

    def _shares(self) -> Problems:
        pinned = math.fsum(arm.share or 0 for arm in self.arms)
        unpinned = [arm.name for arm in self.arms if arm.share is None]
        if pinned > 1 + ROUNDING:
            yield ("arms",), f"the pinned shares add up to {pinned:g}, which is more than 1"
        elif unpinned and pinned > 1 - ROUNDING:
            yield ("arms",), f"the pinned shares add up to 1 and leave nothing for '{unpinned[0]}'"
        elif not unpinned and pinned < 1 - ROUNDING:
            yield ("arms",), f"every arm is pinned, so the shares must add up to 1, not {pinned:g}"
        for place, cause in self.policy.problems(unpinned):
            yield ("policy", *place), cause

    def _priors(self) -> Problems:
        if self.prior and self.primary_metric.kind == "sum":
            yield ("prior",), "describes a conversion rate, but the primary metric is a sum"
        for index, arm in enumerate(self.arms):
            if arm.prior and not self.prior:
                yield ("arms", index, "prior"), "needs the experiment's prior too, to compare with"

    def _clusters(self) -> Problems:
        if self.unit != "cluster":
            if self.switch_every:
                yield ("switch_every",), "needs unit: cluster"
            return
        if self.policy.learns:
            yield ("policy",), "unit: cluster needs policy: fixed"
        if any(metric.kind != "sum" for metric in self.metrics):
            yield ("metrics",), "unit: cluster needs every metric to be of kind: sum"


def time_of_end(
    experiment: Experiment[PolicySettings], first_unit_at: float | None
) -> float | None:
    """In Unix seconds. None without an end, or while one waits for the first unit."""
    match experiment.end:
        case End(at=datetime() as at):
            return at.timestamp()
        case End(after=int(after)) if first_unit_at is not None:
            return first_unit_at + after
    return None


class Config(Section, Generic[PolicyT]):
    experiments: dict[Name, Experiment[PolicyT]] = Field(max_length=MAX_EXPERIMENTS)

    @model_validator(mode="after")
    def _experiments_agree(self) -> Self:
        earlier, problems = Neighbours(), []
        for name, experiment in self.experiments.items():
            found = list(earlier.clashes(name, experiment))
            if experiment.status == "archived":
                found.append((("status",), "to archive an experiment, remove it from the config"))
            if experiment.end and experiment.end.delete_after:
                cause = "is only for experiments made through the API; this one would be made again"
                found.append((("end", "delete_after"), cause))
            problems += [(("experiments", name, *place), cause) for place, cause in found]
            earlier.add(name, experiment)
        self.refuse(problems)
        return self


def _repeats(key: str, names: Sequence[str]) -> Problems:
    for index, name in enumerate(names):
        if name in names[:index]:
            yield (key, index), f"'{name}' is listed twice"
