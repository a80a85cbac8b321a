"""Assigns and rewards, by one rule: the report must agree with what each person was shown."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from .background import spawn
from .connection import Connection
from .memory import Memory, Shown
from .outbox import Outbox
from .results import Assignment, Json, Receipt

T = TypeVar("T")

UNIT_FIELDS = "experiment", "user_id", "previous_id", "session_id", "cluster_id", "assignment_id"
FOR_ALL = "paused", "winner"
EARLY_SECONDS = 30  # half of what the service allows a reward to precede its unit by


@dataclass(slots=True)
class Call(Generic[T]):
    """Wait for `future`, for `seconds` at most, and then take `result()` in any case."""

    future: Future[Any]
    seconds: float
    result: Callable[[], T]


class Traffic:
    """One process's share of a client."""

    def __init__(self, connection: Connection, timeout: float, most_people: int) -> None:
        self._connection, self._timeout = connection, timeout
        self.outbox = Outbox(connection)
        self._memory = Memory(most_people)
        self._lock = threading.Lock()

    def assign(self, item: Json, default: str) -> Call[Assignment]:
        asked = time.monotonic()
        with self._lock:
            before = self._memory.recall(item)
        # Until the service agrees with what they saw, they see it again, and we only look.
        held = before is not None and before.unconfirmed
        answered = spawn(
            self._connection.send("assign", item | {"enroll": False} if held else item)
        )

        def result() -> Assignment:
            answer = answered.result() if answered.done() else None
            by_default = Assignment(item["experiment"], default, "default")
            if answer and "detail" in answer:
                return by_default
            given = Assignment.from_answer(answer) if answer else None
            if item["force"] is not None:
                return given or by_default
            with self._lock:
                last = self._memory.recall(item)
                if held or (last and last.owes and last is not before):
                    shown = given if given and given.status in FOR_ALL else _again(last, by_default)
                    if last and last.may_miss(item) and item["enroll"]:
                        self._fall_back(item, by_default, asked)
                else:
                    shown = self._settle(item, given, last, by_default, asked)
            if shown is not given:
                answered.add_done_callback(lambda _: self._withdraw_request(answered, asked))
            return shown

        return Call(answered, self._timeout, result)

    def reward(self, item: Json) -> Call[Receipt]:
        with self._lock:
            replays = {
                experiment: shown.owes
                for experiment, shown in self._memory.all_shown(item).items()
                if shown.owes and shown.unconfirmed and shown.assignment.status == "degraded"
            }
        delivered = self.outbox.start(self._deliver_reward(item, replays))

        def result() -> Receipt:
            if not delivered.done():
                return Receipt("queued")
            if (answer := delivered.result()) is None:
                return Receipt("lost")
            return Receipt(
                answer.get("status", "refused"), answer.get("arms", {}), answer.get("detail")
            )

        return Call(delivered, self._timeout, result)

    def _settle(
        self,
        item: Json,
        given: Assignment | None,
        last: Shown | None,
        by_default: Assignment,
        asked: float,
    ) -> Assignment:
        """What to show, and what the service must then be told."""
        if given is None or (given.status == "degraded" and last):
            if item["enroll"] and not (last and last.assignment.assignment_id):
                self._fall_back(item, last.assignment if last else by_default, asked)
            return _again(last, by_default)
        if given.status == "excluded" and last and last.owes:  # they were withdrawn
            return _again(last, by_default)
        if item["enroll"]:
            shown = self._memory.note(item, given)
            if given.status == "degraded" and given.unit in ("user", "session"):
                shown.owes = self.outbox.start(self._replay(item, shown, asked))
        return given

    def _fall_back(self, item: Json, assignment: Assignment, asked: float) -> None:
        self._memory.note(item, assignment).owes = self.outbox.start(self._withdraw(item, asked))

    def _withdraw_request(self, answered: Future[Json | None], asked: float) -> None:
        """A request has no id but the one in its answer, which was not shown."""
        answer = answered.result()
        if answer and (answer.get("unit"), answer.get("status")) == ("request", "new"):
            self.outbox.start(self._withdraw(answer, asked))

    async def _withdraw(self, item: Json, asked: float) -> None:
        unit = {name: item.get(name) for name in UNIT_FIELDS}
        await self.outbox.deliver(
            "withdraw", lambda: unit | {"asked_ago": time.monotonic() - asked}
        )

    async def _replay(self, item: Json, shown: Shown, asked: float) -> None:
        """Have a degraded draw stored, or withdraw if the service draws another arm."""
        answer = await self.outbox.deliver("assign", item.copy)
        if answer and answer.get("assignment_id") and answer["arm"] == shown.assignment.arm:
            with self._lock:
                shown.assignment, shown.owes = Assignment.from_answer(answer), None
        elif answer:
            await self._withdraw(item, asked)

    async def _deliver_reward(self, item: Json, replays: dict[str, Future[Any]]) -> Json | None:
        made = time.monotonic()
        answer = await self.outbox.deliver("reward", item.copy, after=replays.values())
        # A replay enrols after the reward was made, so there it counts from now.
        if answer and time.monotonic() - made > EARLY_SECONDS:
            for experiment in replays.keys() & answer.get("arms", {}).keys():
                anew = item | {"experiment": experiment, "at": None}
                await self.outbox.deliver("reward", anew.copy)
        return answer


def _again(last: Shown | None, by_default: Assignment) -> Assignment:
    if last is None or last.assignment.status == "default":
        return by_default
    return replace(last.assignment, status="remembered")
