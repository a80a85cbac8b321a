"""Experiments, and the config that lists them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from .fields import Fraction, Name, NameOrMapping, Problems, Seconds, Section
from .parts import Arm, Layer, Metric, PolicySettings, Prior

MAX_EXPERIMENTS = 1_000
MAX_ARMS = 100
MAX_METRICS = 8
MAX_SEGMENTS = 8
ROUNDING = 1e-9

# The policies live above this package, so they fill this in.
PolicyT = TypeVar("PolicyT", bound=PolicySettings, covariant=True)


class Experiment(Section, Generic[PolicyT]):
    description: str | None = None
    unit: Literal["user", "session", "request", "cluster"] = "user"
    switch_every: Seconds | None = None
    window: Seconds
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
    status: Literal["running", "closed", "paused"] = "running"
    winner: Name | None = None
    min_duration: Seconds | None = None
    tags: dict[str, str] = Field(default={})

    @cached_property
    def control_arm(self) -> Arm:
        return next((arm for arm in self.arms if arm.name == self.control), self.arms[0])

    @cached_property
    def primary_metric(self) -> Metric:
        return next((each for each in self.metrics if each.name == self.primary), self.metrics[0])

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


class Config(Section, Generic[PolicyT]):
    experiments: dict[Name, Experiment[PolicyT]] = Field(max_length=MAX_EXPERIMENTS)

    @model_validator(mode="after")
    def _experiments_agree(self) -> Self:
        self.refuse([*self._shared_metrics(), *self._shared_layers()])
        return self

    def _shared_metrics(self) -> Problems:
        first_use: dict[str, tuple[str, Metric]] = {}
        for name, experiment in self.experiments.items():
            for index, metric in enumerate(experiment.metrics):
                other_name, other = first_use.setdefault(metric.name, (name, metric))
                if metric.rules != other.rules:
                    yield (
                        ("experiments", name, "metrics", index),
                        f"'{metric.name}' must have kind: {other.kind} and source: {other.source} "
                        f"as in '{other_name}', because one reward can credit both",
                    )

    def _shared_layers(self) -> Problems:
        layers = defaultdict(list)
        for name, experiment in self.experiments.items():
            if layer := experiment.layer:
                unit = experiment.unit, experiment.switch_every
                layers[layer.name].append((name, unit, layer.start, layer.end))
        for slices in layers.values():
            clashes = {}
            for (other, other_unit, low, high), (name, unit, start, end) in combinations(slices, 2):
                if unit != other_unit:
                    clashes[name] = f"shares its layer with '{other}', which has another unit"
                elif start < high and low < end:
                    clashes[name] = f"overlaps the slice of '{other}', {low:g} to {high:g}"
            yield from ((("experiments", name, "layer"), cause) for name, cause in clashes.items())


def _repeats(key: str, names: Sequence[str]) -> Problems:
    for index, name in enumerate(names):
        if name in names[:index]:
            yield (key, index), f"'{name}' is listed twice"
