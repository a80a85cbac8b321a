"""One look at an experiment: a metric, a segment and a baseline, with the counts behind them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..config.model import time_of_end
from ..config.parts import Metric
from ..policies import Experiment
from ..policies.allocation import priors_of
from ..schemas.reports import Lift
from ..schemas.tallies import Tallies
from ..stats import adjusted, pooled
from ..stats.beliefs import Beliefs, BetaPriors
from ..stats.control import over_control
from ..stats.exposure import comparable
from ..stats.intervals import pair_sums
from ..stats.speed_guard import speeds_differ, trusted
from ..stats.table import Flags, Floats, PeriodTable
from .conclusions import Conclusion, Look, conclude


@dataclass(frozen=True)
class Outcome:
    """How an experiment ended."""

    at: float  # it was decided on the data that was mature by then
    action: Literal["investigate", "ship", "keep_control"]
    arm: str  # the one that is shipped
    reason: str


@dataclass(frozen=True)
class Observations:
    name: str
    definition: Experiment  # with the winner that its end shipped, if it names none itself
    status: str
    arms: list[str]  # the table's columns: all that were ever listed
    shipped: str | None
    tested_control: str | None
    metric: Metric
    segment: str | None
    baseline: str
    table: PeriodTable
    listed: Flags  # (period, arm)
    diverted: Flags  # (period,): everyone saw one arm
    weights: list[float]  # of the current period
    first_unit_at: float | None
    guard_tripped: bool
    tallies: Tallies
    data_loss: bool
    stopped: Mapping[str, str]  # the metric that stopped each
    end_is_planned: bool
    ended: Outcome | None
    about_to_stop: frozenset[str] = frozenset()

    @cached_property
    def listed_arms(self) -> list[str]:
        return [arm.name for arm in self.definition.arms]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each arm's column: the listed ones in the config's order, then the retired."""
        stored = self.arms
        retired = [name for name in stored if name not in self.listed_arms]
        return {name: stored.index(name) for name in [*self.listed_arms, *retired]}

    def names(self, arms: Flags) -> list[str]:
        return [name for name, column in self.columns.items() if arms[column]]

    @property
    def control(self) -> int:
        return self.columns[self.definition.control_arm.name]

    @cached_property
    def stopped_arms(self) -> list[str]:
        stopped = self.about_to_stop.union(self.stopped) - {self.arms[self.control]}
        return [name for name in self.listed_arms if name in stopped]

    @cached_property
    def live(self) -> Flags:
        live = set(self.listed_arms).difference(self.stopped_arms)
        return np.array([name in live for name in self.arms])

    @property
    def is_enrolling(self) -> bool:
        return (
            self.status == "running" and not self.definition.winner and self.definition.traffic > 0
        )

    @property
    def ends_at(self) -> float | None:
        return self.ended.at if self.ended else time_of_end(self.definition, self.first_unit_at)

    @property
    def as_of(self) -> float:
        """The time by which data must be mature to count.

        A planned end decides the same however late it is looked at. Any other may have been set
        to a time in the past, which must not throw away what has been learned since.
        """
        now, ends_at = self.table.now, self.ends_at
        return min(now, ends_at) if ends_at and (self.ended or self.end_is_planned) else now

    @property
    def age(self) -> float:
        return 0 if self.first_unit_at is None else self.as_of - self.first_unit_at

    @property
    def exploratory(self) -> bool:
        primary = self.definition.primary_metric
        return self.segment is not None or self.metric.name != primary.name

    @property
    def priors(self) -> BetaPriors | None:
        return None if self.exploratory else priors_of(self.definition, self.arms)

    @cached_property
    def speeds_differ(self) -> bool:
        return self.guard_tripped or bool(speeds_differ(self.table))

    @cached_property
    def beliefs(self) -> Beliefs:
        table = trusted(self.table, self.speeds_differ)
        if table.weights_moved:
            return adjusted.for_reporting(table)
        return pooled.estimate(table, self.priors)

    @property
    def away(self) -> Flags:
        """The cells in whose period any units of the arm were shown another."""
        return np.asarray(~self.listed | self.diverted[:, None])

    @cached_property
    def comparable(self) -> PeriodTable:
        """What lifts and verdicts are made from."""
        return comparable(self.table, self.away, self.as_of)

    @cached_property
    def look(self) -> Look:
        return Look(
            self.definition,
            self.arms,
            self.table,
            self.comparable,
            pair_sums(self.comparable),
            self.live,
            weighted=np.array(self.weights) > 0,
            age=self.age,
            end_is_planned=self.end_is_planned,
            at_end=self.ends_at is not None and self.ends_at <= self.table.now,
            data_loss=self.data_loss,
        )

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self.look)

    @cached_property
    def lifts(self) -> dict[str, Lift | None]:
        ratios = over_control(self.comparable, self.columns[self.baseline])
        return self.as_lifts(np.array([ratios.estimate, ratios.low, ratios.high]))

    def as_lifts(self, intervals: Floats) -> dict[str, Lift | None]:
        """From the estimates, lows and highs of each arm over the baseline."""
        estimate, low, high = (intervals - 1).tolist()
        return {
            name: None
            if name == self.baseline or math.isnan(estimate[arm])
            else Lift(estimate=_finite(estimate[arm]), low=low[arm], high=_finite(high[arm]))
            for name, arm in self.columns.items()
        }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
