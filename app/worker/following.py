"""Keeping what a worker serves in step with the catalog and with each experiment's periods."""

import asyncio
from contextlib import suppress

from ..catalog.catalog import Catalog
from ..catalog.record import Record
from ..catalog.repair import overtake
from ..errors import StoreError
from ..store.progress import Progress
from ..traffic.experiments import LiveExperiment
from ..traffic.served import ServedExperiments
from .data_loss import LossWatch
from .publishing import Publisher


class Follower:
    def __init__(self, catalog: Catalog, served: ServedExperiments, losses: LossWatch) -> None:
        self._catalog, self._served, self._losses = catalog, served, losses
        self._publisher = Publisher(catalog.redis, losses)
        self._refreshing = asyncio.Lock()
        self.version = 0  # of the config that is being served

    async def refresh(self) -> None:
        """A changed experiment gets its new period first, so that no request waits for that."""
        catalog = self._catalog
        async with self._refreshing:
            await catalog.refresh()
            # One that has become unreadable stays as it was, and Redis refuses its writes.
            news, version = catalog.take_news() - catalog.unreadable, catalog.position.version
            if news or not self._served.loaded:
                changed = [self._live(catalog.records[n]) for n in news if n in catalog.records]
                removed = [name for name in news if name not in catalog.records]
                try:
                    await self._publisher.review_all(changed)
                finally:
                    self._served.replace(changed, removed)
            self.version = version

    async def publish_due_periods(self) -> None:
        for experiment in await self._publisher.review_due(self._served.by_name.values()):
            await self.catch_up(experiment)

    def review_all_soon(self) -> None:
        for experiment in self._served.by_name.values():
            experiment.note_activity()

    async def catch_up(self, experiment: LiveExperiment) -> None:
        """Redis may be at a period or a revision that this worker has not seen."""
        header = await self._losses.read_header(experiment)
        if experiment.follow(header):
            return
        await self.refresh()
        catalog = self._catalog
        if catalog.records.get(experiment.name) is not experiment.record:
            return
        if header.revision > experiment.record.revision:
            await overtake(catalog.redis, catalog.position, experiment.record, header)
            await self.refresh()
        else:
            experiment.period = header.period  # even 0: it is still listed, so it starts again
            await self._publisher.review(experiment)

    async def catch_up_by_name(self, name: str) -> None:
        with suppress(StoreError):  # on a cluster, the catalog's shard may be away alone
            await self.refresh()
        await self.catch_up(self._served.find(name))

    def _live(self, record: Record) -> LiveExperiment:
        before = self._served.by_name.get(record.name)
        same_data = before is not None and before.record.store_id == record.store_id
        progress = before.progress if before and same_data else Progress()
        return LiveExperiment(record, self._catalog.now, progress)
