"""Acting on what the data say: stopping arms, raising alarms, ending, and deleting in the end.

Every worker looks by itself. A decision is stored with its events by compare-and-set, so of several
workers the first wins, and it happens once whatever dies.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..analysis.decision import Decision
from ..catalog.catalog import Catalog
from ..catalog.record import Record
from ..config.model import time_of_end
from ..errors import RefusedError, StoreError
from ..log_events import about
from ..reports.survey import decide
from ..schemas.reports import Recommendation
from ..store.catalog import write_records
from ..store.periods import Header, read_header
from ..traffic.experiments import LiveExperiment
from ..traffic.served import ServedExperiments
from .announcing import after, events_between, time_to_settle

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 1  # at one experiment
SECONDS_AFTER_A_BUG = 60
LONGEST_WAIT = 60
SECONDS_TO_KEEP_UNUSED = 30 * 86_400
PAUSE_FOR_PAGES = 9  # times what a look took, so that looks take a tenth of a busy worker
SECONDS_TO_LIST = 0.5
NOTHING_YET = Recommendation(action="wait", reason="Nothing has been shown yet.")

# What a decision rests on, as far as a worker knows without asking: an experiment's revision and
# period, whether it has units, and whether it has lost data.
Basis = tuple[int, int, bool, bool]


@dataclass
class Schedule:
    basis: Basis | None = None
    not_before: float = 0  # these are in Redis's time
    due: float = 0
    recommendation: Recommendation | None = None
    recommended_at: float = 0


class Decider:
    def __init__(
        self,
        catalog: Catalog,
        served: ServedExperiments,
        catch_up: Callable[[str], Awaitable[None]],
        delete: Callable[[Record], Awaitable[None]],
    ) -> None:
        self._catalog, self._served = catalog, served
        self._catch_up, self._delete = catch_up, delete
        self._schedules: dict[str, Schedule] = {}  # by store id

    async def look_at_those_due(self) -> None:
        """Those with a time to keep go first, and none holds the others up for more than a turn."""
        experiments, now = self._served.by_name.values(), self._catalog.now()
        if len(self._schedules) > len(experiments):
            self._schedules = {e.record.store_id: self._schedule(e.record) for e in experiments}
        due = [each for each in experiments if self._is_due(each, now)]
        for experiment in sorted(due, key=lambda each: self._urgency(each, now)):
            started = time.process_time()
            await self._try_to_decide(experiment)
            if self._catalog.redis.serving_pages:
                await asyncio.sleep(min(1, PAUSE_FOR_PAGES * (time.process_time() - started)))
            if self._catalog.now() > now + SECONDS_BETWEEN_LOOKS:
                break

    async def recommendations(self, names: Iterable[str]) -> dict[str, Recommendation]:
        """As many as there is time for are worked out anew, and the others are the last known."""
        records = [self._catalog.records[name] for name in names]
        stale = [
            r
            for r in records
            if r.active or not (r.decided.ended or self._schedule(r).recommended_at)
        ]
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_TO_LIST):
                for record in sorted(stale, key=lambda each: self._schedule(each).recommended_at):
                    with suppress(StoreError):
                        await self._decide(record)
        return {record.name: self._last_recommendation(record) for record in records}

    def _last_recommendation(self, record: Record) -> Recommendation:
        if not record.decided.ended and (latest := self._schedule(record).recommendation):
            return latest
        advice = record.decided.advice
        return Recommendation(**dict(advice)) if advice else NOTHING_YET

    def _schedule(self, record: Record) -> Schedule:
        return self._schedules.get(record.store_id) or self._schedules.setdefault(
            record.store_id, Schedule()
        )

    def _basis(self, experiment: LiveExperiment) -> Basis:
        lost = self._catalog.has_lost_data(experiment.name)
        return experiment.record.revision, experiment.period, experiment.progress.had_units, lost

    def _is_due(self, experiment: LiveExperiment, now: float) -> bool:
        schedule = self._schedule(experiment.record)
        return now >= schedule.not_before and (
            now >= schedule.due or schedule.basis != self._basis(experiment)
        )

    def _urgency(self, experiment: LiveExperiment, now: float) -> tuple[bool, float]:
        schedule = self._schedule(experiment.record)
        return not (experiment.definition.end and 0 < schedule.due <= now), schedule.not_before

    async def _try_to_decide(self, experiment: LiveExperiment) -> None:
        record, basis = experiment.record, self._basis(experiment)
        schedule = self._schedule(record)
        schedule.not_before = self._catalog.now() + SECONDS_BETWEEN_LOOKS
        try:
            schedule.due, schedule.basis = await self._act_on(record), basis
        except (StoreError, RefusedError):
            pass  # Redis is away, or another worker was first; it is still due
        except Exception:  # one experiment's bug must not keep the others from ending
            schedule.not_before += SECONDS_AFTER_A_BUG
            log.exception("Cannot decide on %s", record.name)

    async def _act_on(self, record: Record) -> float:
        """Gives when to look again, if nothing happens meanwhile."""
        header, end = await read_header(self._catalog.redis, record.keys), record.definition.end
        now, delete_at = header.now, _time_to_delete(record, header)
        if now >= delete_at:
            await self._delete(record)
            return math.inf
        if record.archived or record.settled:
            return delete_at
        has_news = any(header.units) or self._catalog.has_lost_data(record.name)
        if not (has_news or record.decided.advice or (end and end.at)):
            # Another worker may take the first unit, and then die.
            return now + min(end.after / 2, LONGEST_WAIT) if end and end.after else math.inf
        if (decision := await self._decide(record)) is None:
            await self._catch_up(record.name)
            return now
        if (new := after(decision, record, now)).decided != record.decided:
            await self._store(record, new, decision)
            return now
        return min(filter(None, [delete_at, decision.next_look_at, time_to_settle(record)]))

    async def _decide(self, record: Record) -> Decision | None:
        catalog, schedule = self._catalog, self._schedule(record)
        schedule.recommended_at = catalog.now()
        if decision := await decide(catalog.redis, record, catalog.has_lost_data(record.name)):
            schedule.recommendation = decision.recommendation
        return decision

    async def _store(self, old: Record, new: Record, decision: Decision) -> None:
        catalog = self._catalog
        events = events_between(old, new, decision, catalog.now())
        records, texts = {new.name: new.stored_form()}, [each.stored_form() for each in events]

        async def attempt() -> bool | None:
            if catalog.records.get(old.name) is not old:
                return False
            return (
                await write_records(catalog.redis, catalog.position, records, events=texts) or None
            )

        if await catalog.change(attempt):
            for event in events:
                log.info("%s", event.text, extra=about(event.type, event.experiment))
        await self._catch_up(new.name)


def _time_to_delete(record: Record, header: Header) -> float:
    end, ended = record.definition.end, record.decided.ended
    if end is None or end.delete_after is None:
        return math.inf
    if ended:
        return ended.stored_at + end.delete_after
    if end.after and header.period and not any(header.units):  # it would never end
        return header.start + max(end.after + end.delete_after, SECONDS_TO_KEEP_UNUSED)
    ends_at = time_of_end(record.definition, header.first_unit_at)
    return ends_at + end.delete_after if record.archived and ends_at else math.inf
