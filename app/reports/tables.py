"""Stored counts as the period table that statistics work on."""

import numpy as np

from ..analysis.observations import Observations, Outcome
from ..catalog.record import Record
from ..config.parts import Metric
from ..policies.allocation import measure_of
from ..redis_client.client import RedisClient
from ..stats.table import PeriodTable
from ..store.layout import REWARD_COUNTS
from ..store.periods import Counts, read_counts
from .tallies import tallies_of


async def read_metric(
    redis: RedisClient, record: Record, metric: Metric, segment: str | None = None
) -> Counts:
    return await read_counts(redis, record.keys, *place_of(record, metric, segment))


def place_of(record: Record, metric: Metric, segment: str | None) -> tuple[int, int, int]:
    """The store's indexes of the metric and of the segment's table, and its number of arms."""
    table = 0 if segment is None else 1 + record.segments.index(segment)
    return record.metric_index(metric.name), table, len(record.arms)


def period_table(record: Record, metric: Metric, counts: Counts) -> PeriodTable:
    starts, units, rewards = counts.periods["start"].astype(float), counts.units, counts.rewards
    return PeriodTable(
        measure=measure_of(record.definition, metric),
        now=counts.header.now,
        starts=starts,
        ends=np.append(starts, counts.header.now)[1:],
        # Periods vary fastest in memory, which makes sums over periods and over arms both quick.
        weights=counts.cell_weights["weight"].astype(float, order="F"),
        units=units.astype(float, order="F"),
        **{name: rewards[name].astype(float, order="F") for name in REWARD_COUNTS},
    )


def observe(
    record: Record, metric: Metric, segment: str | None, baseline: str, counts: Counts, lost: bool
) -> Observations:
    header, decided, end = counts.header, record.decided, record.decided.ended
    return Observations(
        name=record.name,
        definition=record.definition.model_copy(update={"winner": record.winner}),
        status=record.status,
        arms=record.arms,
        shipped=decided.shipped,
        tested_control=decided.tested_control,
        metric=metric,
        segment=segment,
        baseline=baseline,
        table=period_table(record, metric, counts),
        listed=counts.cell_weights["listed"],
        diverted=counts.periods["diverted"],
        weights=header.weights,
        first_unit_at=header.first_unit_at if any(header.units) else None,
        guard_tripped=header.guard_tripped(record.metric_index(metric.name)),
        tallies=tallies_of(record, metric, counts),
        data_loss=lost,
        stopped={arm: stop.metric for arm, stop in decided.stopped.items()},
        end_is_planned=decided.end_is_planned,
        ended=Outcome(end.at, end.action, end.arm, end.reason) if end else None,
    )
