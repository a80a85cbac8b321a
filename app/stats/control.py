"""Each arm against the control: whether it is better, and whether it does harm.

Several arms have several chances to look better by luck, so they share the error between them.
"""

import numpy as np
from scipy.special import ndtri

from .intervals import ALPHA, Ratios, ratios_of
from .table import Flags, PeriodTable, per_arm, ratio

ALPHA_OF_ALL = 0.1  # two-sided, so 5% for being wrong in the one direction that is acted on
ALPHA_AT_END = 0.03  # one-sided; the looks before a planned end get half of their usual share
FEWEST_CONVERSIONS_AT_END = 10


def alpha_to_ship(arms: int, end_is_planned: bool = False) -> float:
    """For the interval that must show an arm to be better, at any look."""
    return _shared(arms - 1) / (2 if end_is_planned else 1)


def z_at_end(arms: int) -> float:
    return float(-ndtri(ALPHA_AT_END / max(1, arms - 1)))


def over_control(table: PeriodTable, control: int, alpha: float = ALPHA) -> Ratios:
    return ratios_of(np.array(control), table, alpha).inverse


def harmful(table: PeriodTable, control: int, tolerated: float, guardrails: int) -> Flags:
    """The arms that are shown to be worse than the control by more than `tolerated`."""
    alpha = _shared((table.units.shape[-1] - 1) * guardrails)
    return over_control(table, control, alpha).surely_worse(table.measure, tolerated)


def better_at_end(table: PeriodTable, control: int) -> Flags:
    """The one test that is taken at a planned end.

    A period counts by its traffic, whatever the weights then were. The variance so does not depend
    on how the arms were doing, which keeps the sum normal under a bandit.
    """
    own, theirs = table.weights, table.weights[..., control, None]
    both = own + theirs
    share, scale = ratio(own, both), np.sqrt(ratio(both, own * theirs))
    sides = (scale * (1 - share), slice(None)), (-scale * share, slice(control, control + 1))
    units, totals, conversions = (
        per_arm((cells + cells[..., control, None]) * (scale > 0))
        for cells in (table.units, table.totals, table.conversions)
    )
    mean = ratio(totals, units)[..., None, :]
    lead, variance_if_equal, own_variance = np.zeros((3, *units.shape))
    for factor, arms in sides:
        count, total = table.units[..., arms], table.totals[..., arms]
        spread = table.squares[..., arms] - mean * (2 * total - mean * count)
        lead += per_arm(factor * (total - mean * count))
        variance_if_equal += per_arm(scale**2 * share * (1 - share) * spread)
        own_variance += per_arm(factor**2 * spread)
    least_variance = 1e-12 * per_arm(table.squares).sum(axis=-1, keepdims=True)  # of rounding
    variance = np.maximum(np.maximum(variance_if_equal, own_variance), least_variance)
    needed = z_at_end(units.shape[-1]) * np.sqrt(variance)
    better = (table.measure.sign * lead > needed) & (conversions >= FEWEST_CONVERSIONS_AT_END)
    return np.asarray(better)


def _shared(comparisons: int) -> float:
    return min(ALPHA, ALPHA_OF_ALL / max(1, comparisons))
