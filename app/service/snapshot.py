"""One worker's view of the catalog, kept current so that no request has to read it."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress

from pydantic_core import to_json

from ..store.catalog import StoredCatalog, read_catalog
from ..store.errors import StoreUnavailableError
from ..store.link import Link
from ..store.periods import read_head
from .configuring import Configurer
from .errors import NotFoundError, UnavailableError, VersionMismatchError, quoted
from .events import about
from .live import LiveExperiment
from .publishing import Publisher

log = logging.getLogger(__name__)

# How often to start again because the period or the config has moved on meanwhile.
ATTEMPTS = 5


class Snapshot:
    def __init__(self, link: Link, configurer: Configurer) -> None:
        self._link, self._configurer = link, configurer
        self._publisher = Publisher(link)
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
            catalog = await read_catalog(self._link, self._stamp)
            if catalog.version < self.version:
                catalog = await self._recover(catalog)
            self._clock_offset, self.refreshed_at = catalog.now - time.monotonic(), time.time()
            if catalog.entries is not None:
                await self._adopt(catalog.entries)
                self._stamp, self.version = catalog.stamp, catalog.version

    async def publish_due_periods(self) -> None:
        now = time.monotonic()
        due = [each for each in self._experiments.values() if each.review_at <= now]
        reviews = await asyncio.gather(*map(self._review, due))
        for experiment, done in zip(due, reviews, strict=True):
            if done is False:
                await self.catch_up(experiment)

    async def catch_up(self, experiment: LiveExperiment) -> None:
        """Redis is at a period or a config that this worker has not seen."""
        head = await read_head(self._link, experiment.keys)
        known = experiment.period
        if head.period < known or not experiment.follow(head):
            await self.refresh()
            if self._experiments.get(experiment.name) is experiment:
                if head.period < known:
                    _log_data_loss(f"{experiment.name} has lost its latest periods")
                    experiment.period = 0
                await self._publisher.review(experiment)

    async def _adopt(self, entries: dict[str, bytes]) -> None:
        experiments, changed = {}, []
        for name, stored_form in sorted(entries.items()):
            experiment = self._experiments.get(name)
            if experiment is None or experiment.stored_form != stored_form:
                experiment = LiveExperiment(name, stored_form)
                changed.append(experiment)
            experiments[name] = experiment
        await asyncio.gather(*map(self._review, changed))
        self._experiments, self._by_metric = experiments, _index_by_metric(experiments)

    async def _review(self, experiment: LiveExperiment) -> bool | None:
        """None if its shard is away, which must not hold up the other experiments."""
        try:
            return await self._publisher.review(experiment)
        except StoreUnavailableError:
            experiment.review_at = time.monotonic() + 1
            return None

    async def _recover(self, catalog: StoredCatalog) -> StoredCatalog:
        """The store has gone back in time. If it is empty, keep pages working on what we know."""
        _log_data_loss(f"the config went back from version {self.version} to {catalog.version}")
        if catalog.version:
            return catalog
        listed = {n: e.definition for n, e in self._experiments.items() if not e.entry.archived}
        content = to_json({"experiments": listed}, indent=2, exclude_none=True)
        with suppress(VersionMismatchError):  # another worker was first
            loaded = await self._configurer.parse(content, "a worker's memory")
            await self._configurer.apply(loaded, over=0)
        return await read_catalog(self._link)

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError


def _log_data_loss(sign: str) -> None:
    log.error(
        "Data loss: Redis was flushed, restored or failed over; %s", sign, extra=about("data_loss")
    )


def _index_by_metric(experiments: dict[str, LiveExperiment]) -> dict[str, list[LiveExperiment]]:
    """An archived experiment is left out if its metric's name has since got another meaning."""
    index: defaultdict[str, list[LiveExperiment]] = defaultdict(list)
    for experiment in sorted(experiments.values(), key=lambda each: each.entry.archived):
        for name, metric in experiment.metrics.items():
            if not index[name] or index[name][0].metrics[name].rules == metric.rules:
                index[name].append(experiment)
    return dict(index)
