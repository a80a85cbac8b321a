"""Assigns and rewards, by one rule: the report must agree with what each person was shown."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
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
TIMEOUTS_WHEN_FROZEN, SECONDS_WHEN_FROZEN = 6, 0.1
SECONDS_FOR_OTHERS_REPLAYS = 10  # longer than any client's pause between retries
EARLY_SECONDS = 30  # half of what the service allows a reward to precede its unit by


@dataclass(slots=True)
class Call(Generic[T]):
    """Wait for `future`, for each of `waits` in turn, and then take `result()` in any case."""

    future: Future[Any]
    waits: Iterable[float]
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
        settled = None if held else before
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
                if held or (last and last.owes and last.owes is not (before and before.owes)):
                    shown = given if given and given.status in FOR_ALL else _again(last, by_default)
                    if last and last.may_miss(item) and item["enroll"]:
                        self._fall_back(item, by_default, asked)
                else:
                    shown = self._settle(item, given, last, by_default, asked)
            if shown is not given:
                answered.add_done_callback(
                    lambda _: self._use_unshown(item, answered.result(), asked, settled)
                )
            return shown

        return Call(answered, self._waits(), result)

    def reward(self, item: Json) -> Call[Receipt]:
        with self._lock:
            # Before its replay a reward is lost, and before a withdrawal it would keep the unit in.
            owed = {
                experiment: shown.owes
                for experiment, shown in self._memory.all_shown(item).items()
                if shown.owes and shown.unconfirmed
            }
        delivered = self.outbox.start(self._deliver_reward(item, owed))

        def result() -> Receipt:
            if not delivered.done():
                return Receipt("queued")
            if (answer := delivered.result()) is None:
                return Receipt("lost")
            return Receipt(
                answer.get("status", "refused"), answer.get("arms", {}), answer.get("detail")
            )

        return Call(delivered, self._waits(), result)

    def _waits(self) -> Iterator[float]:
        """A frozen service gets only the first, so that it does not tie up the callers' threads."""
        yield (first := min(self._timeout, SECONDS_WHEN_FROZEN))
        if self._connection.timeouts < TIMEOUTS_WHEN_FROZEN:
            yield self._timeout - first
        self._connection.timeouts += 1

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

    def _use_unshown(
        self, item: Json, answer: Json | None, asked: float, settled: Shown | None
    ) -> None:
        """A late answer is shown next time, unless a withdrawal may yet overturn it."""
        if not answer or "detail" in answer or not item["enroll"]:
            return
        given = Assignment.from_answer(answer)
        if (given.unit, given.status) == ("request", "new"):  # it has no id but the answer's
            self.outbox.start(self._withdraw(answer, asked))
        elif given.status in (*FOR_ALL, "retired") or (given.status == "returning" and settled):
            with self._lock:
                self._memory.revise(item, given)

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

    async def _deliver_reward(self, item: Json, owed: dict[str, Future[Any]]) -> Json | None:
        made, timed = time.monotonic(), item | {"at": item["at"] or time.time()}
        answer = await self.outbox.deliver("reward", timed.copy, after=owed.values())
        if not answer or "detail" in answer:
            return answer
        # A replay enrols after the reward was made, so there it counts from now.
        if time.monotonic() - made > EARLY_SECONDS:
            for experiment in owed.keys() & answer.get("arms", {}).keys():
                anew = item | {"experiment": experiment, "at": None}
                await self.outbox.deliver("reward", anew.copy)
        may_have_missed = not item["experiment"] or answer["status"] in ("unassigned", "early")
        if may_have_missed and self._connection.last_unavailable > made:
            spawn(self._repeat_after_replays(item))
        return answer

    async def _repeat_after_replays(self, reward: Json) -> None:
        """Another process or a browser may have shown the arm while Redis was away."""
        await asyncio.sleep(SECONDS_FOR_OTHERS_REPLAYS)
        await self.outbox.deliver("reward", reward.copy)


def _again(last: Shown | None, by_default: Assignment) -> Assignment:
    if last is None or last.assignment.status == "default":
        return by_default
    return replace(last.assignment, status="remembered")
