"""Forgetting a person, and deleting an experiment."""

import asyncio
import logging

from ..analysis.impact import results_of
from ..errors import ConflictError, InvalidError
from ..log_events import about
from ..redis_client.client import RedisClient
from ..reports.reporter import RESULTS, Reporter
from ..schemas.traffic import Erasure, ForgetRequest
from ..store import catalog
from ..store.erasure import erase_experiment, forget_unit
from ..traffic.hashing import unit_key
from .cache import Snapshot
from .record import Record

log = logging.getLogger(__name__)


class Eraser:
    def __init__(self, redis: RedisClient, snapshot: Snapshot, reporter: Reporter) -> None:
        self._redis, self._snapshot, self._reporter = redis, snapshot, reporter

    async def forget(self, request: ForgetRequest) -> Erasure:
        if not (request.user_id or request.session_id):
            raise InvalidError("Forgetting needs a user_id or a session_id.")
        await self._snapshot.refresh()
        ids = {"user": request.user_id, "session": request.session_id}
        erasures = {
            experiment.name: forget_unit(
                self._redis, experiment.keys, unit_key(experiment.name, own)
            )
            for experiment in self._snapshot.experiments()
            if (own := ids.get(experiment.definition.unit))
        }
        found = await asyncio.gather(*erasures.values())
        return {"experiments": [name for name, was in zip(erasures, found, strict=True) if was]}

    async def delete(self, name: str) -> None:
        await self._snapshot.refresh()
        experiment = self._snapshot.find(name)
        if not experiment.record.archived:
            raise ConflictError(f"'{name}' is still listed; remove it from the config first.")
        results = await self._reporter.compute(results_of, name)
        kept = RESULTS.dump_json(results) if isinstance(results, list) else b""
        if not await catalog.remove_record(
            self._redis, name, experiment.stored_form, experiment.record.store_id, kept
        ):
            raise ConflictError(f"'{name}' was just restored or deleted by someone else.")
        log.info("Deleted %s", name, extra=about("experiment_deleted", name))
        await self._snapshot.refresh()
        await self.finish_deletions()

    async def finish_deletions(self) -> None:
        for record in map(
            Record.model_validate_json, await catalog.read_unfinished_deletions(self._redis)
        ):
            await erase_experiment(self._redis, record.keys(), len(record.metrics))
            await catalog.finish_deletion(self._redis, record.store_id)
