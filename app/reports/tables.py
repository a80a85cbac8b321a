"""Stored counts as the period table that statistics work on."""

import numpy as np

from ..config.parts import Metric
from ..policies.allocation import measure_of
from ..redis_client.client import RedisClient
from ..stats.table import PeriodTable
from ..store.layout import REWARD_COUNTS
from ..store.periods import Counts, read_counts
from ..traffic.experiments import LiveExperiment


async def read_metric(
    redis: RedisClient, experiment: LiveExperiment, metric: Metric, segment: str | None = None
) -> Counts:
    record = experiment.record
    table = 0 if segment is None else 1 + record.segments.index(segment)
    return await read_counts(
        redis, experiment.keys, record.metric_index(metric.name), table, len(record.arms)
    )


def period_table(experiment: LiveExperiment, metric: Metric, counts: Counts) -> PeriodTable:
    starts, units, rewards = counts.periods["start"].astype(float), counts.units, counts.rewards
    return PeriodTable(
        measure=measure_of(experiment.definition, metric),
        now=counts.header.now,
        starts=starts,
        ends=np.append(starts, counts.header.now)[1:],
        # Periods vary fastest in memory, which makes sums over periods and over arms both quick.
        weights=counts.cell_weights["weight"].astype(float, order="F"),
        units=units.astype(float, order="F"),
        **{name: rewards[name].astype(float, order="F") for name in REWARD_COUNTS},
    )
