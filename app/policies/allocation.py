"""An experiment's next weights: the pinned shares first, and the policy for what they leave."""

from collections.abc import Sequence

import numpy as np

from ..config.parts import Metric
from ..stats.beliefs import BetaPriors
from ..stats.speed_guard import trusted
from ..stats.table import Flags, Floats, Measure, PeriodTable
from . import Experiment


def next_weights(
    experiment: Experiment,
    columns: Sequence[str],
    table: PeriodTable,
    guard_tripped: Flags | bool = False,
) -> Floats:
    """A weight for each of the table's `columns`; retired arms get 0."""
    weights = np.zeros((*table.units.shape[:-2], len(columns)))
    unpinned = {}
    for arm in experiment.arms:
        if arm.share is None:
            unpinned[arm.name] = columns.index(arm.name)
        else:
            weights[..., columns.index(arm.name)] = arm.share
    if unpinned:
        if experiment.policy.heeds_speed_guard:
            table = trusted(table, guard_tripped)
        left = 1 - weights.sum(axis=-1, keepdims=True)
        split = experiment.policy.split(table, priors_of(experiment, columns), unpinned)
        weights[..., list(unpinned.values())] = left * split
    return weights


def priors_of(experiment: Experiment, columns: Sequence[str]) -> BetaPriors | None:
    """The configured priors, which describe the primary metric."""
    if experiment.prior is None:
        return None
    own = {arm.name: arm.prior for arm in experiment.arms}
    alpha, beta = np.array([(own.get(name) or experiment.prior).counts for name in columns]).T
    counts = experiment.prior.counts
    return BetaPriors(alpha, beta, reference_rate=counts[0] / sum(counts))


def measure_of(experiment: Experiment, metric: Metric) -> Measure:
    return Measure(
        experiment.window,
        binary=metric.kind == "binary",
        higher_is_better=metric.better == "higher",
        largest_reward=metric.max or 1.0,
    )


def shown_weights(
    experiment: Experiment, columns: Sequence[str], weights: list[float]
) -> list[float]:
    """What new units get now: the period's weights, unless everyone sees one arm."""
    if only := experiment.shown_to_all:
        return [float(arm == only) for arm in columns]
    return weights
