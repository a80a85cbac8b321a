"""Which arm a unit sees."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from ..catalog.catalog import ATTEMPTS
from ..errors import MissingIdError, NotFoundError, StoreError, no_such
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from ..schemas.traffic import Assignment, AssignRequest, AssignStatus
from ..store import units
from .crawlers import is_crawler
from .experiments import LiveExperiment
from .hashing import STORAGE_BYTES, digest_of
from .served import CatchUp, ServedExperiments

# The request, its User-Agent header, its unit's digest, and whether that may enter.
Visit = tuple[AssignRequest, bytes, bytes, bool]


class Assigner:
    def __init__(
        self,
        redis: RedisClient,
        served: ServedExperiments,
        catch_up: CatchUp,
        degraded: Counter[str],
    ) -> None:
        self._redis, self._served, self._catch_up = redis, served, catch_up
        self._degraded = degraded
        self._batcher = Batcher(self._assign_together, gathers=True)
        self._linker = Batcher(self._link_together, gathers=True)

    def assign(self, request: AssignRequest, user_agent: bytes) -> Awaitable[Assignment]:
        """Refuses or queues at once, so a batch can queue all its items before it awaits any."""
        experiment = self._served.find(request["experiment"])
        if experiment.archived:
            raise NotFoundError(f"'{experiment.name}' is archived and assigns no more.")
        unit_id = experiment.unit_id(request)
        if unit_id is None:
            if experiment.id_field:
                raise MissingIdError(f"'{experiment.name}' needs a {experiment.id_field}.")
            unit_id = secrets.token_hex(16)
        if (force := request.get("force")) is not None or experiment.shown_to_all:
            return self._without_drawing(experiment, request, force)
        digest = digest_of(experiment.name, unit_id)
        passed_on = request.get("user_agent")
        agent = user_agent if passed_on is None else passed_on.encode()
        admitted = experiment.admits_all or experiment.admits(unit_id, digest)
        if agent and is_crawler(agent):
            admitted = False
        return self._batcher.submit(experiment, (request, user_agent, digest, admitted))

    def _without_drawing(
        self, experiment: LiveExperiment, request: AssignRequest, force: str | None
    ) -> Awaitable[Assignment]:
        """A pause or a winner must not split a visitor who logs in meanwhile."""
        answer = _overridden(experiment, force)
        if force is None and (login := experiment.login(request)):
            return self._linker.submit(experiment, (login, answer))
        answered = asyncio.get_running_loop().create_future()
        answered.set_result(answer)
        return answered

    async def _link_together(
        self, experiment: LiveExperiment, items: list[tuple[units.Login, Assignment]]
    ) -> list[Assignment]:
        with suppress(StoreError):
            await units.link_logins(self._redis, experiment.keys, [login for login, _ in items])
        return [answer for _, answer in items]

    async def _assign_together(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> Sequence[Assignment | BaseException]:
        with suppress(StoreError, TimeoutError):
            if logins := _logins(experiment, visits):
                await units.link_logins(self._redis, experiment.keys, logins)
            for _ in range(ATTEMPTS):
                draws = _draws(experiment, visits)
                if stored := await units.enrol(
                    self._redis, experiment.keys, experiment.period, draws
                ):
                    experiment.note_activity()
                    return _answers(experiment, visits, stored)
                await self._redis.within_timeout(self._catch_up(experiment))
                if self._served.find(experiment.name) is not experiment:
                    return await self._under_new_config(visits)
        return await self._without_writing(experiment, visits)

    async def _under_new_config(self, visits: list[Visit]) -> Sequence[Assignment | BaseException]:
        async def again(request: AssignRequest, user_agent: bytes) -> Assignment:
            return await self.assign(request, user_agent)

        return await asyncio.gather(
            *(again(*visit[:2]) for visit in visits), return_exceptions=True
        )

    async def _without_writing(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> list[Assignment]:
        """A Redis that only refuses writes can still tell who is enrolled."""
        try:
            answers = _answers(experiment, visits, await self._look_up(experiment, visits))
        except StoreError:
            answers = [_unenrolled(experiment, visit, "degraded") for visit in visits]
        for answer in answers:
            if answer["assignment_id"] and self._redis.awaits_replicas(experiment.keys.header):
                answer.update({"status": "degraded", "probability": None, "assignment_id": None})
        self._degraded[experiment.name] += sum(a["status"] == "degraded" for a in answers)
        return answers

    async def _look_up(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> list[units.Enrolment]:
        """Under their previous id too, since a login cannot be linked now."""
        own = [digest[STORAGE_BYTES] for _, _, digest, _ in visits]
        previous = dict(_logins(experiment, visits))
        wanted = [*own, *previous.values()]
        found = dict(
            zip(wanted, await units.look_up(self._redis, experiment.keys, wanted), strict=True)
        )
        return [
            found[previous.get(key, key) if found[key][1] == units.ABSENT else key] for key in own
        ]


def _logins(experiment: LiveExperiment, visits: list[Visit]) -> list[units.Login]:
    requests = [visit[0] for visit in visits if "previous_id" in visit[0]]
    return list(filter(None, map(experiment.login, requests)))


def _draws(experiment: LiveExperiment, visits: list[Visit]) -> list[bytes]:
    arm_for = experiment.split.arm_for
    return [
        units.pack_draw(
            digest[STORAGE_BYTES],
            arm_for(digest) if admitted and request.get("enroll", True) else units.NO_ARM,
            experiment.segment_bits(segments) if (segments := request.get("segments")) else 0,
        )
        for request, _, digest, admitted in visits
    ]


def _answers(
    experiment: LiveExperiment, visits: list[Visit], stored: list[units.Enrolment]
) -> list[Assignment]:
    arms, payloads, answers = experiment.record.arms, experiment.payloads, []
    for visit, (unit, found, index, probability) in zip(visits, stored, strict=True):
        if index >= len(arms):  # not enrolled; or, in a lookup, in an arm that we do not know yet
            answers.append(
                _unenrolled(
                    experiment, visit, "degraded" if visit[0].get("enroll", True) else "preview"
                )
            )
        elif arms[index] in payloads:  # it is still listed
            status: AssignStatus = "new" if found == units.NEW else "returning"
            answers.append(_answer(experiment, arms[index], status, probability, unit.hex()))
        else:
            answers.append(
                _answer(experiment, experiment.control, "retired", probability, unit.hex())
            )
    return answers


def _overridden(experiment: LiveExperiment, force: str | None) -> Assignment:
    """The answers that do not depend on what is stored."""
    if force is None:
        paused = experiment.definition.status == "paused"
        return _answer(experiment, str(experiment.shown_to_all), "paused" if paused else "winner")
    if force not in experiment.listed_arms:
        raise no_such(experiment.name, "arm", force, experiment.listed_arms)
    return _answer(experiment, force, "forced")


def _unenrolled(experiment: LiveExperiment, visit: Visit, status: AssignStatus) -> Assignment:
    *_, digest, admitted = visit
    if not admitted:
        return _answer(experiment, experiment.control, "excluded")
    return _answer(experiment, experiment.record.arms[experiment.split.arm_for(digest)], status)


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
