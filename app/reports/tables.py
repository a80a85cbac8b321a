"""Stored counts as the period table that statistics work on."""

import numpy as np

from ..config.parts import Metric
from ..policies.allocation import measure_of
from ..redis_client.client import Link
from ..stats.table import PeriodTable
from ..store.layout import REWARD_COUNTS
from ..store.periods import Counts, read_counts
from ..traffic.experiments import LiveExperiment


async def read_metric(
    link: Link, experiment: LiveExperiment, metric: Metric, segment: str | None = None
) -> Counts:
    entry = experiment.entry
    table = 0 if segment is None else 1 + entry.segments.index(segment)
    return await read_counts(
        link, experiment.keys, entry.metric_index(metric.name), table, len(entry.arms)
    )


def period_table(experiment: LiveExperiment, metric: Metric, counts: Counts) -> PeriodTable:
    starts, units, rewards = counts.periods["start"].astype(float), counts.units, counts.rewards
    return PeriodTable(
        measure=measure_of(experiment.definition, metric),
        now=counts.head.now,
        starts=starts,
        ends=np.append(starts, counts.head.now)[1:],
        # Periods vary fastest in memory, which makes sums over periods and over arms both quick.
        weights=counts.plan["weight"].astype(float, order="F"),
        units=units.astype(float, order="F"),
        **{name: rewards[name].astype(float, order="F") for name in REWARD_COUNTS},
    )
