"""Which arm a unit sees."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Sequence

from ..catalog.catalog import ATTEMPTS
from ..errors import MissingIdError, NotFoundError, StoreError, StoreFullError
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from ..schemas.traffic import Assignment, AssignRequest
from ..store import units
from ..store.layout import NO_ARM
from ..store.logins import LINKED, UNKNOWN
from .answers import Visit, as_degraded, from_crawler, from_store, guessed, overridden
from .experiments import LiveExperiment
from .hashing import STORAGE_BYTES, with_arm_of
from .logins import Linker, Login, login_of
from .served import CatchUp, ServedExperiments, at_once
from .withdrawing import Withdrawer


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
        self._linker = Linker(redis, served)
        self._visits = Batcher(self._assign_together, gathers=True)
        self._lone_logins = Batcher(self._link_together, gathers=True)
        self.withdraw = Withdrawer(redis, served, catch_up).withdraw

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
        digest = experiment.digest_of(unit_id)
        admitted = experiment.admits_all or experiment.admits(unit_id, digest)
        if (user_agent or "user_agent" in request) and from_crawler(request, user_agent):
            admitted = False
        return self._visits.submit(experiment, (request, user_agent, digest, admitted))

    def _without_drawing(
        self, experiment: LiveExperiment, request: AssignRequest, force: str | None
    ) -> Awaitable[Assignment]:
        """A pause or a winner must not split a visitor who logs in meanwhile."""
        answer = overridden(experiment, force)
        if force is None and (login := login_of(experiment, request)):
            return self._lone_logins.submit(experiment, (request, login, answer))
        return at_once(answer)

    async def _link_together(
        self, experiment: LiveExperiment, items: list[tuple[AssignRequest, Login, Assignment]]
    ) -> list[Assignment]:
        try:
            await self._linker.link(experiment, [login for _, login, _ in items])
        except StoreError:
            answers = [_without_its_login(request, answer) for request, _, answer in items]
            return self._count_degraded(experiment, answers)
        return [answer for _, _, answer in items]

    async def _assign_together(
        self, experiment: LiveExperiment, visits: list[Visit]
    ) -> Sequence[Assignment | BaseException]:
        redis, logins, only_full = self._redis, _logins(experiment, visits), False
        try:
            for _ in range(ATTEMPTS):
                linked = await self._logged_in(experiment, visits, logins) if logins else visits
                draws = _draws(experiment, linked)
                if stored := await units.enrol(
                    redis, experiment.keys, experiment.progress, experiment.period, draws
                ):
                    experiment.note_activity()
                    return from_store(experiment, linked, stored)
                await redis.within_timeout(self._catch_up(experiment))
                if self._served.find(experiment.name) is not experiment:
                    return await self._under_new_config(visits)
        except (StoreError, TimeoutError) as error:
            only_full = isinstance(error, StoreFullError)
        try:
            answers = await self._looked_up(experiment, visits, logins)
            if redis.awaits_replicas(experiment.keys.header) and not only_full:
                # What was found may never have been confirmed, and so may yet be lost.
                answers = [as_degraded(each) if each["assignment_id"] else each for each in answers]
        except StoreError:
            answers = [guessed(experiment, visit) for visit in visits]
        return self._count_degraded(experiment, answers)

    def _count_degraded(
        self, experiment: LiveExperiment, answers: list[Assignment]
    ) -> list[Assignment]:
        self._degraded[experiment.name] += sum(each["status"] == "degraded" for each in answers)
        return answers

    async def _logged_in(
        self, experiment: LiveExperiment, visits: list[Visit], logins: dict[int, Login]
    ) -> list[Visit]:
        """Link their logins, and give the visits as they are after that."""
        visits = visits.copy()
        outcomes = await self._linker.link(experiment, list(logins.values()))
        for (index, login), outcome in zip(logins.items(), outcomes, strict=True):
            request, user_agent, digest, admitted = visits[index]
            anonymous = experiment.digest_of(login.anonymous)
            if outcome == LINKED:  # straight to the unit, which saves a round trip
                visits[index] = request, user_agent, anonymous, False
            elif outcome == UNKNOWN:  # the arm that an outage would show
                visits[index] = request, user_agent, with_arm_of(anonymous, digest), admitted
        return visits

    async def _under_new_config(self, visits: list[Visit]) -> Sequence[Assignment | BaseException]:
        async def again(request: AssignRequest, user_agent: bytes) -> Assignment:
            return await self.assign(request, user_agent)

        return await asyncio.gather(
            *(again(*visit[:2]) for visit in visits), return_exceptions=True
        )

    async def _looked_up(
        self, experiment: LiveExperiment, visits: list[Visit], logins: dict[int, Login]
    ) -> list[Assignment]:
        """A Redis that only refuses writes can still tell who is enrolled."""
        anonymous = [experiment.digest_of(login.anonymous) for login in logins.values()]
        digests = [visit[2] for visit in visits] + anonymous
        keys = [digest[STORAGE_BYTES] for digest in digests]
        found = await units.look_up(self._redis, experiment.keys, keys)
        own, earlier = found[: len(visits)], found[len(visits) :]
        answers = from_store(experiment, visits, own)
        for index, digest, enrolment in zip(logins, anonymous, earlier, strict=True):
            request, user_agent, _, admitted = visits[index]
            if own[index][1] == units.ABSENT:
                visit = request, user_agent, digest, admitted
                (answers[index],) = from_store(experiment, [visit], [enrolment])
            answers[index] = _without_its_login(request, answers[index])
        return answers


def _without_its_login(request: AssignRequest, answer: Assignment) -> Assignment:
    """Clients log in with `enroll: false`, and go on until the answer is not degraded."""
    return answer if request.get("enroll", True) else as_degraded(answer)


def _logins(experiment: LiveExperiment, visits: list[Visit]) -> dict[int, Login]:
    """By the index of their visit."""
    return {
        index: login
        for index, visit in enumerate(visits)
        if "previous_id" in (request := visit[0])
        and (login := login_of(experiment, request, visit[3] and request.get("enroll", True)))
    }


def _draws(experiment: LiveExperiment, visits: list[Visit]) -> list[bytes]:
    arm_for, pack_draw = experiment.split.arm_for, units.pack_draw
    return [
        pack_draw(
            digest[STORAGE_BYTES],
            arm_for(digest) if admitted and request.get("enroll", True) else NO_ARM,
            experiment.segment_bits(segments) if (segments := request.get("segments")) else 0,
        )
        for request, _, digest, admitted in visits
    ]
