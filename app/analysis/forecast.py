"""How much longer a decision may take, if the arms are as they seem and the traffic holds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..stats.control import alpha_to_ship, over_control, z_at_end
from ..stats.intervals import ALPHA, squared_reach
from ..stats.speed_guard import trusted
from ..stats.table import DAY, Floats, PeriodTable, per_period, ratio
from .observations import Observations

RECENT = 7 * DAY  # a whole week, so that a weekend does not mislead
OUT_OF_REACH = 365 * DAY
NEARLY = 0.02  # of the units so far: the least that is asked for, when none are pending
LIKELY_GAP = 0.3  # between arms' log rates; early estimates are shrunk by it


@dataclass(frozen=True)
class Forecast:
    """Figures may be infinite."""

    leader: str | None  # the arm that is nearest to proof, if any seems to beat the control
    units: float  # more of them, until an arm can be shipped or the control kept
    seconds: float  # until those are mature
    seconds_at_end: float  # the same, until the test at a planned end would pass


def forecast(observed: Observations) -> Forecast | None:
    """None while there is nothing to go by. Pending units count, since they will mature."""
    table, arms = _comparable_or_pending(observed), observed.look.challengers
    ratios, measure = over_control(table, observed.control), table.measure
    known = ratios.information[arms]
    if not known.any():
        return None
    estimates = np.clip(np.nan_to_num(ratios.estimate[arms], nan=1), 1 / 10, 10)
    gains = measure.sign * np.log(estimates) * known / (known + LIKELY_GAP**-2)
    per_unit = _information_per_unit(observed)[arms]

    def units_until(information: Floats) -> Floats:
        return ratio(np.maximum(information - known, 0), per_unit, otherwise=np.inf)

    alpha = alpha_to_ship(len(observed.arms), observed.end_is_planned)
    to_ship = units_until(_information_to_show(gains, alpha))
    to_keep = units_until(
        _information_to_show(math.log1p(observed.definition.negligible_loss) - gains, ALPHA)
    )
    at_end = units_until(ratio(z_at_end(len(observed.arms)), np.maximum(gains, 0), np.inf) ** 2)
    units = float(min(to_ship.min(), to_keep.max()))
    if not table.units[~table.mature].any():
        units = max(units, NEARLY * table.units.sum())
    leader = observed.arms[np.flatnonzero(arms)[(gains * np.sqrt(known)).argmax()]]
    return Forecast(
        leader if gains.max() > 0 else None,
        units,
        _seconds_for(observed, units),
        _seconds_for(observed, min(units, at_end.min())),
    )


def _comparable_or_pending(observed: Observations) -> PeriodTable:
    table, comparable = trusted(observed.table, observed.speeds_differ), observed.comparable
    pending = table.weights[len(comparable.starts) :]
    return replace(table, weights=np.concatenate([comparable.weights, pending]))


def _information_per_unit(observed: Observations) -> Floats:
    """For each arm against the control, with the share that the policy gives to confirming."""
    table, weights = observed.table, np.array(observed.weights)
    unpinned = [arm.name for arm in observed.definition.arms if arm.share is None]
    confirming = observed.definition.policy.confirming_share * np.isin(observed.arms, unpinned)
    own = np.maximum(weights, confirming / observed.look.challengers.sum())
    control = max(weights[observed.control], confirming[observed.control])
    return np.asarray(ratio(own * control, own + control) * table.pooled_mean / table.dispersion)


def _information_to_show(gaps: Floats, alpha: float) -> Floats:
    """At which an interval around each gap leaves out 0."""
    squares = np.maximum(gaps, 1e-6) ** 2
    information = 10 / squares
    for _ in range(20):
        information = np.sqrt(information * squared_reach(information, alpha) / squares)
    return np.where(gaps > 1e-6, information, np.inf)


def _seconds_for(observed: Observations, units: float) -> float:
    table, time_to_mature = observed.table, observed.definition.time_to_mature
    if not units:
        return max(time_to_mature - float(table.ages[per_period(table.units) > 0].min()), 0)
    recent = per_period(table.units)[table.ages < RECENT].sum() if observed.is_enrolling else 0
    to_enrol = ratio(units * min(max(observed.age, 1), RECENT), recent, np.inf)
    return float(to_enrol + time_to_mature)
