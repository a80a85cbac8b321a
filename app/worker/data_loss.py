"""The alarm that Redis has lost data. It stands until an operator clears it."""

from contextlib import suppress
from datetime import UTC, datetime

from ..catalog.catalog import Catalog
from ..errors import ConflictError, StoreError
from ..log_events import log_data_loss
from ..store.catalog import WHOLE_STORE, clear_losses, noting_loss
from ..store.periods import Header, read_header
from ..store.progress import confirmed_writes, skip_ahead
from ..traffic.experiments import LiveExperiment

SECONDS_BETWEEN_CONFIRMATIONS = 10


class LossWatch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._redis = catalog, catalog.redis

    async def read_header(self, experiment: LiveExperiment) -> Header:
        """And raise the alarm if it lacks what this worker knows to have been counted."""
        progress = experiment.progress
        expected, had_units = progress.acknowledged, progress.had_units
        header = await read_header(self._redis, experiment.keys)
        if progress.lost or header.writes < expected or (had_units and not header.period):
            await self._raise_alarm(experiment)
        elif header.writes > progress.acknowledged:
            await self._learn_of_others_writes(experiment, header)
        progress.had_units = any(header.units)
        return header

    async def clear(self, name: str | None) -> list[str]:
        """For one experiment, or for all. Gives the names that had an alarm."""
        await self._catalog.refresh()
        if name is not None:
            self._catalog.find(name)
            if WHOLE_STORE in self._catalog.losses:
                raise ConflictError("The loss is the whole store's, so clear it for all at once.")
        cleared = [each for each in sorted(self._catalog.losses) if name in (None, each)]
        await clear_losses(self._redis, name)
        await self._catalog.refresh()
        return cleared

    async def _learn_of_others_writes(self, experiment: LiveExperiment, header: Header) -> None:
        """What replicas have not confirmed was not acknowledged, so a failover may drop it."""
        progress, writes = experiment.progress, header.writes
        if self._redis.awaits_replicas(experiment.keys.header):
            if header.now < progress.asked_at + SECONDS_BETWEEN_CONFIRMATIONS:
                return
            progress.asked_at, writes = header.now, 0
            with suppress(StoreError):
                writes = await confirmed_writes(self._redis, experiment.keys)
        progress.acknowledged = max(progress.acknowledged, writes)

    async def _raise_alarm(self, experiment: LiveExperiment) -> None:
        await self._catalog.refresh()
        name, record = experiment.name, self._catalog.records.get(experiment.name)
        if record is None or record.store_id != experiment.record.store_id:
            return  # it was deleted
        # A write comes first, because a primary that has been demoted may only be lagging.
        await skip_ahead(self._redis, experiment.keys)
        experiment.progress.lost = True
        now = datetime.fromtimestamp(self._catalog.now(), UTC)
        account = f"It lacked units or rewards that had been counted, at {now:%Y-%m-%d %H:%M} UTC."
        await self._redis.call(noting_loss(name, account))
        experiment.progress.lost, experiment.progress.acknowledged = False, 0
        log_data_loss(f"{name} lacks units or rewards that had been counted", name)
        await self._catalog.refresh()
