"""One worker's view of the catalog, kept current so that no request has to read it."""

import asyncio
import time
from collections import defaultdict

from ..errors import NotFoundError, UnavailableError, quoted
from ..log_events import log_data_loss
from ..redis_client.client import RedisClient
from ..store.catalog import read_catalog
from ..store.periods import Header, read_header
from ..traffic.experiments import LiveExperiment
from ..worker.publishing import Publisher
from .record import Record
from .repair import overtaking, put_back

# How often to start again because the period or the config has moved on meanwhile.
ATTEMPTS = 5


class Snapshot:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._publisher = Publisher(redis)
        self._refreshing = asyncio.Lock()
        self._stamp: bytes | None = None
        self._clock_offset = 0.0
        self._experiments: dict[str, LiveExperiment] = {}
        self._by_metric: dict[str, list[LiveExperiment]] = {}
        self.version = 0
        self.refreshed_at = time.time()

    @property
    def loaded(self) -> bool:
        return self._stamp is not None

    def now(self) -> float:
        """Redis's time, which all workers share."""
        return time.monotonic() + self._clock_offset

    def find(self, name: str) -> LiveExperiment:
        try:
            return self._experiments[name]
        except KeyError:
            self._require_loaded()
            raise NotFoundError(f"There is no experiment {quoted(name)}.") from None

    def experiments(self) -> list[LiveExperiment]:
        self._require_loaded()
        return list(self._experiments.values())

    def with_metric(self, metric: str) -> list[LiveExperiment]:
        self._require_loaded()
        return self._by_metric.get(metric, [])

    async def refresh(self) -> None:
        """Load the catalog if it has changed. Only changed experiments are built anew."""
        async with self._refreshing:
            catalog = await read_catalog(self._redis, self._stamp)
            if catalog.version < self.version:
                log_data_loss(
                    f"the config went back from version {self.version} to {catalog.version}"
                )
                await put_back(self._redis, catalog, self._records(), self.version + 1)
                catalog = await read_catalog(self._redis)
            self._clock_offset, self.refreshed_at = catalog.now - time.monotonic(), time.time()
            if catalog.records is not None:
                await self._adopt(catalog.records)
                self._stamp, self.version = catalog.stamp, catalog.version

    async def publish_due_periods(self) -> None:
        for experiment in await self._publisher.review_due(self._experiments.values()):
            await self.catch_up(experiment)

    async def catch_up(self, experiment: LiveExperiment) -> None:
        """Redis is at a period or a config that this worker has not seen."""
        header = await read_header(self._redis, experiment.keys)
        if experiment.follow(header):
            return
        await self.refresh()
        if self._experiments.get(experiment.name) is not experiment:
            return
        if header.revision > experiment.record.revision:
            await self._overtake(experiment, header)
        else:
            experiment.period = header.period  # even 0: it is still listed, so it starts again
            await self._publisher.review(experiment)

    async def _adopt(self, records: dict[str, bytes]) -> None:
        experiments, changed = {}, []
        for name, stored_form in sorted(records.items()):
            experiment = self._experiments.get(name)
            if experiment is None or experiment.stored_form != stored_form:
                experiment = LiveExperiment(name, stored_form, self.now)
                changed.append(experiment)
            experiments[name] = experiment
        await self._publisher.review_all(changed)
        self._experiments, self._by_metric = experiments, _index_by_metric(experiments)

    async def _overtake(self, experiment: LiveExperiment, header: Header) -> None:
        catalog = await read_catalog(self._redis, self._stamp)
        if catalog.stamp == self._stamp:
            log_data_loss(
                f"the config that {experiment.name} last ran with is gone", experiment.name
            )
            version = max(self.version, header.revision) + 1
            changed = {experiment.name: overtaking(experiment.record, header, version)}
            await put_back(self._redis, catalog, self._records() | changed, version)
        await self.refresh()

    def _records(self) -> dict[str, Record]:
        return {name: experiment.record for name, experiment in self._experiments.items()}

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError


def _index_by_metric(experiments: dict[str, LiveExperiment]) -> dict[str, list[LiveExperiment]]:
    """An archived experiment is left out if its metric's name has since got another meaning."""
    index: defaultdict[str, list[LiveExperiment]] = defaultdict(list)
    for experiment in sorted(experiments.values(), key=lambda each: each.record.archived):
        for name, metric in experiment.metrics.items():
            first = index[name][0] if index[name] else experiment
            if first.metrics[name].definition.rules == metric.definition.rules:
                index[name].append(experiment)
    return dict(index)
