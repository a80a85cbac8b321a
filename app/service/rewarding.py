"""Crediting a reward to the arms that its unit was given."""

from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from typing import get_args

from ..config.parts import Metric
from ..store import units
from ..store.batching import Batcher
from ..store.errors import StoreError
from ..store.link import Link
from .errors import InvalidError, NotFoundError, ServerOnlyError, UnavailableError
from .hashing import event_digest, unit_key
from .live import LiveExperiment
from .messages import Receipt, RewardRequest, RewardStatus
from .snapshot import ATTEMPTS, Snapshot

STATUSES: Sequence[RewardStatus] = get_args(RewardStatus)  # in the order of the store's outcomes
MOST_WAITING = 100_000  # one reward is a credit in each experiment that has its metric

Outcome = tuple[int, str | None] | None  # the outcome and the arm; None if Redis did not confirm


class Rewarder:
    def __init__(self, link: Link, snapshot: Snapshot) -> None:
        self._link = link
        self._snapshot = snapshot
        self._batcher = Batcher(self._credit_together)

    def reward(self, request: RewardRequest, from_server: bool) -> Awaitable[Receipt]:
        """Refuses or queues at once, so a batch can queue all its items before it awaits any."""
        named = request.experiment is not None
        experiments, metric = self._addressees(request)
        value, event = _amount(metric, request, from_server) if metric else (0.0, b"")
        if self._batcher.waiting + len(experiments) > MOST_WAITING:
            raise UnavailableError(
                f"Over {MOST_WAITING:,} credits are waiting, so send fewer at once"
            )
        credits = {}
        for experiment in experiments:
            unit = self._unit(experiment, request)
            if unit is None:
                if named:
                    ids = " or ".join(filter(None, [experiment.id_field, "assignment_id"]))
                    raise InvalidError(f"A reward for '{experiment.name}' needs its {ids}.")
                continue
            own = experiment.metric(request.metric)
            counted = min(value, own.max or 1.0)
            reward = unit, event, counted, counted < value, named
            credits[experiment.name] = self._batcher.submit(
                (experiment.name, own.name), (request, reward)
            )
        return _receipt(credits)

    def _addressees(self, request: RewardRequest) -> tuple[list[LiveExperiment], Metric | None]:
        """The experiments to credit, and the metric whose rules they all share."""
        if request.experiment is not None:
            experiment = self._snapshot.find(request.experiment)
            return [experiment], experiment.metric(request.metric)
        if request.metric is None:
            raise InvalidError("A reward needs an experiment, a metric or both.")
        if not (
            request.user_id or request.session_id or request.cluster_id or request.assignment_id
        ):
            raise InvalidError("A reward needs a user_id, session_id, cluster_id or assignment_id.")
        experiments = self._snapshot.with_metric(request.metric)
        return experiments, experiments[0].metric(request.metric) if experiments else None

    def _unit(self, experiment: LiveExperiment, request: RewardRequest) -> bytes | None:
        """An assignment_id names a unit of one experiment, so a reward to all prefers other ids."""
        unit_id = experiment.unit_id(request, self._snapshot.now)
        exact = request.experiment is not None or experiment.definition.switch_every
        if request.assignment_id and (exact or unit_id is None):
            return bytes.fromhex(request.assignment_id)
        return None if unit_id is None else unit_key(experiment.name, unit_id)

    async def _credit_together(
        self, target: tuple[str, str], items: list[tuple[RewardRequest, units.Reward]]
    ) -> Sequence[Outcome]:
        name, metric = target
        with suppress(StoreError, NotFoundError):
            experiment = self._snapshot.find(name)
            if logins := experiment.logins([request for request, _ in items]):
                await units.link_logins(self._link, experiment.keys, logins)
            for _ in range(ATTEMPTS):
                if credits := await self._credit(experiment, metric, [each for _, each in items]):
                    return credits
                await self._snapshot.catch_up(experiment)
                experiment = self._snapshot.find(name)
        return [None] * len(items)

    async def _credit(
        self, experiment: LiveExperiment, metric: str, rewards: list[units.Reward]
    ) -> list[Outcome] | None:
        entry = experiment.entry
        stored = units.StoredMetric(
            entry.metric_index(metric), entry.metrics[metric].kind, entry.definition.window
        )
        credits = await units.credit(self._link, experiment.keys, entry.revision, stored, rewards)
        if credits is None:
            return None
        experiment.note_activity()
        arms = entry.arms
        return [(outcome, None if arm == units.NO_ARM else arms[arm]) for outcome, arm in credits]


async def _receipt(credits: Mapping[str, Awaitable[Outcome]]) -> Receipt:
    best, arms = units.UNASSIGNED, {}
    for experiment, pending in credits.items():
        credit = await pending
        if credit is None:
            raise UnavailableError
        outcome, arm = credit
        if arm is not None:
            arms[experiment] = arm
            best = min(best, outcome)
    return {"status": STATUSES[best], "arms": arms}


def _amount(metric: Metric, request: RewardRequest, from_server: bool) -> tuple[float, bytes]:
    """The reward's value and event digest, if the metric allows them."""
    if metric.source == "server" and not from_server:
        raise ServerOnlyError(f"A reward on '{metric.name}'")
    if metric.kind == "binary":
        if request.value not in (None, 0, 1):
            raise InvalidError(f"'{metric.name}' is a binary metric, so value must be 1 or 0.")
        return 1.0 if request.value is None else request.value, b""
    if request.value is None or request.event_id is None:
        raise InvalidError(f"'{metric.name}' is a sum, so a reward needs a value and an event_id.")
    # Rounded, because the square of a much smaller value would underflow to 0.
    return round(request.value, 9), event_digest(request.event_id)
