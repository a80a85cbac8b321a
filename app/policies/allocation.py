"""An experiment's next weights: the pinned shares first, and the policy for what they leave."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..config.parts import Metric
from ..stats.beliefs import BetaPriors
from ..stats.sample_ratio import sample_ratio_alarms
from ..stats.speed_guard import speeds_differ, trusted
from ..stats.table import Flags, Floats, Measure, PeriodTable
from . import Experiment
from .floors import with_floors


@dataclass(frozen=True)
class Step:
    """What a new period starts with, for one table or for each of a batch."""

    table: PeriodTable
    weights: Floats
    guard_tripped: Flags
    policy_failed: Flags  # its weights made no sense, so these are the ones that it starts with

    @property
    def sample_ratio_alarm(self) -> Flags:
        return sample_ratio_alarms(self.table)


def next_step(
    experiment: Experiment,
    columns: Sequence[str],
    table: PeriodTable,
    guard_tripped: Flags | bool = False,
    stopped: Collection[str] = (),
    end_is_planned: bool = False,
) -> Step:
    """A weight for each of the table's `columns`. Retired and stopped arms get 0."""
    tripped = speeds_differ(table) | guard_tripped
    heeded = trusted(table, tripped) if experiment.policy.heeds_speed_guard else table
    weights = _weights(experiment, columns, heeded, stopped, end_is_planned)
    failed = ~((weights.min(axis=-1) >= 0) & (np.abs(weights.sum(axis=-1) - 1) < 1e-6))
    if failed.any():
        afresh = _weights(experiment, columns, table.during(slice(0)), stopped, end_is_planned)
        weights = np.where(failed[..., None], afresh, weights)
    return Step(table, weights, tripped, failed)


def _weights(
    experiment: Experiment,
    columns: Sequence[str],
    table: PeriodTable,
    stopped: Collection[str],
    end_is_planned: bool,
) -> Floats:
    control = columns.index(experiment.control_arm.name)
    weights = np.zeros((*table.units.shape[:-2], len(columns)))
    unpinned = {}
    for arm in experiment.arms:
        if arm.name in stopped and arm.name != columns[control]:
            continue
        if arm.share is None:
            unpinned[arm.name] = columns.index(arm.name)
        else:
            weights[..., columns.index(arm.name)] = arm.share
    if unpinned:
        left = 1 - weights.sum(axis=-1, keepdims=True)
        split = experiment.policy.split(table, priors_of(experiment, columns), unpinned, control)
        if experiment.policy.learns:
            arms = np.array(list(unpinned.values()))
            split = with_floors(split, arms, control, experiment, table, end_is_planned)
        weights[..., list(unpinned.values())] = left * split
    if stopped:  # what was theirs, if the policy has no other arm to give it to
        weights[..., control] += np.maximum(1 - weights.sum(axis=-1), 0)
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
        grace=experiment.grace or 0,
    )


def shown_weights(
    experiment: Experiment, columns: Sequence[str], weights: list[float]
) -> list[float]:
    """What new units get now: the period's weights, unless everyone sees one arm."""
    if only := experiment.shown_to_all:
        return [float(arm == only) for arm in columns]
    return weights
