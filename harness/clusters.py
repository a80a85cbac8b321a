"""Made-up cluster tests and switchbacks, judged by the real verdict."""

import numpy as np

from banditd.stats.intervals import pair_sums, pairwise_ratios
from banditd.stats.table import COUNTS, DAY, Measure, PeriodTable
from banditd.stats.verdicts import judge


def cluster_winners(
    clusters: int, slots: int, lift: float, spread: float, runs: int, seed: int
) -> float:
    """Clusters have lognormal sizes, a daily cycle, and luck that lasts from slot to slot.

    With one slot this is a cluster test, with a look after each cluster; with more, a switchback.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, spread, (runs, 1, clusters))
    luck = np.exp(rng.normal(0, 0.05, (runs, slots, clusters)).cumsum(axis=1))
    cycle = 1 + 0.5 * np.sin(2 * np.pi * np.arange(slots) / 24)[:, None]
    treated = rng.random((runs, slots, clusters, 1)) < 0.5
    units = np.concatenate([~treated, treated], axis=-1).astype(float)
    totals = (sizes * luck * cycle)[..., None] * units * [1, 1 + lift]
    cells = dict.fromkeys(COUNTS, units) | {"totals": totals, "squares": totals**2}
    cells = {name: each.sum(axis=2 if slots > 1 else 1) for name, each in cells.items()}
    edges = np.arange(cells["units"].shape[1] + 1.0)
    measure = Measure(DAY, binary=False)
    counts = PeriodTable(
        measure, np.inf, edges[:-1], edges[1:], np.full_like(cells["units"], 0.5), **cells
    )
    sums, named, live = 0, np.zeros(runs, bool), np.ones(2, bool)
    for period in range(len(counts.starts)):
        sums = sums + pair_sums(counts.during(slice(period, period + 1)))
        named |= judge(pairwise_ratios(sums, measure), live, measure, 0, 0).winner
    return named.mean()
