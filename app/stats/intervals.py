"""A confidence sequence for the ratio of every two arms' mean rewards.

It is a Mantel-Haenszel ratio over periods with a normal-mixture boundary, so it holds at all looks
together, under moving weights and drift. The guarantee is asymptotic, and for one pair at a time.
"""

from dataclasses import dataclass

import numpy as np

from .table import Flags, Floats, PeriodTable, ratio

ALPHA = 0.05
TIGHTEST_AT = 50  # the information near which the boundary is tuned


@dataclass(frozen=True)
class Ratios:
    """Arm a's mean over arm b's, shaped (..., a, b). With no evidence: NaN between 0 and inf."""

    estimate: Floats
    low: Floats
    high: Floats

    def beats(self, higher_is_better: bool) -> Flags:
        return self.low > 1 if higher_is_better else self.high < 1


def pairwise_ratios(table: PeriodTable) -> Ratios:
    units, totals, cross_totals, cross_squares, own_squares = _balanced_sums(table)
    means = ratio(totals, units)
    ours = means * (units + units.mT) / 2
    theirs = ours.mT
    half_variance = cross_squares - means.mT * cross_totals
    variance = half_variance + half_variance.mT
    if not table.measure.binary:
        variance = np.maximum(variance, own_squares + own_squares.mT)
    known = (variance > 0) & (units > 0) & (units.mT > 0)

    information = ratio(((ours + theirs) / 2) ** 2, np.where(known, variance, 0))
    boundary = variance * (1 + ratio(TIGHTEST_AT, information))
    boundary *= np.log1p(information / TIGHTEST_AT) - 2 * np.log(ALPHA)
    boundary = np.where(known, boundary, 0)
    product = ours * theirs
    reach = 2 * product + boundary + np.sqrt(boundary * (4 * product + boundary))
    return Ratios(
        estimate=ratio(ours, theirs, otherwise=np.nan),
        low=np.where(known, ratio(2 * ours**2, reach), 0),
        high=np.where(known, ratio(reach, 2 * theirs**2, otherwise=np.inf), np.inf),
    )


def _balanced_sums(table: PeriodTable) -> Floats:
    """Sums over periods of arm a's counts, weighted so that a and b see the same mix of periods."""
    columns = []
    for other in range(table.weights.shape[-1]):  # a column at a time: periods x arms² is too big
        their_weight = table.weights[..., other, None]
        balance = ratio(their_weight, table.weights + their_weight) * (table.weights > 0)
        cross = balance * (1 - balance)
        terms = (
            (balance, table.units),
            (balance, table.totals),
            (cross, table.totals),
            (cross, table.squares),
            (balance**2, table.squares),
        )
        columns.append([np.einsum("...ta,...ta->...a", *term) for term in terms])
    return np.moveaxis(np.array(columns), 0, -1)
