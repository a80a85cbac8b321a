"""Reading counts for analysts. The computing is done off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import TypeAdapter

from ..analysis.impact import impact_of, results_of
from ..analysis.observations import Observations
from ..catalog.catalog import ATTEMPTS, Catalog
from ..catalog.record import Record
from ..config.parts import Metric
from ..errors import InvalidError, StoreUnavailableError, no_such, quoted
from ..schemas.impact import Impact, LeftOut, Result
from ..schemas.reports import History, Report, Summary
from ..store.catalog import read_kept_results
from .export import export_units
from .survey import OtherRevisionError, Survey

ResultT = TypeVar("ResultT")

RESULTS = TypeAdapter(list[Result])
REPORTS_AT_ONCE = 2  # more would only compete for the interpreter, and hold more tables in memory


class Reporter:
    def __init__(self, catalog: Catalog, catch_up: Callable[[str], Awaitable[None]]) -> None:
        """`catch_up` brings an experiment's record and its periods to the same revision."""
        self._catalog, self._catch_up = catalog, catch_up
        self._slots = asyncio.Semaphore(REPORTS_AT_ONCE)

    def summaries(self, only: str | None) -> list[Summary]:
        return [_summary(record) for record in self._records() if only in (None, record.name)]

    async def compute(
        self,
        build: Callable[[Observations], ResultT],
        name: str,
        metric: str | None = None,
        segment: str | None = None,
        baseline: str | None = None,
    ) -> ResultT:
        return await self._survey(
            lambda survey, found: survey.compute(build, found, segment),
            name,
            metric,
            segment,
            baseline,
        )

    async def report(
        self,
        name: str,
        metric: str | None = None,
        segment: str | None = None,
        baseline: str | None = None,
        with_curves: bool = False,
    ) -> Report:
        return await self._survey(
            lambda survey, found: survey.report(found, segment, with_curves),
            name,
            metric,
            segment,
            baseline,
        )

    async def history(
        self, name: str, metric: str | None, segment: str | None, baseline: str | None
    ) -> History:
        """It has no checks, so it need not wait for the worker to look at the experiment."""

        def ask(survey: Survey, found: Metric) -> Awaitable[History]:
            return survey.history(found, segment)

        return await self._survey(ask, name, metric, segment, baseline, catch_up_first=False)

    def export(self, name: str) -> AsyncIterator[bytes]:
        return export_units(self._catalog, name)

    async def results_to_keep(self, name: str) -> bytes:
        """What a deleted experiment leaves for cumulative impact."""
        results = await self.compute(results_of, name)
        return RESULTS.dump_json(results) if isinstance(results, list) else b""

    async def impact(self, by: str | None) -> Impact:
        """Of finished experiments: those with a winner, closed, archived or deleted."""
        finished = [
            self.compute(results_of, record.name)
            for record in self._records()
            if record.decided.shipped or record.status in ("closed", "archived")
        ]
        found = await asyncio.gather(*finished)
        found += map(RESULTS.validate_json, await read_kept_results(self._catalog.redis))
        results = [result for each in found if isinstance(each, list) for result in each]
        tags = sorted({"metric", *(tag for result in results for tag in result.tags)})
        if by and results and by not in tags:
            raise InvalidError(
                f"No finished experiment has the tag {quoted(by)}; try {', '.join(tags)}."
            )
        impact = await asyncio.to_thread(impact_of, results, by)
        impact.left_out = [each for each in found if isinstance(each, LeftOut)]
        return impact

    def _records(self) -> list[Record]:
        self._catalog.require_loaded()
        return [record for _, record in sorted(self._catalog.records.items())]

    async def _survey(
        self,
        ask: Callable[[Survey, Metric], Awaitable[ResultT]],
        name: str,
        metric_name: str | None,
        segment: str | None,
        baseline: str | None,
        catch_up_first: bool = True,
    ) -> ResultT:
        async with self._slots:
            for attempt in range(ATTEMPTS):
                if attempt or catch_up_first or name not in self._catalog.records:
                    await self._catch_up(name)
                record = self._catalog.find(name)
                metric, definition = record.metric(metric_name), record.definition
                if segment is not None and segment not in definition.segments:
                    raise no_such(name, "segment", segment, definition.segments)
                if baseline is not None and baseline not in record.arms:
                    raise no_such(name, "arm", baseline, record.arms)
                lost = self._catalog.has_lost_data(name)
                with suppress(OtherRevisionError):
                    return await ask(Survey(self._catalog.redis, record, lost, baseline), metric)
        raise StoreUnavailableError(f"the stored periods of {name} do not match its config")


def _summary(record: Record) -> Summary:
    definition = record.definition
    return Summary(
        name=record.name,
        owner=record.owner,
        description=definition.description,
        status=record.status,
        winner=record.winner,
        policy=definition.policy.name,
        unit=definition.unit,
        arms=record.arms,
        control=definition.control_arm.name,
        primary=definition.primary_metric.name,
        metrics=[metric.name for metric in definition.metrics],
        segments=definition.segments,
        tags=definition.tags,
        stopped={arm: stop.metric for arm, stop in record.decided.stopped.items()},
        end=definition.end,
    )
