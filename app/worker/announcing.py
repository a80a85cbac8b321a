"""From a fresh decision to what a record must now keep, and the events that tell of it."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ..analysis.decision import Decision
from ..catalog.decisions import Advice, Ending, Stop
from ..catalog.record import Record
from ..schemas.events import Event, EventType
from ..schemas.reports import Recommendation


def after(decision: Decision, record: Record, now: float) -> Record:
    decided, found = record.decided, decision.recommendation
    advice = decided.advice
    if found.action == "wait":
        advice = None
    elif decision.ending or not _says_the_same(found, advice):
        advice = Advice(action=found.action, arm=found.arm, reason=found.reason)
    ended = decided.ended
    if ending := decision.ending:
        ended = Ending(
            at=ending.at, stored_at=now, action=ending.action, arm=ending.arm, reason=ending.reason
        )
    elif ended and (settles_at := time_to_settle(record)) and now >= settles_at:
        ended = ended.model_copy(update={"settled": True})
    stops = {a: Stop(metric=h.metric, guardrail=h.guardrail) for a, h in decision.stops.items()}
    return record.deciding(
        stopped=decided.stopped | stops,
        ended=ended,
        advice=advice,
        # Near its threshold an action comes and goes, which must not be announced each time.
        announced=advice or decided.announced,
        alarms=sorted(decision.alarms),
    )


def time_to_settle(record: Record) -> float | None:
    """When its last unit can get no more rewards. Units enter until the end is stored."""
    ended = record.decided.ended
    if ended is None or ended.settled:
        return None
    return ended.stored_at + record.definition.time_to_mature


def events_between(old: Record, new: Record, decision: Decision, now: float) -> list[Event]:
    time = datetime.fromtimestamp(now, UTC)
    return [
        Event(time=time, type=type, experiment=new.name, arm=arm, text=text)
        for type, arm, text in _news(old, new, decision)
    ]


def _news(
    old: Record, new: Record, decision: Decision
) -> Iterator[tuple[EventType, str | None, str]]:
    name, before, now = new.name, old.decided, new.decided
    for alarm, sentence in decision.alarms.items():
        if alarm not in before.alarms:
            yield "alarm", None, f"{name}: {sentence}"
    for arm, harm in decision.stops.items():
        yield "arm_stopped", arm, f"{name}: {harm.reason}"
    advice = now.announced
    is_new = advice and not _says_the_same(advice, before.announced)
    # An alarm has its own event.
    if advice and is_new and advice.action != "investigate" and not _is_overruled(advice, new):
        action = f"ship {advice.arm}" if advice.action == "ship" else "keep the control"
        yield "recommendation", advice.arm, f"{name} recommends that you {action}: {advice.reason}"
    if now.ended and not before.ended:
        shown, arm = new.shown_to_all, now.ended.arm
        outcome = (
            f"ships {arm}" if shown == arm else f"would ship {arm}, but is set to show {shown}"
        )
        yield "ended", shown, f"{name} has ended and {outcome}: {now.ended.reason}"


def _is_overruled(advice: Advice, record: Record) -> bool:
    """By a winner in the config, or by an end that ships the leader without proof."""
    advised = advice.arm or record.definition.control_arm.name
    return bool(record.definition.winner) or record.winner not in (None, advised)


def _says_the_same(one: Advice | Recommendation, other: Advice | None) -> bool:
    return other is not None and (one.action, one.arm) == (other.action, other.arm)
