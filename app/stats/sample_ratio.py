"""Whether the arms got the units that their weights promised.

The evidence is an e-value: a mixture of Poisson-bound supermartingales, one for each arm, sign and
size of imbalance. It can be read at any time; by chance it reaches 1,000 at most once in 1,000.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from .table import Flags, Floats, PeriodTable, per_arm, per_period

ALARM_AT = 1e-3
IMBALANCES = 0.005 * 2.0 ** np.arange(10)


@dataclass(frozen=True)
class SampleRatio:
    p_value: float
    alarm: bool


def check_sample_ratio(table: PeriodTable) -> SampleRatio:
    p_value = float(_p_values(table))
    return SampleRatio(p_value, alarm=p_value <= ALARM_AT)


def sample_ratio_alarms(table: PeriodTable) -> Flags:
    """The alarm alone, for a batch."""
    return _p_values(table) <= ALARM_AT


def _p_values(table: PeriodTable) -> Floats:
    entered = per_period(table.units)
    excess = per_arm(table.units) - per_arm(table.weights, entered)
    variance = per_arm(table.weights * (1 - table.weights), entered)
    gains = np.concatenate([excess, -excess], axis=-1)[..., None] * IMBALANCES
    costs = np.tile(variance, 2)[..., None] * (np.expm1(IMBALANCES) - IMBALANCES)
    log_evidence = logsumexp(gains - costs, axis=(-2, -1)) - np.log(np.prod(gains.shape[-2:]))
    return np.asarray(np.exp(-np.maximum(log_evidence, 0)))
