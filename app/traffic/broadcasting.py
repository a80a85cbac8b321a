"""Crediting rewards that name no experiment in all that have their metric.

One batch of them can mean a million credits. They are worked through in small steps, between which
the event loop and Redis are free, and large batches have a queue of their own.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable
from dataclasses import dataclass, field

from ..errors import RefusedError, UnavailableError
from ..redis_client.batching import Batcher
from ..schemas.traffic import Receipt
from ..store import rewards
from ..store.layout import NO_ARM
from .crediting import STATUSES, Creditor, Reward, address, too_many_events
from .experiments import LiveExperiment
from .served import ServedExperiments, at_once

CREDITS_IN_A_STEP = 300
CREDITS_LIKE_A_CALL = 10  # what one more call to Redis costs
MOST_CREDITS_OF_A_SMALL_BATCH = 2_000
MOST_WAITING = {False: 200_000, True: 1_000_000}  # credits, by whether they came in bulk


@dataclass
class Broadcast:
    """One reward, and what has become of it so far."""

    reward: Reward
    metric: str
    experiments: list[LiveExperiment]  # those that it was checked against
    outcomes: set[int] = field(default_factory=set)
    arms: dict[str, str] = field(default_factory=dict)
    failure: RefusedError | None = None


class Broadcaster:
    def __init__(
        self, served: ServedExperiments, creditor: Creditor, unmatched: Counter[str]
    ) -> None:
        self._served, self._creditor, self._unmatched = served, creditor, unmatched
        self._batcher = Batcher(self._work_through, gathers=True)
        self._waiting: Counter[bool] = Counter()

    def require_room(self, bulk: bool) -> None:
        if self._waiting[bulk] >= MOST_WAITING[bulk]:
            raise UnavailableError(f"Over {MOST_WAITING[bulk]:,} credits are waiting")

    def send(self, reward: Reward, metric: str, bulk: bool) -> Awaitable[Receipt]:
        """A batch in bulk has asked for room as a whole."""
        if not bulk:
            self.require_room(bulk)
        broadcast = Broadcast(reward, metric, self._served.with_metric(metric))
        self._waiting[bulk] += len(broadcast.experiments)
        return self._batcher.submit(bulk, broadcast)

    def to_nobody(self) -> Awaitable[Receipt]:
        """No experiment has its metric, whose name is then the caller's own text."""
        self._unmatched[""] += 1
        return at_once(Receipt(status="unassigned", arms={}))

    async def _work_through(
        self, bulk: bool, broadcasts: list[Broadcast]
    ) -> list[Receipt | RefusedError]:
        groups = defaultdict(list)  # those of one metric and one config share their list
        for broadcast in broadcasts:
            groups[id(broadcast.experiments)].append(broadcast)
        try:
            for group in groups.values():
                for first in range(0, len(group), CREDITS_IN_A_STEP):
                    await self._credit_in_all(group[first : first + CREDITS_IN_A_STEP])
        finally:
            self._waiting[bulk] -= sum(len(broadcast.experiments) for broadcast in broadcasts)
        return [self._receipt(broadcast) for broadcast in broadcasts]

    async def _credit_in_all(self, broadcasts: list[Broadcast]) -> None:
        metric, experiments = broadcasts[0].metric, broadcasts[0].experiments
        in_a_step = max(1, CREDITS_IN_A_STEP // (len(broadcasts) + CREDITS_LIKE_A_CALL))
        for first in range(0, len(experiments), in_a_step):
            step = experiments[first : first + in_a_step]
            await asyncio.gather(*(self._credit_in(each, metric, broadcasts) for each in step))

    async def _credit_in(
        self, experiment: LiveExperiment, metric: str, broadcasts: list[Broadcast]
    ) -> None:
        items = [address(experiment, broadcast.reward, rewards.TO_ALL) for broadcast in broadcasts]
        try:
            credits, arms = await self._creditor.credit(
                experiment.metrics[metric], list(filter(None, items))
            )
        except UnavailableError as error:  # on a cluster, the other shards may be well
            for broadcast in broadcasts:
                broadcast.failure = error
            return
        for broadcast, (outcome, arm) in zip(broadcasts, credits, strict=True):
            broadcast.outcomes.add(outcome)
            if arm != NO_ARM and outcome != rewards.FULL:
                broadcast.arms[experiment.name] = arms[arm]

    def _receipt(self, broadcast: Broadcast) -> Receipt | RefusedError:
        if broadcast.failure:
            return broadcast.failure
        outcomes = broadcast.outcomes
        best = min(outcomes, default=rewards.UNASSIGNED)
        if rewards.FULL in outcomes and best > rewards.DUPLICATE:
            return too_many_events(broadcast.metric)
        if outcomes <= {rewards.UNASSIGNED}:
            self._unmatched[broadcast.metric] += 1
        return {"status": STATUSES[best], "arms": broadcast.arms}
