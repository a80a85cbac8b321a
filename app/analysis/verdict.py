"""The verdict's reason, in plain words."""

import math

import numpy as np

from ..config.fields import format_duration
from ..schemas.reports import Verdict
from ..stats.intervals import ratios_of
from ..stats.table import Flags, Floats, per_arm, per_period
from .alarms import alarms_of
from .observations import Observations
from .wording import arm_names, at_least, percent

RECENT_SHARE = 1 / 3  # of the units


def verdict_of(observed: Observations) -> Verdict:
    if obstacle := _obstacle(observed):
        return Verdict(state="collecting", reason=obstacle)
    found, ratios = observed.conclusion.verdicts, observed.look.ratios
    arm = int(found.arm)
    name = observed.arms[arm]
    rivals = observed.live & (np.arange(len(observed.live)) != arm)
    gains = ratios.least_gain(observed.table.measure)[arm]
    least = gains[rivals].min()
    if observed.look.too_soon and least > -observed.definition.negligible_loss:
        wait = format_duration(observed.definition.min_duration or 0)
        but = "it ended before" if observed.look.at_end else "there is no verdict until"
        reason = f"{name} is ahead, but {but} min_duration, {wait} after the first unit."
        return Verdict(state="collecting", reason=reason)
    if not found.good_enough:
        reason = _what_is_missing(observed, name, rivals & (gains <= 0), ratios.estimate[arm])
        return Verdict(state="collecting", reason=reason)
    other = "other arm that is left" if observed.stopped_arms else "other arm"
    if found.winner:
        reason = f"{name} beats every {other}, by {at_least(least)}."
    else:
        reason = (
            f"{name} is not proven the best, but is at most "
            f"{math.ceil(-least * 1000) / 1000:.1%} worse than any {other}."
        )
    if (challengers := rivals & _lately_better_than(observed, arm)).any():
        reason += (
            f" That is an average over time: lately, {_names(observed, challengers)} did better."
        )
    return Verdict(state="winner" if found.winner else "good_enough", arm=name, reason=reason)


def _obstacle(observed: Observations) -> str | None:
    table, usable, definition = observed.table, observed.comparable, observed.definition
    if alarms := alarms_of(observed):
        return next(iter(alarms.values()))
    if (observed.look.weighted & observed.live).sum() < 2:
        return "A verdict needs two arms that get traffic."
    if observed.look.at_end and not usable.units.any():
        return "It ended before any unit was mature."
    if not table.units.any():
        return "No units have entered yet."
    if not usable.units.any():
        wait = f"its window of {format_duration(definition.window)} has closed"
        if definition.grace:
            wait += f", and its grace of {format_duration(definition.grace)} has passed"
        return f"No units are mature yet: a unit is judged once {wait}."
    if not (usable.units * usable.weights).any():
        return "The mature units were shown other arms meanwhile, under a pause or a winner."
    if not usable.totals.any():
        return "No mature unit has had a reward yet."
    return None


def _what_is_missing(
    observed: Observations, leader: str, unbeaten: Flags, estimates: Floats
) -> str:
    seen = per_arm(observed.comparable.units * observed.comparable.weights) > 0
    if (unseen := observed.live & ~seen).any():
        if (unshown := unseen & ~observed.look.weighted).any():
            return f"No traffic goes to {_names(observed, unshown)}, and a verdict needs every arm."
        return f"There are no mature units yet for {_names(observed, unseen)}."
    if np.isnan(estimates[unbeaten]).any():
        return "Some arms have had no rewards while they ran side by side."
    rivals, margin = _names(observed, unbeaten), observed.definition.negligible_loss
    is_level = np.allclose(estimates[unbeaten], 1)
    claim = f"it beats {rivals}" + (f", or comes within {percent(margin)}" if margin else "")
    if observed.look.at_end:
        if is_level:
            return f"{leader} ended level with {rivals}."
        return f"{leader} led at the end, but the any-time interval does not show that {claim}."
    if is_level:
        return f"{leader} is level with {rivals} so far; more units are needed."
    return f"{leader} leads, but more units are needed to show that {claim}."


def _lately_better_than(observed: Observations, arm: int) -> Flags:
    table = observed.comparable
    so_far = per_period(table.units).cumsum()
    first = int(np.searchsorted(so_far, (1 - RECENT_SHARE) * so_far[-1], side="right"))
    return ratios_of(np.array(arm), table.during(slice(first, None))).surely_worse(table.measure)


def _names(observed: Observations, arms: Flags) -> str:
    return arm_names(observed.names(arms))
