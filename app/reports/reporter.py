"""Reading counts for analysts. The computing is done off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from pydantic import TypeAdapter

from ..analysis.impact import impact_of, results_of
from ..analysis.observations import Observations
from ..catalog.cache import ATTEMPTS, Snapshot
from ..errors import InvalidError, StoreUnavailableError, quoted
from ..redis_client.client import RedisClient
from ..schemas.impact import Impact, LeftOut, Result
from ..schemas.reports import Summary
from ..store.catalog import read_kept_results
from ..traffic.experiments import LiveExperiment
from .export import export_units
from .tables import read_metric

ResultT = TypeVar("ResultT")

RESULTS = TypeAdapter(list[Result])
REPORTS_AT_ONCE = 2  # more would only compete for the interpreter, and hold more tables in memory


class Reporter:
    def __init__(self, redis: RedisClient, snapshot: Snapshot) -> None:
        self._redis = redis
        self._snapshot = snapshot
        self._slots = asyncio.Semaphore(REPORTS_AT_ONCE)

    def summaries(self, only: str | None) -> list[Summary]:
        return [
            _summary(each) for each in self._snapshot.experiments() if only in (None, each.name)
        ]

    async def compute(
        self,
        build: Callable[[Observations], ResultT],
        name: str,
        metric: str | None = None,
        segment: str | None = None,
        baseline: str | None = None,
    ) -> ResultT:
        async with self._slots:
            return await asyncio.to_thread(
                build, await self._observe(name, metric, segment, baseline)
            )

    def export(self, name: str) -> AsyncIterator[bytes]:
        return export_units(self._redis, self._snapshot, name)

    async def impact(self, by: str | None) -> Impact:
        """Of finished experiments: those with a winner, closed, archived or deleted."""
        finished = [
            self.compute(results_of, experiment.name)
            for experiment in self._snapshot.experiments()
            if experiment.record.shipped or experiment.status in ("closed", "archived")
        ]
        found = await asyncio.gather(*finished)
        found += map(RESULTS.validate_json, await read_kept_results(self._redis))
        results = [result for each in found if isinstance(each, list) for result in each]
        tags = sorted({"metric", *(tag for result in results for tag in result.tags)})
        if by and results and by not in tags:
            raise InvalidError(
                f"No finished experiment has the tag {quoted(by)}; try {', '.join(tags)}."
            )
        impact = await asyncio.to_thread(impact_of, results, by)
        impact.left_out = [each for each in found if isinstance(each, LeftOut)]
        return impact

    async def _observe(
        self, name: str, metric_name: str | None, segment: str | None, baseline: str | None
    ) -> Observations:
        for _ in range(ATTEMPTS):
            experiment = self._snapshot.find(name)
            metric, arms = experiment.metric(metric_name).definition, experiment.record.arms
            if segment is not None and segment not in experiment.definition.segments:
                raise experiment.lacks("segment", segment, experiment.definition.segments)
            if baseline is not None and baseline not in arms:
                raise experiment.lacks("arm", baseline, arms)
            counts = await read_metric(self._redis, experiment, metric, segment)
            if counts.header.revision == experiment.record.revision:
                return Observations(
                    experiment, metric, segment, baseline or experiment.control, counts
                )
            await self._snapshot.refresh()
        raise StoreUnavailableError(f"the stored periods of {name} do not match its config")


def _summary(experiment: LiveExperiment) -> Summary:
    definition = experiment.definition
    return Summary(
        name=experiment.name,
        description=definition.description,
        status=experiment.status,
        winner=definition.winner,
        policy=definition.policy.name,
        unit=definition.unit,
        arms=experiment.record.arms,
        control=experiment.control,
        primary=definition.primary_metric.name,
        metrics=list(experiment.metrics),
        segments=definition.segments,
        tags=definition.tags,
    )
