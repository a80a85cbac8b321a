"""The `beta` estimator: textbook posteriors on counts pooled over all periods.

Exact while the weights have never moved. After that, drift and delayed rewards bias it, because
the arms' units come from different times.
"""

import numpy as np

from .beliefs import Beliefs, BetaPriors
from .posteriors import IndependentBetas, IndependentNormals, Posterior
from .table import Floats, PeriodTable, grand_total, per_arm, ratio


def estimate(table: PeriodTable, priors: BetaPriors | None) -> Beliefs:
    means, posterior = _rates(table, priors) if table.measure.binary else _mean_rewards(table)
    return Beliefs(table, np.arange(means.shape[-1]), means, posterior, np.ones_like(table.starts))


def beta_counts(table: PeriodTable, priors: BetaPriors | None) -> tuple[Floats, Floats]:
    """Alpha and beta of each arm's posterior. The default prior is Beta(1, 1)."""
    alpha, beta = (priors.alpha, priors.beta) if priors else (1.0, 1.0)
    conversions = per_arm(table.conversions)
    return alpha + conversions, beta + per_arm(table.units) - conversions


def _rates(table: PeriodTable, priors: BetaPriors | None) -> tuple[Floats, Posterior]:
    alpha, beta = beta_counts(table, priors)
    good, bad = (alpha, beta) if table.measure.higher_is_better else (beta, alpha)
    return alpha / (alpha + beta), IndependentBetas(good, bad)


def _mean_rewards(table: PeriodTable) -> tuple[Floats, Posterior]:
    """A normal posterior of the mean.

    Each arm starts with one imaginary unit that has the pooled mean and the square of an average
    reward. Without it, an arm with no sale yet would have no variance and look certainly worst.
    """
    units = per_arm(table.units) + 1
    pooled_mean = ratio(table.all_rewards, table.all_units)
    one_square = ratio(grand_total(table.squares), grand_total(table.conversions), otherwise=1)
    means = (per_arm(table.totals) + pooled_mean) / units
    mean_squares = (per_arm(table.squares) + one_square) / units
    variances = np.maximum(mean_squares - means**2, one_square / units)
    return means, IndependentNormals(table.measure.sign * means, np.sqrt(variances / units))
