"""Stored counts as the period table that statistics work on."""

from ..config.parts import Metric
from ..policies.allocation import measure_of
from ..stats.table import PeriodTable
from ..store.link import Link
from ..store.periods import Head, read_counts
from .live import LiveExperiment


async def read_table(
    link: Link, experiment: LiveExperiment, metric: Metric, segment: str | None = None
) -> tuple[PeriodTable, Head]:
    entry = experiment.entry
    counts = await read_counts(
        link,
        experiment.keys,
        metric=entry.metric_index(metric.name),
        table=0 if segment is None else 1 + entry.segments.index(segment),
        arms=len(entry.arms),
    )
    table = PeriodTable(
        now=counts.head.now,
        starts=counts.periods["start"].astype(float),
        weights=counts.plan["weight"].astype(float),
        units=counts.units.astype(float),
        conversions=counts.rewards["conversions"].astype(float),
        totals=counts.rewards["totals"].astype(float),
        squares=counts.rewards["squares"].astype(float),
        measure=measure_of(metric),
    )
    return table, counts.head
