"""One worker's view of the catalog, kept current so that no request has to read it."""

import asyncio
import time
from collections import defaultdict

from ..store.catalog import read_catalog
from ..store.errors import StoreUnavailableError
from ..store.link import Link
from ..store.periods import read_head
from .errors import UnavailableError, UnknownExperimentError, quoted
from .live import LiveExperiment
from .publishing import Publisher

# How often to start again because the period or the config has moved on meanwhile.
ATTEMPTS = 5


class Snapshot:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._publisher = Publisher(link)
        self._refreshing = asyncio.Lock()
        self._stamp: bytes | None = None
        self._clock_offset = 0.0
        self._experiments: dict[str, LiveExperiment] = {}
        self._by_metric: dict[str, list[LiveExperiment]] = {}
        self.version = 0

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
            raise UnknownExperimentError(f"There is no experiment {quoted(name)}.") from None

    def experiments(self) -> list[LiveExperiment]:
        self._require_loaded()
        return list(self._experiments.values())

    def with_metric(self, metric: str) -> list[LiveExperiment]:
        self._require_loaded()
        return self._by_metric.get(metric, [])

    async def refresh(self) -> None:
        """Load the catalog if it has changed. Only changed experiments are built anew."""
        async with self._refreshing:
            for _ in range(ATTEMPTS):
                if await self._try_refresh():
                    return
        raise StoreUnavailableError("the stored periods do not match the stored config")

    async def publish_due_periods(self) -> None:
        now = time.monotonic()
        due = [each for each in self._experiments.values() if each.review_at <= now]
        await asyncio.gather(*map(self._publisher.review, due))

    async def catch_up(self, experiment: LiveExperiment) -> None:
        """Redis has moved on to a period that this worker has not seen."""
        if not experiment.follow(await read_head(self._link, experiment.keys)):
            await self.refresh()

    async def _try_refresh(self) -> bool:
        catalog = await read_catalog(self._link, self._stamp)
        self._clock_offset = catalog.now - time.monotonic()
        if catalog.entries is None:
            return True
        experiments, changed = {}, []
        for name, stored_form in sorted(catalog.entries.items()):
            experiment = self._experiments.get(name)
            if experiment is None or experiment.stored_form != stored_form:
                experiment = LiveExperiment(name, stored_form)
                changed.append(experiment)
            experiments[name] = experiment
        if not all(await asyncio.gather(*map(self._publisher.review, changed))):
            return False
        self._experiments, self._by_metric = experiments, _index_by_metric(experiments)
        self._stamp, self.version = catalog.stamp, catalog.version
        return True

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError


def _index_by_metric(experiments: dict[str, LiveExperiment]) -> dict[str, list[LiveExperiment]]:
    """An archived experiment is left out if its metric's name has since got another meaning."""
    index: defaultdict[str, list[LiveExperiment]] = defaultdict(list)
    for experiment in sorted(experiments.values(), key=lambda each: each.entry.archived):
        for name, metric in experiment.metrics.items():
            if not index[name] or index[name][0].metrics[name].rules == metric.rules:
                index[name].append(experiment)
    return dict(index)
