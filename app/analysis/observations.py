"""One look at an experiment: a metric, a segment and a baseline, with the counts behind them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..config.parts import Metric
from ..policies.allocation import priors_of
from ..reports.tables import period_table
from ..schemas.reports import Lift
from ..stats import adjusted, pooled
from ..stats.beliefs import Beliefs, BetaPriors
from ..stats.exposure import comparable
from ..stats.intervals import ratios_of
from ..stats.speed_guard import speeds_differ, trusted
from ..stats.table import Flags, PeriodTable, ratio
from ..store.periods import Counts
from ..traffic.experiments import LiveExperiment


@dataclass(frozen=True)
class Observations:
    experiment: LiveExperiment
    metric: Metric
    segment: str | None
    baseline: str
    counts: Counts

    @cached_property
    def table(self) -> PeriodTable:
        return period_table(self.experiment, self.metric, self.counts)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each arm's column: the listed ones in the config's order, then the retired."""
        stored = self.experiment.record.arms
        retired = [name for name in stored if name not in self.experiment.listed_arms]
        return {name: stored.index(name) for name in [*self.experiment.listed_arms, *retired]}

    @cached_property
    def live(self) -> Flags:
        return np.array(
            [name in self.experiment.listed_arms for name in self.experiment.record.arms]
        )

    @property
    def exploratory(self) -> bool:
        primary = self.experiment.definition.primary_metric
        return self.segment is not None or self.metric.name != primary.name

    @property
    def metric_index(self) -> int:
        return self.experiment.record.metric_index(self.metric.name)

    @property
    def priors(self) -> BetaPriors | None:
        experiment = self.experiment
        return (
            None if self.exploratory else priors_of(experiment.definition, experiment.record.arms)
        )

    @cached_property
    def speeds_differ(self) -> bool:
        return self.counts.header.guard_tripped(self.metric_index) or bool(
            speeds_differ(self.table)
        )

    @cached_property
    def beliefs(self) -> Beliefs:
        table = trusted(self.table, self.speeds_differ)
        if table.weights_moved:
            return adjusted.for_reporting(table)
        return pooled.estimate(table, self.priors)

    @cached_property
    def comparable(self) -> PeriodTable:
        """What lifts and verdicts are made from."""
        counts = self.counts
        retired = ~counts.cell_weights["listed"] & np.logical_or.accumulate(
            counts.cell_weights["listed"]
        )
        return comparable(self.table, retired | counts.periods["diverted"][:, None])

    def lifts(self, table: PeriodTable) -> dict[str, Lift | None]:
        """Each arm over the baseline, in some comparable periods."""
        inverse = ratios_of(np.array(self.columns[self.baseline]), table)
        ratios = ratio(1, [inverse.estimate, inverse.high, inverse.low], otherwise=np.inf)
        estimate, low, high = (ratios - 1).tolist()
        return {
            name: None
            if name == self.baseline or math.isnan(estimate[arm])
            else Lift(estimate=_finite(estimate[arm]), low=low[arm], high=_finite(high[arm]))
            for name, arm in self.columns.items()
        }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
