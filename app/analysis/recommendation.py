"""The recommendation: one action, and its reason in one sentence."""

import math
from collections.abc import Sequence

from ..config.fields import format_duration
from ..config.model import time_of_end
from ..schemas.reports import Recommendation
from ..stats.control import alpha_to_ship
from ..stats.intervals import ratios_over
from ..stats.table import DAY
from .alarms import alarms_of
from .comparisons import Comparison
from .forecast import OUT_OF_REACH, Forecast, forecast
from .observations import Observations
from .wording import arm_names, at_least, listing, percent, rough_count, rough_time


def recommend(observed: Observations, others: Sequence[Comparison]) -> Recommendation:
    """From the primary metric on all units. `others` only add warnings to an arm that ships."""
    found, at_end = observed.conclusion, observed.look.at_end
    arm, control = observed.arms[int(found.arm)], observed.arms[observed.control]
    if alarm := next(iter(alarms_of(observed).values()), None):
        if at_end:
            alarm = f"{alarm.removesuffix('.')} (it ended under this alarm, on the control)."
        return Recommendation(action="investigate", reason=alarm)
    if found.ship:
        reason = _proof(observed, arm) + _warnings(arm, others)
        return Recommendation(action="ship", arm=arm, reason=f"{reason}.")
    if arm != control:
        reason = (
            f"It ended on {arm}, which had the best rate, though without proof"
            f"{_by_which_test(observed)}{_warnings(arm, others)}."
        )
        return Recommendation(action="keep_control", reason=reason)
    if found.keep_control or at_end:
        return Recommendation(action="keep_control", arm=control, reason=_why_keep(observed))
    return _wait(observed)


def _proof(observed: Observations, arm: str) -> str:
    look, column, measure = observed.look, observed.columns[arm], observed.table.measure
    alpha = alpha_to_ship(len(look.arms), look.end_is_planned)
    ratios = ratios_over(look.control, look.sums, measure, alpha)
    least, gain = ratios.least_gain(measure)[column], measure.sign * (ratios.estimate[column] - 1)
    proof = f"{arm} beats the control"
    if least > 0:
        proof += f" by {at_least(least)}"
    elif 0 < gain < math.inf:
        proof += f" by an estimated {gain:.1%}"
    if look.at_end:
        proof = proof + _by_which_test(observed)
    verdicts = observed.conclusion.verdicts
    if look.challengers.sum() == 1 or (verdicts.winner and verdicts.arm == column):
        best = "best arm that is left" if observed.stopped_arms else "best arm"
        return f"{proof}, and is shown to be the {best}"
    return f"{proof}, though it is not shown to be the best arm"


def _by_which_test(observed: Observations) -> str:
    if observed.end_is_planned:
        return " in the test at its planned end"
    return " in the any-time test (the end was not planned before the first unit)"


def _warnings(arm: str, others: Sequence[Comparison]) -> str:
    losses = [
        (f"in the segment {each.segment}" if each.segment else f"on {each.metric.name}")
        + f" (by {at_least(each.losses[arm])})"
        for each in others
        if arm in each.losses
    ]
    return f"; but it is worse than the control {listing(losses)}" if losses else ""


def _any_arm(observed: Observations) -> str:
    return "arm that is left" if observed.stopped_arms else "arm"


def _why_keep(observed: Observations) -> str:
    stopped = observed.stopped_arms
    if not observed.look.challengers.any():
        why = f", since a guardrail stopped {arm_names(stopped)}" if stopped else ""
        return f"Only the control is left{why}."
    arms = _any_arm(observed)
    if observed.conclusion.keep_control:
        margin = percent(observed.definition.negligible_loss)
        return f"No {arms} can beat the control by more than {margin}."
    if observed.look.too_soon:
        return "It ended before its min_duration had passed, so nothing is proven."
    if not observed.comparable.units.any():
        return "It ended before any unit was mature, so nothing is proven."
    return f"It ended without proof that any {arms} beats the control{_by_which_test(observed)}."


def _ends_too_soon(observed: Observations) -> str | None:
    """Why its end can prove nothing, whatever the arms do."""
    definition, end = observed.definition, observed.definition.end
    first_unit_at = observed.first_unit_at or observed.table.now
    if end is None or (ends_at := time_of_end(definition, first_unit_at)) is None:
        return None
    if ends_at <= first_unit_at + definition.time_to_mature:
        cause = f"any unit is mature, which takes {format_duration(definition.time_to_mature)}"
    elif ends_at < first_unit_at + (definition.min_duration or 0):
        cause = "its min_duration has passed"
    else:
        return None
    ships = "the arm with the best rate" if end.ship == "leader" else "the control"
    return f"It ends before {cause}, so nothing can be proven, and it will ship {ships}."


def _wait(observed: Observations) -> Recommendation:
    if reason := _ends_too_soon(observed):
        return Recommendation(action="wait", reason=reason)
    ahead = forecast(observed) if observed.table.units.any() else None
    left = None if observed.ends_at is None else observed.ends_at - observed.table.now
    ends = "" if left is None else f"; it ends in about {rough_time(left)}, and decides then"
    if ahead is None:
        return Recommendation(action="wait", reason=f"{_what_is_lacking(observed)}{ends}.")
    held = (observed.definition.min_duration or 0) - observed.age
    seconds = max(ahead.seconds, held)
    if left is not None and observed.end_is_planned and seconds > left:
        test = f"the test at its planned end, in about {rough_time(left)},"
        outlook = (
            f"{test} may well show a gain"
            if ahead.seconds_at_end <= left
            else f"{test} is unlikely to show a gain at this traffic"
        )
    elif held > ahead.seconds:
        least = format_duration(observed.definition.min_duration or 0)
        outlook = f"min_duration, {least}, holds any decision for about {rough_time(held)}{ends}"
    else:
        outlook = _outlook(observed, ahead) + ends
    seconds = min(seconds, math.inf if left is None else left)
    return Recommendation(
        action="wait",
        reason=f"{_so_far(observed, ahead.leader)}: {outlook}.",
        more_units=math.ceil(ahead.units) if math.isfinite(ahead.units) else None,
        more_days=float(f"{seconds / DAY:.2g}") if math.isfinite(seconds) else None,
    )


def _so_far(observed: Observations, leader: str | None) -> str:
    look = observed.look
    if leader is None:
        arm = _any_arm(observed)
        return f"No {arm} is ahead of the control, and nothing is proven yet either way"
    beats = look.ratios.surely_better(observed.table.measure)
    if beats[observed.columns[leader], look.control] and not look.too_soon:
        return f"{leader} beats the control by its 95% interval, but shipping takes a stricter test"
    return f"{leader} is ahead of the control so far, but nothing is proven yet"


def _what_is_lacking(observed: Observations) -> str:
    if not observed.table.units.any():
        return "No units have entered yet"
    weighted = observed.look.weighted
    if not (weighted[observed.control] and weighted[observed.look.challengers].any()):
        return "Nothing can be proven until both the control and another arm get traffic"
    wait = rough_time(observed.definition.time_to_mature)
    return (
        "There are too few rewards to say how many more units it may take, "
        f"and each unit needs about {wait} to mature"
    )


def _outlook(observed: Observations, ahead: Forecast) -> str:
    if not ahead.units:
        return (
            f"the units that are still pending may settle it in about {rough_time(ahead.seconds)}"
        )
    if math.isinf(ahead.units):
        return "a decision is out of reach with this traffic, margin and split"
    units = f"about {rough_count(ahead.units)} more units"
    if not observed.is_enrolling:
        return f"it may take {units}, which is out of reach while none can enter"
    if ahead.seconds > OUT_OF_REACH:
        return f"it may take {units}, which is out of reach at this traffic"
    return f"it may take {units}, or {rough_time(ahead.seconds)}"
