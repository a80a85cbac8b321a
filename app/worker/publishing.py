"""Publishing weights: ending a period when it is due, and opening the next with a new fit."""

import asyncio
import heapq
import logging
import math
import time
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter

from ..errors import StoreUnavailableError
from ..log_events import about
from ..policies.allocation import next_step
from ..redis_client.client import RedisClient
from ..reports.tables import period_table, read_metric
from ..stats.periods import Growth, period_length
from ..store.periods import Counts, Header, NextPeriod, open_period
from ..traffic.experiments import LiveExperiment
from .data_loss import LossWatch

log = logging.getLogger(__name__)

# Even an experiment that looks idle is reviewed: the worker that saw its traffic may have died.
LONGEST_SECONDS_UNREVIEWED = 60
# So that a thousand busy experiments take turns, and requests do not wait for them all.
MOST_REVIEWS_AT_ONCE = 25
TABLES_IN_MEMORY = 8
CLOCKS_AGREE_WITHIN = 1  # second


class Publisher:
    """Every worker runs one. When several open a period at once, Redis keeps the first."""

    def __init__(self, redis: RedisClient, losses: LossWatch) -> None:
        self._redis, self._losses = redis, losses
        self._table_slots = asyncio.Semaphore(TABLES_IN_MEMORY)

    async def review_due(self, experiments: Iterable[LiveExperiment]) -> list[LiveExperiment]:
        now = time.monotonic()
        due = [each for each in experiments if each.review_at <= now]
        longest_due = heapq.nsmallest(MOST_REVIEWS_AT_ONCE, due, key=attrgetter("review_at"))
        return await self.review_all(longest_due)

    async def review_all(self, experiments: Sequence[LiveExperiment]) -> list[LiveExperiment]:
        """Returns those whose config the store has moved on from."""

        async def is_behind(experiment: LiveExperiment) -> bool:
            try:
                return not await self.review(experiment)
            except StoreUnavailableError:  # a shard that is away must not hold up the others
                experiment.review_at = time.monotonic() + 1
                return False

        return list(compress(experiments, await asyncio.gather(*map(is_behind, experiments))))

    async def review(self, experiment: LiveExperiment) -> bool:
        """Bring it to a current period. False if the store has moved on from its config."""
        # Set first, so that activity during the review asks for another.
        finished = experiment.archived or experiment.record.winner
        experiment.review_at = (
            math.inf if finished else time.monotonic() + LONGEST_SECONDS_UNREVIEWED
        )
        header = await self._losses.read_header(experiment)
        if experiment.period and not header.period:  # deleted or lost; the catalog says which
            return False
        if header.revision < experiment.record.revision or _seconds_left(experiment, header) <= 0:
            async with self._table_slots:
                header = await self._open_next(experiment, header)
        due = time.monotonic() + _seconds_left(experiment, header)
        experiment.review_at = min(experiment.review_at, due)
        return experiment.follow(header)

    async def _open_next(self, experiment: LiveExperiment, ending: Header) -> Header:
        counts = await read_metric(
            self._redis, experiment.record, experiment.definition.primary_metric
        )
        header = counts.header
        if header.period != ending.period or header.revision > experiment.record.revision:
            return header
        if _starts_in_the_future(header):
            message = (
                "The period of %s starts %.0f s from now, so a clock was wrong; moving it back"
            )
            name, ahead = experiment.name, header.start - header.now
            log.warning(message, name, ahead, extra=about("clock_went_back", name))
        period = await asyncio.to_thread(_next_period, experiment, counts)
        return await open_period(self._redis, experiment.keys, header, period)


def _next_period(experiment: LiveExperiment, counts: Counts) -> NextPeriod:
    name, record, definition = experiment.name, experiment.record, experiment.definition
    table = period_table(record, definition.primary_metric, counts)
    primary = record.metric_index(definition.primary_metric.name)
    was_tripped, decided = counts.header.guard_tripped(primary), record.decided
    step = next_step(
        definition, record.arms, table, was_tripped, decided.stopped, decided.end_is_planned
    )
    tripped, alarm = bool(step.guard_tripped), bool(step.sample_ratio_alarm)
    if tripped and not was_tripped:
        log.warning(
            "The arms of %s convert at different speeds", name, extra=about("speed_guard", name)
        )
    if alarm and not counts.header.sample_ratio_alarm:
        log.warning(
            "The units of %s do not match its weights", name, extra=about("sample_ratio", name)
        )
    if step.policy_failed:
        log.error("The policy of %s gave weights that make no sense; starting afresh", name)
    return NextPeriod(
        revision=record.revision,
        weights=step.weights.tolist(),
        listed=[arm in experiment.listed_arms for arm in record.arms],
        diverted=record.archived or experiment.shown_to_all is not None,
        primary=primary,
        metrics=[record.metric_index(metric) for metric in experiment.metrics],
        guard_tripped=tripped,
        sample_ratio_alarm=alarm,
    )


def _starts_in_the_future(header: Header) -> bool:
    return header.start > header.now + CLOCKS_AGREE_WITHIN


def _seconds_left(experiment: LiveExperiment, header: Header) -> float:
    if _starts_in_the_future(header):
        return 0
    primary = experiment.record.metric_index(experiment.definition.primary_metric.name)
    length = period_length(
        units=Growth(header.units_before, sum(header.units)),
        rewards=Growth(header.recorded_before, sum(header.recorded(primary))),
        experiment_age=header.now - header.first_unit_at,
        window=experiment.definition.window,
    )
    return header.start + float(length) - header.now
