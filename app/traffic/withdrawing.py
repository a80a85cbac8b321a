"""Taking an assignment back, because the visitor was never shown it."""

from collections.abc import Awaitable
from contextlib import suppress

from ..catalog.catalog import ATTEMPTS
from ..errors import MissingIdError, NotFoundError, StoreError, UnavailableError
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from ..schemas.traffic import Withdrawal, WithdrawRequest
from ..store.withdrawals import pack_withdrawal, withdraw
from .experiments import LiveExperiment
from .logins import Linker, Login, login_of
from .served import CatchUp, ServedExperiments, at_once

SLACK_SECONDS = 10  # for the withdrawal's own way here, which makes its /assign seem later
FURTHEST_BACK = 86_400

WITHDRAWN: Withdrawal = {"status": "withdrawn"}
KEPT: Withdrawal = {"status": "kept"}


class Withdrawer:
    def __init__(self, redis: RedisClient, served: ServedExperiments, catch_up: CatchUp) -> None:
        self._redis, self._served, self._catch_up = redis, served, catch_up
        self._linker = Linker(redis, served)
        self._batcher = Batcher(self._withdraw_together, gathers=True)

    def withdraw(self, request: WithdrawRequest) -> Awaitable[Withdrawal]:
        experiment = self._served.find(request["experiment"])
        if experiment.definition.unit == "cluster":  # one visitor does not speak for it
            return at_once(KEPT)
        if assignment_id := request.get("assignment_id"):
            unit, login = bytes.fromhex(assignment_id), login_of(experiment, request)
        elif unit_id := experiment.unit_id(request):
            # The late /assign may come under either id, so both must name the bar.
            unit, login = experiment.key_of(unit_id), login_of(experiment, request, entering=True)
        elif field := experiment.id_field:
            raise MissingIdError(f"'{experiment.name}' needs a {field} or an assignment_id.")
        else:  # a request that got no answer cannot be named
            return at_once(KEPT)
        seconds_back = min(max(request["asked_ago"], 0) + SLACK_SECONDS, FURTHEST_BACK)
        withdrawal = pack_withdrawal(unit, experiment.now() - seconds_back)
        return self._batcher.submit(experiment, (withdrawal, login))

    async def _withdraw_together(
        self, as_asked: LiveExperiment, items: list[tuple[bytes, Login | None]]
    ) -> list[Withdrawal]:
        with suppress(StoreError, NotFoundError):
            for _ in range(ATTEMPTS):
                experiment = self._served.find(as_asked.name)
                if experiment.keyed_by != as_asked.keyed_by:
                    raise UnavailableError(f"'{experiment.name}' has just changed")
                if logins := [login for _, login in items if login]:
                    await self._linker.link(experiment, logins)
                if outcomes := await self._withdraw(experiment, [each for each, _ in items]):
                    return [WITHDRAWN if is_out else KEPT for is_out in outcomes]
                await self._catch_up(experiment)
        raise UnavailableError

    def _withdraw(
        self, experiment: LiveExperiment, withdrawals: list[bytes]
    ) -> Awaitable[list[bool] | None]:
        record = experiment.record
        server_only = [metric.source == "server" for metric in record.metrics.values()]
        return withdraw(
            self._redis, record.keys, experiment.progress, record.revision, server_only, withdrawals
        )
