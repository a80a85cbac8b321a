"""Reading the tables of one revision of an experiment, for a decision, a report or its history.

They are read one at a time, and all but the main ones are boiled down at once, so that many
metrics and segments take no more memory than a few.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from ..analysis.comparisons import Comparison, Harm, comparison_of
from ..analysis.decision import Decision, decision_of
from ..analysis.history import HistoryBuilder
from ..analysis.observations import Observations
from ..analysis.report import build_report, other_metric_of
from ..catalog.record import Record
from ..config.parts import Metric
from ..redis_client.client import RedisClient
from ..schemas.reports import History, OtherMetric, Report
from ..store.periods import Counts
from ..store.slices import read_slices, read_timeline
from .tables import observe, place_of, read_metric

ResultT = TypeVar("ResultT")


class OtherRevisionError(Exception):
    """The experiment's periods are not, or no longer, those of the record."""


async def decide(redis: RedisClient, record: Record, data_loss: bool) -> Decision | None:
    """None if the periods are at another revision than the record; catch up, and ask again."""
    try:
        return await Survey(redis, record, data_loss).decision()
    except OtherRevisionError:
        return None


class Survey:
    def __init__(
        self, redis: RedisClient, record: Record, data_loss: bool, baseline: str | None = None
    ) -> None:
        self._redis, self._record, self._data_loss = redis, record, data_loss
        self._definition = record.definition
        self._baseline = baseline or record.definition.control_arm.name
        self._comparisons: dict[tuple[str, str | None], Comparison] = {}

    async def compute(
        self, build: Callable[[Observations], ResultT], metric: Metric, segment: str | None = None
    ) -> ResultT:
        """The counts are unpacked, and `build` is called, off the event loop."""
        record = self._record
        counts = await read_metric(self._redis, record, metric, segment)
        if counts.header.revision != record.revision:
            raise OtherRevisionError
        return await asyncio.to_thread(lambda: build(self._observe(metric, segment, counts)))

    async def history(self, metric: Metric, segment: str | None) -> History:
        record, builder = self._record, None
        timeline = await read_timeline(self._redis, record.keys)
        if timeline.header.revision != record.revision:
            raise OtherRevisionError

        def add(builder: HistoryBuilder | None, periods: slice, counts: Counts) -> HistoryBuilder:
            observed = self._observe(metric, segment, counts)
            builder = builder or HistoryBuilder(observed, timeline.periods["start"])
            builder.add(periods, observed)
            return builder

        place = place_of(record, metric, segment)
        async for periods, counts in read_slices(self._redis, record.keys, timeline, *place):
            builder = await asyncio.to_thread(add, builder, periods, counts)
        assert builder, "an experiment that has a revision has a period"
        return await asyncio.to_thread(builder.finish)

    async def decision(self) -> Decision:
        stops = await self._stops()
        primary = await self._conclude(self._definition.primary_metric, None, stops)
        return await self._decide(primary, stops)

    async def report(self, metric: Metric, segment: str | None, with_curves: bool) -> Report:
        """The recommendation is the experiment's own, whatever the view."""
        others = [
            await self.compute(self._summarise, each, segment)
            for each in self._definition.metrics
            if each.name != metric.name
        ]
        stops = await self._stops()
        viewed = primary = await self._conclude(metric, segment, stops)
        if viewed.exploratory:
            primary = await self._conclude(self._definition.primary_metric, None, stops)
        recommendation = (await self._decide(primary, stops)).recommendation
        return await asyncio.to_thread(build_report, viewed, recommendation, others, with_curves)

    def _observe(self, metric: Metric, segment: str | None, counts: Counts) -> Observations:
        return observe(self._record, metric, segment, self._baseline, counts, self._data_loss)

    def _summarise(self, observed: Observations) -> OtherMetric:
        self._comparisons[observed.metric.name, observed.segment] = comparison_of(observed)
        return other_metric_of(observed)

    async def _compare(self, views: Iterable[tuple[Metric, str | None]]) -> list[Comparison]:
        return [
            self._comparisons.get((metric.name, segment))
            or self._comparisons.setdefault(
                (metric.name, segment), await self.compute(comparison_of, metric, segment)
            )
            for metric, segment in views
        ]

    async def _stops(self) -> dict[str, Harm]:
        guarded = await self._compare((each, None) for each in self._definition.guarded_metrics)
        return {arm: harm for each in reversed(guarded) for arm, harm in each.harms.items()}

    async def _conclude(
        self, metric: Metric, segment: str | None, stops: Iterable[str]
    ) -> Observations:
        def concluded(observed: Observations) -> Observations:
            observed = replace(observed, about_to_stop=frozenset(stops))
            _ = observed.conclusion  # it is kept, and this is not the event loop
            return observed

        return await self.compute(concluded, metric, segment)

    async def _decide(self, primary: Observations, stops: dict[str, Harm]) -> Decision:
        others = []
        if primary.conclusion.arm != primary.control and not primary.ended:
            metric = primary.metric
            others = await self._compare(
                [
                    *((each, None) for each in self._definition.metrics if each != metric),
                    *((metric, segment) for segment in self._definition.segments),
                ]
            )
        return await asyncio.to_thread(decision_of, primary, stops, others)
