"""The verdict, and its reason in plain words."""

import math

import numpy as np

from ..config.fields import format_duration
from ..schemas.reports import Verdict
from ..stats.intervals import pair_sums, pairwise_ratios, ratios_of
from ..stats.sample_ratio import SampleRatio
from ..stats.table import Flags, Floats, per_arm, per_period
from ..stats.verdicts import GOOD_ENOUGH_MARGIN, judge
from .observations import Observations

RECENT_SHARE = 1 / 3  # of the units
MOST_NAMES = 3


def verdict_of(observed: Observations, sample_ratio: SampleRatio) -> Verdict:
    weighted = np.array(observed.weights) > 0
    if obstacle := _obstacle(observed, weighted, sample_ratio):
        return Verdict(state="collecting", reason=obstacle)
    measure = observed.table.measure
    ratios = pairwise_ratios(pair_sums(observed.comparable), measure)
    found = judge(ratios, observed.live, weighted, measure)
    arm = int(found.arm)
    name = observed.arms[arm]
    rivals = observed.live & (np.arange(len(observed.live)) != arm)
    margins = ratios.low[arm] - 1 if measure.higher_is_better else 1 - ratios.high[arm]
    if not found.good_enough:
        return Verdict(
            state="collecting",
            reason=_what_is_missing(observed, name, rivals & (margins <= 0), ratios.estimate[arm]),
        )
    if wait := _wait(observed):
        return Verdict(state="collecting", reason=f"{name} is ahead, but {wait}.")
    least = margins[rivals].min()
    if found.winner:
        reason = f"{name} beats every other arm, by at least {_percent_down(least)}."
    else:
        reason = (
            f"{name} is not proven the best, but is at most "
            f"{math.ceil(-least * 1000) / 1000:.1%} worse than any other arm."
        )
    if (challengers := rivals & _lately_better_than(observed, arm)).any():
        reason += (
            f" That is an average over time: lately, {_names(observed, challengers)} did better."
        )
    return Verdict(state="winner" if found.winner else "good_enough", arm=name, reason=reason)


def _obstacle(observed: Observations, weighted: Flags, sample_ratio: SampleRatio) -> str | None:
    table, usable = observed.table, observed.comparable
    if sample_ratio.alarm:
        cause = (
            "the segment depends on the arm" if observed.segment else "units were lost on the way"
        )
        return (
            "The arms' numbers of units do not match their weights, so they cannot be compared; "
            f"check whether {cause}."
        )
    if weighted.sum() < 2:
        return "A verdict needs two arms that get traffic."
    if not table.units.any():
        return "No units have entered yet."
    if not usable.units.any():
        window = format_duration(observed.definition.window)
        return f"No units are mature yet: a unit is judged once its window of {window} has closed."
    if not (usable.units * usable.weights).any():
        return "The mature units were shown other arms meanwhile, under a pause or a winner."
    if not usable.totals.any():
        return "No mature unit has had a reward yet."
    return None


def _what_is_missing(
    observed: Observations, leader: str, unbeaten: Flags, estimates: Floats
) -> str:
    if (
        unseen := observed.live
        & (per_arm(observed.comparable.units * observed.comparable.weights) == 0)
    ).any():
        if (unshown := unseen & (np.array(observed.weights) == 0)).any():
            return f"No traffic goes to {_names(observed, unshown)}, and a verdict needs every arm."
        return f"There are no mature units yet for {_names(observed, unseen)}."
    if np.isnan(estimates[unbeaten]).any():
        return "Some arms have had no rewards while they ran side by side."
    if np.allclose(estimates[unbeaten], 1):
        return f"{leader} is level with {_names(observed, unbeaten)} so far; more units are needed."
    return (
        f"{leader} leads, but more units are needed to show that it beats "
        f"{_names(observed, unbeaten)}, or comes within {GOOD_ENOUGH_MARGIN:.0%}."
    )


def _wait(observed: Observations) -> str | None:
    least = observed.definition.min_duration
    if least and observed.age < least:
        return (
            f"there is no verdict until min_duration, {format_duration(least)} after the first unit"
        )
    return None


def _lately_better_than(observed: Observations, arm: int) -> Flags:
    table = observed.comparable
    so_far = per_period(table.units).cumsum()
    first = int(np.searchsorted(so_far, (1 - RECENT_SHARE) * so_far[-1], side="right"))
    ratios = ratios_of(np.array(arm), table.during(slice(first, None)))
    return ratios.high < 1 if table.measure.higher_is_better else ratios.low > 1


def _names(observed: Observations, arms: Flags) -> str:
    names = [name for name, column in observed.columns.items() if arms[column]]
    if len(names) > MOST_NAMES:
        return f"{len(names)} arms"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _percent_down(share: float) -> str:
    """Rounded down, so that "at least" stays true."""
    digits = max(0, -math.floor(math.log10(100 * share)))
    return f"{math.floor(share * 10 ** (digits + 2)) / 10**digits:.{digits}f}%"
