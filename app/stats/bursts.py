"""Finding bursts: stretches of periods that favour an arm in a way that the others contradict.

A launch or a sale moves all arms' rewards together, and leaves their ratio alone. Made-up rewards
do not. A lasting change in an arm's effect also moves the ratio, so a stretch counts only if it is
small, brief or wild as well.
"""

import numpy as np
from scipy.special import expit, kl_div

from .table import Flags, Floats, Indexes, PeriodTable, ratio

LEAST_DEVIANCE = 13  # 3.6 standard deviations for one stretch, and more the more are tried
SMALL = 1 / 8  # of the pair's units, for all of its bursts together
BRIEF = 1 / 20  # of the time; the first such stretch is the launch
WILD = 2  # times the others' highest rate, and times their ratio
MOST_BURSTS = 8
NEWTON_STEPS = 6


def find_bursts(table: PeriodTable, arm: int, rival: int) -> Flags:
    """The periods of one table that are in bursts which favour `arm` over `rival`."""
    pair = [arm, rival] if table.measure.higher_is_better else [rival, arm]
    units = table.units[:, pair].sum(axis=-1)
    compared = (table.weights[:, pair] > 0).all(axis=-1) & (units > 0)
    found: Flags = np.zeros_like(compared)
    for _ in range(MOST_BURSTS):
        small = SMALL * units[compared].sum() - units[found].sum()
        burst = _worst_burst(table, np.flatnonzero(compared & ~found), pair, small)
        if not len(burst):
            break
        found[burst] = True
    return found


def _worst_burst(table: PeriodTable, periods: Indexes, pair: list[int], small: float) -> Indexes:
    """Among `periods`, the stretch in which the first of `pair` most surely got too much."""
    weights, units, totals, squares = (
        np.maximum(cells[:, pair][periods].T, 0)  # refunds can leave a rounding error below 0
        for cells in (table.weights, table.units, table.totals, table.squares)
    )
    if len(periods) < 2 or not totals.any(axis=-1).all():
        return periods[:0]
    first, after = _stretches(len(periods))
    counts = np.array([units, totals, squares, _expected(totals, weights)])
    so_far = np.pad(counts, [(0, 0), (0, 0), (1, 0)]).cumsum(axis=-1)
    inside = so_far[..., after] - so_far[..., first]
    # From here on, each is shaped (in the stretch or outside it, arm, stretch).
    units, totals, squares, expected = np.stack([inside, so_far[..., -1:] - inside], axis=1)

    if_alike = expected * ratio(totals.sum(axis=0), expected.sum(axis=0))
    rewards_per_amount = ratio(totals.sum(axis=1), squares.sum(axis=1))
    misfit = kl_div(totals, np.maximum(if_alike, 1e-100)).sum(axis=1)
    deviance = 2 * (misfit * rewards_per_amount).sum(axis=0)

    rates, surplus = ratio(totals, units), ratio(totals, expected)
    favoured, others = surplus[0, 0] * surplus[1, 1], surplus[0, 1] * surplus[1, 0]
    wild = (rates[0, 0] > WILD * rates[1].max(axis=0)) & (favoured > WILD * others)
    starts, ends = table.starts[periods], table.ends[periods]
    moment = BRIEF * (ends[-1] - ends[0])
    brief = (ends[after - 1] - starts[first] < moment) & (starts[first] > ends[0] + moment)
    suspect = (favoured > others) & (rates[0, 0] > rates[1, 0])
    suspect &= (units[0].sum(axis=0) <= small) | brief | wild
    worst = np.where(suspect, deviance, 0).argmax()
    is_burst = suspect[worst] and deviance[worst] > LEAST_DEVIANCE + 2 * np.log(len(first))
    return periods[first[worst] : after[worst]] if is_burst else periods[:0]


def _stretches(periods: int) -> tuple[Indexes, Indexes]:
    """Of 1, 2, 4... periods, each overlapping the next by half."""
    lengths = [2**power for power in range(periods.bit_length())]
    firsts = [np.arange(0, periods, max(1, length // 2)) for length in lengths]
    afters = [first + length for first, length in zip(firsts, lengths, strict=True)]
    return np.concatenate(firsts), np.minimum(np.concatenate(afters), periods)


def _expected(totals: Floats, weights: Floats) -> Floats:
    """Each period's rewards, divided between two arms by the one ratio that fits best."""
    both, log_odds = totals.sum(axis=0), np.log(weights[0] / weights[1])
    balanced = np.vecdot(totals, weights[::-1] / weights.sum(axis=0))
    log_odds += np.log(balanced[0] / balanced[1])
    for _ in range(NEWTON_STEPS):
        share = expit(log_odds)
        step = ratio(totals[0].sum() - both @ share, both @ (share * (1 - share)))
        log_odds += np.clip(step, -1, 1)
    return np.asarray(both * expit([log_odds, -log_odds]))
