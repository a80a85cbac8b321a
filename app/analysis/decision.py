"""All that the service acts on, from one look at an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..schemas.reports import Recommendation
from ..stats.table import per_period
from .alarms import alarms_of
from .comparisons import Comparison, Harm
from .observations import Observations, Outcome
from .recommendation import recommend


@dataclass(frozen=True)
class Decision:
    recommendation: Recommendation
    alarms: Mapping[str, str]  # a sentence for each that stands, by its name in `checks`
    stops: Mapping[str, Harm]  # the arms to stop now
    ending: Outcome | None  # once its end has come, and until that is stored
    next_look_at: float | None  # when this may change without any new unit


def decision_of(
    observed: Observations, stops: Mapping[str, Harm], others: Sequence[Comparison]
) -> Decision:
    """`observed` is the primary metric on all units, and already leaves out the arms in `stops`."""
    alarms = alarms_of(observed)
    if observed.ended:
        return Decision(_as_decided(observed, observed.ended), alarms, {}, None, None)
    found, ending = recommend(observed, others), None
    if observed.look.at_end:
        assert found.action != "wait"
        arm = observed.arms[int(observed.conclusion.arm)]
        ending = Outcome(at=observed.as_of, action=found.action, arm=arm, reason=found.reason)
    return Decision(found, alarms, stops, ending, _next_look_at(observed))


def _as_decided(observed: Observations, ended: Outcome) -> Recommendation:
    control = observed.tested_control or observed.arms[observed.control]
    is_named = ended.action == "ship" or (ended.action == "keep_control" and ended.arm == control)
    return Recommendation(
        action=ended.action, arm=ended.arm if is_named else None, reason=ended.reason
    )


def _next_look_at(observed: Observations) -> float | None:
    table, definition = observed.table, observed.definition
    pending = table.ends[~table.mature & (per_period(table.units) > 0)]
    times = [*(pending[:1] + definition.time_to_mature).tolist(), observed.ends_at]
    if observed.first_unit_at is not None and definition.min_duration:
        times.append(observed.first_unit_at + definition.min_duration)
    return min((time for time in times if time and time > table.now), default=None)
