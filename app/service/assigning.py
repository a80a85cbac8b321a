"""Which arm a unit sees."""

import asyncio
import secrets
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from ..store import units
from ..store.batching import Batcher
from ..store.errors import StoreError
from ..store.link import Link
from .errors import InvalidError, UnknownExperimentError
from .hashing import STORAGE_BYTES, digest_of
from .live import LiveExperiment
from .messages import Assignment, AssignRequest, AssignStatus
from .snapshot import ATTEMPTS, Snapshot

Visit = tuple[AssignRequest, bytes, bool]  # the request, its unit's digest, whether it may enter


class Assigner:
    def __init__(self, link: Link, snapshot: Snapshot) -> None:
        self._link = link
        self._snapshot = snapshot
        self._batcher = Batcher(self._assign_together)

    def assign(self, request: AssignRequest) -> Awaitable[Assignment]:
        """Refuses or queues at once, so a batch can queue all its items before it awaits any."""
        experiment = self._snapshot.find(request.experiment)
        if experiment.entry.archived:
            raise UnknownExperimentError(f"'{experiment.name}' is archived and assigns no more.")
        unit_id = experiment.unit_id(request, self._snapshot.now())
        if unit_id is None:
            if experiment.id_field:
                raise InvalidError(f"'{experiment.name}' needs a {experiment.id_field}.")
            unit_id = secrets.token_hex(16)
        if overridden := _override(experiment, request):
            answered = asyncio.get_running_loop().create_future()
            answered.set_result(overridden)
            return answered
        digest = digest_of(experiment.name, unit_id)
        return self._batcher.submit(
            experiment, (request, digest, experiment.admits(unit_id, digest))
        )

    async def _assign_together(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> Sequence[Assignment | BaseException]:
        with suppress(StoreError):
            for _ in range(ATTEMPTS):
                if answers := await self._enrol(experiment, visits):
                    return answers
                await self._snapshot.catch_up(experiment)
                if self._snapshot.find(experiment.name) is not experiment:
                    return await self._under_new_config(visits)
        return [_unenrolled(experiment, visit, "degraded") for visit in visits]

    async def _enrol(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> list[Assignment] | None:
        arm_for = experiment.wheel.arm_for
        draws = [
            (
                digest[STORAGE_BYTES],
                arm_for(digest) if admitted and request.enroll else units.NO_ARM,
                experiment.segment_bits(request.segments) if request.segments else 0,
            )
            for request, digest, admitted in visits
        ]
        stored = await units.enrol(self._link, experiment.keys, experiment.period, draws)
        if stored is None:
            return None
        arms, answers = experiment.entry.arms, []
        for visit, (standing, index, probability) in zip(visits, stored, strict=True):
            if standing == units.ABSENT:
                answers.append(_unenrolled(experiment, visit, "preview"))
                continue
            arm = arms[index]
            status: AssignStatus = "returning"
            if standing == units.NEW:
                status = "new"
                experiment.note_activity()
            elif arm not in experiment.payloads:
                status, arm = "retired", experiment.control
            unit = visit[1][STORAGE_BYTES].hex()
            answers.append(_answer(experiment, arm, status, probability, unit))
        return answers

    async def _under_new_config(self, visits: list[Visit]) -> Sequence[Assignment | BaseException]:
        async def again(request: AssignRequest) -> Assignment:
            return await self.assign(request)

        return await asyncio.gather(*(again(visit[0]) for visit in visits), return_exceptions=True)


def _override(experiment: LiveExperiment, request: AssignRequest) -> Assignment | None:
    """The answers that do not depend on what is stored."""
    if request.force is not None:
        if request.force not in experiment.payloads:
            raise experiment.lacks("arm", request.force, experiment.payloads)
        return _answer(experiment, request.force, "forced")
    if arm := experiment.shown_to_all:
        return _answer(
            experiment, arm, "paused" if experiment.definition.status == "paused" else "winner"
        )
    return None


def _unenrolled(experiment: LiveExperiment, visit: Visit, status: AssignStatus) -> Assignment:
    _, digest, admitted = visit
    if not admitted:
        return _answer(experiment, experiment.control, "excluded")
    return _answer(experiment, experiment.entry.arms[experiment.wheel.arm_for(digest)], status)


def _answer(
    experiment: LiveExperiment,
    arm: str,
    status: AssignStatus,
    probability: float | None = None,
    assignment_id: str | None = None,
) -> Assignment:
    return {
        "experiment": experiment.name,
        "arm": arm,
        "payload": experiment.payloads[arm],
        "status": status,
        "probability": probability,
        "assignment_id": assignment_id,
    }
