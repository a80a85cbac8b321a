"""Checking a reward, and sending it to the experiments that it is for."""

from collections import Counter
from collections.abc import Awaitable, Sequence
from typing import Any

from ..errors import InvalidError, ServerOnlyError
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from ..schemas.traffic import Receipt, RewardRequest
from ..store.layout import NO_ARM
from ..store.rewards import FULL, NAMED
from .broadcasting import MOST_CREDITS_OF_A_SMALL_BATCH, Broadcaster
from .crediting import NOW, STATUSES, Addressed, Creditor, Reward, address, too_many_events
from .experiments import LiveExperiment, LiveMetric
from .hashing import event_digest
from .served import CatchUp, ServedExperiments

ID_FIELDS = "user_id", "session_id", "cluster_id", "assignment_id"
LARGEST_VALUE = 1e18  # far above any max, and so small that no sum of such values overflows


class Rewarder:
    def __init__(
        self,
        redis: RedisClient,
        served: ServedExperiments,
        catch_up: CatchUp,
        unmatched: Counter[str],
    ) -> None:
        """`unmatched` counts, by metric, the rewards to all experiments that reach nobody."""
        self._served = served
        self._creditor = Creditor(redis, served, catch_up)
        self._batcher = Batcher(self._credit_together, gathers=True)
        self._broadcaster = Broadcaster(served, self._creditor, unmatched)

    def reward(
        self, request: RewardRequest, from_server: bool, bulk: bool = False
    ) -> Awaitable[Receipt]:
        """Refuses or queues at once, so a batch's items share their calls."""
        if (name := request.get("experiment")) is None:
            return self._reward_in_all(request, from_server, bulk)
        experiment = self._served.find(name)
        metric = experiment.metric(request.get("metric"))
        reward = _checked(experiment, metric, request, from_server)
        if (addressed := address(experiment, reward, NAMED)) is None:
            ids = " or ".join(filter(None, [experiment.id_field, "assignment_id"]))
            raise InvalidError(f"A reward for '{name}' needs its {ids}.")
        return self._batcher.submit(metric, addressed)

    def is_bulk(self, items: Sequence[Any]) -> bool:
        """Whether a batch should queue apart. If there is no room, it is refused."""
        if len(items) * len(self._served.by_name) <= MOST_CREDITS_OF_A_SMALL_BATCH:
            return False
        to_all = (each for each in items if type(each) is dict and each.get("experiment") is None)
        metrics = (each.get("metric") for each in to_all)
        credits = sum(len(self._served.with_metric(metric)) for metric in metrics if metric)
        if credits <= MOST_CREDITS_OF_A_SMALL_BATCH:
            return False
        self._broadcaster.require_room(bulk=True)
        return True

    def _reward_in_all(
        self, request: RewardRequest, from_server: bool, bulk: bool
    ) -> Awaitable[Receipt]:
        if (metric := request.get("metric")) is None:
            raise InvalidError("A reward needs an experiment, a metric or both.")
        if not any(map(request.get, ID_FIELDS)):
            raise InvalidError("A reward needs a user_id, session_id, cluster_id or assignment_id.")
        if not (experiments := self._served.with_metric(metric)):
            return self._broadcaster.to_nobody()
        first = experiments[0]  # they agree on what the metric takes
        reward = _checked(first, first.metric(metric), request, from_server)
        return self._broadcaster.send(reward, metric, bulk)

    async def _credit_together(
        self, metric: LiveMetric, items: list[Addressed]
    ) -> list[Receipt | InvalidError]:
        credits, arms = await self._creditor.credit(metric, items)

        def receipt(outcome: int, arm: int) -> Receipt | InvalidError:
            if outcome == FULL:
                return too_many_events(metric.name)
            credited = {} if arm == NO_ARM else {metric.experiment: arms[arm]}
            return {"status": STATUSES[outcome], "arms": credited}

        receipts = {credit: receipt(*credit) for credit in set(credits)}
        return [receipts[credit] for credit in credits]


def _checked(
    experiment: LiveExperiment, metric: LiveMetric, request: RewardRequest, from_server: bool
) -> Reward:
    if metric.server_only and not from_server:
        raise ServerOnlyError(f"A reward on '{metric.name}'")
    at = _time_of(experiment, request) if "at" in request or "ago" in request else NOW
    value = request.get("value")
    if not metric.is_sum:
        if value not in (None, 0, 1):
            raise InvalidError(f"'{metric.name}' is a binary metric, so value must be 1 or 0.")
        return request, b"", 1.0 if value is None else value, at
    if value is None or not (event_id := request.get("event_id")):
        raise InvalidError(f"'{metric.name}' is a sum, so a reward needs a value and an event_id.")
    if value < 0 and not from_server:
        raise ServerOnlyError("A refund")
    # Rounded, because the square of a much smaller value would underflow to 0.
    value = round(max(-LARGEST_VALUE, min(value, LARGEST_VALUE)), 9)
    return request, event_digest(event_id), value, at


def _time_of(experiment: LiveExperiment, request: RewardRequest) -> float:
    at, ago = request.get("at"), request.get("ago")
    if ago is None:
        return NOW if at is None else at
    if at is not None:
        raise InvalidError("A reward takes at or ago, not both.")
    return experiment.now() - ago
