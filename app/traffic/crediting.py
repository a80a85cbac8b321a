"""Crediting rewards in one experiment."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..catalog.catalog import ATTEMPTS
from ..errors import InvalidError, NotFoundError, StoreError, UnavailableError
from ..redis_client.client import RedisClient
from ..schemas.traffic import RewardRequest, RewardStatus
from ..store import rewards
from ..store.layout import BARRED
from ..store.rewards import NAMED, TO_ALL, TO_ALL_ADMITTED, pack_reward
from .experiments import MOST_EVENTS, LiveExperiment, LiveMetric
from .hashing import STORAGE_BYTES, event_digest
from .logins import Linker, Login, login_of
from .served import CatchUp, ServedExperiments

NOW = math.inf  # a time to come is now

# A valid reward: its request, its event's digest, its value, and the time at which it happened.
Reward = tuple[RewardRequest, bytes, float, float]
# A reward as one experiment's script takes it, and the login that comes with it.
Addressed = tuple[bytes, Login | None]

STATUSES: dict[int, RewardStatus] = {
    rewards.RECORDED: "recorded",
    rewards.DUPLICATE: "duplicate",
    rewards.LATE: "late",
    rewards.EARLY: "early",
    rewards.UNASSIGNED: "unassigned",
    rewards.KEPT_OUT: "unassigned",
}


def too_many_events(metric: str) -> InvalidError:
    return InvalidError(f"This unit has reached the limit of {MOST_EVENTS:,} events on '{metric}'.")


def address(experiment: LiveExperiment, reward: Reward, addressed: int) -> Addressed | None:
    """`addressed` is NAMED or TO_ALL. None if it names the experiment but no unit of it.

    An assignment_id names a unit of one experiment, so a reward to all prefers other ids.
    """
    request, event, value, at = reward
    unit_id, assignment_id = experiment.unit_id(request, at), request.get("assignment_id")
    if assignment_id and (addressed == NAMED or experiment.slot_length or unit_id is None):
        unit = bytes.fromhex(assignment_id)
    elif unit_id:
        digest = experiment.digest_of(unit_id)
        unit = digest[STORAGE_BYTES]
        if addressed == TO_ALL and _is_enrolling(experiment) and experiment.admits(unit_id, digest):
            addressed = TO_ALL_ADMITTED
    elif addressed == NAMED:
        return None
    else:  # it lacks this kind of id, and is sent only to be tallied
        unit = BARRED
        addressed = TO_ALL_ADMITTED if _is_enrolling(experiment) else addressed
    cluster_event = b""
    if experiment.slot_length:
        metric, cluster = experiment.metric(request.get("metric")), request.get("cluster_id")
        cluster_event = event_digest(f"{metric.name}:{event.hex()}:{cluster or unit.hex()}")
    login = login_of(experiment, request) if "previous_id" in request else None
    return pack_reward(unit, value, at, addressed, event, cluster_event), login


def _is_enrolling(experiment: LiveExperiment) -> bool:
    stopped = experiment.archived or experiment.shown_to_all
    return not stopped and experiment.definition.status == "running"


class Creditor:
    def __init__(self, redis: RedisClient, served: ServedExperiments, catch_up: CatchUp) -> None:
        self._redis, self._served, self._catch_up = redis, served, catch_up
        self._linker = Linker(redis, served)

    async def credit(
        self, metric: LiveMetric, items: Sequence[Addressed]
    ) -> tuple[list[rewards.Credit], list[str]]:
        """The outcome of each, and the names of the arms that those give by index."""
        packed, logins = zip(*items, strict=True)
        with suppress(StoreError, NotFoundError):
            for _ in range(ATTEMPTS):
                experiment = self._served.find(metric.experiment)
                record, rules = experiment.record, _current_rules(experiment, metric)
                if any(logins):
                    await self._linker.link(experiment, list(filter(None, logins)))
                if credits := await rewards.credit(
                    self._redis, record.keys, experiment.progress, record.revision, rules, packed
                ):
                    experiment.note_activity()
                    return credits, record.arms
                await self._catch_up(experiment)
        raise UnavailableError


def _current_rules(experiment: LiveExperiment, metric: LiveMetric) -> rewards.Rules:
    """The config may have changed since the reward was checked against `metric`."""
    current = experiment.metrics.get(metric.name)
    if current is None or current.meaning != metric.meaning:
        raise UnavailableError(f"'{experiment.name}' has just changed")
    return current.rules
