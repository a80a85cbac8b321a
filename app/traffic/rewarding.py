"""Crediting a reward to the arms that its unit was given."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ..catalog.catalog import ATTEMPTS
from ..config.parts import Metric
from ..errors import InvalidError, NotFoundError, ServerOnlyError, StoreError, UnavailableError
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from ..schemas.traffic import Receipt, RewardRequest, RewardStatus
from ..store import units
from .experiments import LiveExperiment, LiveMetric
from .hashing import event_digest, unit_key
from .served import CatchUp, ServedExperiments

STATUSES: dict[int, RewardStatus] = {  # the best first
    units.RECORDED: "recorded",
    units.DUPLICATE: "duplicate",
    units.LATE: "late",
    units.UNASSIGNED: "unassigned",
}
MOST_WAITING = 100_000  # one reward is a credit in each experiment that has its metric
MOST_SENDERS_PAST_LIMIT = 8


class Rewarder:
    def __init__(self, redis: RedisClient, served: ServedExperiments, catch_up: CatchUp) -> None:
        self._redis = redis
        self._served, self._catch_up = served, catch_up
        self._batcher = Batcher(self._credit_together, gathers=True)
        self._senders_past_limit = 0

    def reward(self, request: RewardRequest, from_server: bool) -> Awaitable[Receipt]:
        """While there is room it queues at once, so a batch's items share their calls."""
        if (name := request.get("experiment")) is None:
            return self._reward_in_all(request, from_server)
        experiment = self._served.find(name)
        metric = experiment.metric(request.get("metric"))
        event, value = _amount(metric, request, from_server)
        unit = _unit(experiment, request, named=True)
        if unit is None:
            ids = " or ".join(filter(None, [experiment.id_field, "assignment_id"]))
            raise InvalidError(f"A reward for '{name}' needs its {ids}.")
        reward = units.pack_reward(unit, event, value, True)
        return self._batcher.submit(metric, (reward, experiment.login(request)))

    def _reward_in_all(self, request: RewardRequest, from_server: bool) -> Awaitable[Receipt]:
        if (metric := request.get("metric")) is None:
            raise InvalidError("A reward needs an experiment, a metric or both.")
        if not any(map(request.get, ("user_id", "session_id", "cluster_id", "assignment_id"))):
            raise InvalidError("A reward needs a user_id, session_id, cluster_id or assignment_id.")
        if not (experiments := self._served.with_metric(metric)):
            return _combined([])
        event, value = _amount(experiments[0].metric(metric), request, from_server)  # they agree

        def queue() -> Awaitable[Receipt]:
            pending = []
            for experiment in experiments:
                if unit := _unit(experiment, request, named=False):
                    item = units.pack_reward(unit, event, value, False), experiment.login(request)
                    pending.append(self._batcher.submit(experiment.metrics[metric], item))
            return _combined(pending)

        if self._batcher.waiting + len(experiments) <= MOST_WAITING:
            return queue()
        return self._one_at_a_time(queue)

    async def _one_at_a_time(self, queue: Callable[[], Awaitable[Receipt]]) -> Receipt:
        """Queues when awaited. A batch awaits its items in turn, so it keeps its place for all."""
        if self._senders_past_limit >= MOST_SENDERS_PAST_LIMIT:
            raise UnavailableError(f"Over {MOST_WAITING:,} credits are waiting")
        self._senders_past_limit += 1
        try:
            return await queue()
        finally:
            self._senders_past_limit -= 1

    async def _credit_together(
        self, metric: LiveMetric, items: list[tuple[bytes, units.Login | None]]
    ) -> list[Receipt]:
        rewards = [reward for reward, _ in items]
        with suppress(StoreError, NotFoundError):
            experiment = self._served.find(metric.experiment)
            if logins := [login for _, login in items if login]:
                await units.link_logins(self._redis, experiment.keys, logins)
            for _ in range(ATTEMPTS):
                if receipts := await self._credit(experiment, metric.definition, rewards):
                    return receipts
                await self._catch_up(experiment)
                experiment = self._served.find(metric.experiment)
        raise UnavailableError

    async def _credit(
        self, experiment: LiveExperiment, metric: Metric, rewards: Sequence[bytes]
    ) -> list[Receipt] | None:
        record = experiment.record
        current = record.metrics.get(metric.name)
        if current is None or current.rules != metric.rules:
            raise UnavailableError(f"'{experiment.name}' has just changed")
        stored = units.StoredMetric(
            record.metric_index(metric.name),
            current.kind,
            current.max or 1,
            record.definition.window,
        )
        credits = await units.credit(self._redis, experiment.keys, record.revision, stored, rewards)
        if credits is None:
            return None
        experiment.note_activity()
        receipts = {credit: _receipt(experiment, *credit) for credit in set(credits)}
        return [receipts[credit] for credit in credits]


def _receipt(experiment: LiveExperiment, outcome: int, arm: int) -> Receipt:
    arms = {} if arm == units.NO_ARM else {experiment.name: experiment.record.arms[arm]}
    return {"status": STATUSES[outcome], "arms": arms}


async def _combined(pending: list[asyncio.Future[Receipt]]) -> Receipt:
    try:
        receipts = [await each for each in pending]
    except UnavailableError:
        await asyncio.gather(*pending, return_exceptions=True)  # or asyncio would log each
        raise
    statuses = {receipt["status"] for receipt in receipts}
    return {
        "status": next((each for each in STATUSES.values() if each in statuses), "unassigned"),
        "arms": {name: arm for receipt in receipts for name, arm in receipt["arms"].items()},
    }


def _unit(experiment: LiveExperiment, request: RewardRequest, named: bool) -> bytes | None:
    """An assignment_id names a unit of one experiment, so a reward to all prefers other ids."""
    unit_id = experiment.unit_id(request)
    assignment_id = request.get("assignment_id")
    if assignment_id and (named or experiment.slot_length or unit_id is None):
        return bytes.fromhex(assignment_id)
    return None if unit_id is None else unit_key(experiment.name, unit_id)


def _amount(metric: LiveMetric, request: RewardRequest, from_server: bool) -> tuple[bytes, float]:
    """The reward's event digest and value, if the metric allows them."""
    if metric.server_only and not from_server:
        raise ServerOnlyError(f"A reward on '{metric.name}'")
    value = request.get("value")
    if not metric.is_sum:
        if value not in (None, 0, 1):
            raise InvalidError(f"'{metric.name}' is a binary metric, so value must be 1 or 0.")
        return b"", 1.0 if value is None else value
    if value is None or (event_id := request.get("event_id")) is None:
        raise InvalidError(f"'{metric.name}' is a sum, so a reward needs a value and an event_id.")
    # Rounded, because the square of a much smaller value would underflow to 0.
    return event_digest(event_id), round(value, 9)
