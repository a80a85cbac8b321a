"""The `adjusted` estimator: arms are compared only within a period.

The model is E[reward of arm a in period t] = units x exp(period effect[t] + b[a]). The free period
effects absorb drift and delay that are common to all arms. Conditioning on each period's total
removes them, which leaves a multinomial quasi-likelihood in the log relative rates b. It assumes
that the arms' rewards arrive equally fast.
"""

import numpy as np

from .beliefs import Beliefs, BetaPriors
from .posteriors import JointNormal
from .table import DAY, Floats, PeriodTable, grand_total, per_arm, ratio, shares

LEARNING_PRIOR_SD = 0.3
REPORTING_PRIOR_SD = 1.0
SHORTEST_HALF_LIFE = 5 * DAY
HALF_LIVES_PER_LIFETIME = 3
NEWTON_STEPS = 100


def for_learning(table: PeriodTable, priors: BetaPriors | None) -> Beliefs:
    """Beliefs that slowly forget, so that a policy can follow a change of the best arm."""
    used = table.units.sum(axis=-1) > 0
    experiment_age = table.ages.max(axis=-1, keepdims=True, where=used, initial=0)
    half_life = np.maximum(SHORTEST_HALF_LIFE, experiment_age / HALF_LIVES_PER_LIFETIME)
    memory = 0.5 ** (table.ages / half_life)
    effects, covariance = _fit(table, memory, *_log_prior(table, priors, LEARNING_PRIOR_SD))
    relative = np.exp(effects)
    average = (shares(per_arm(table.units)) * relative).sum(axis=-1, keepdims=True)
    means = table.pooled_mean * ratio(relative, average, otherwise=1)
    return _beliefs(table, means, effects, covariance, memory)


def for_reporting(table: PeriodTable, priors: BetaPriors | None) -> Beliefs:
    """Beliefs from all the data. A mean is what the arm would have earned from every unit."""
    memory = np.ones_like(table.starts)
    effects, covariance = _fit(table, memory, *_log_prior(table, priors, REPORTING_PRIOR_SD))
    relative = np.exp(effects)[..., None, :]
    period_means = ratio(
        table.totals.sum(axis=-1, keepdims=True),
        (table.units * relative).sum(axis=-1, keepdims=True),
    )
    earned = per_arm(table.units.sum(axis=-1, keepdims=True) * period_means * relative)
    means = ratio(earned, grand_total(table.units))
    if table.measure.binary:
        means = np.minimum(means, 1)  # a ratio model does not know that rates end at 1
    return _beliefs(table, means, effects, covariance, memory)


def _beliefs(
    table: PeriodTable, means: Floats, effects: Floats, covariance: Floats, memory: Floats
) -> Beliefs:
    posterior = JointNormal(table.measure.sign * effects, covariance)
    return Beliefs(table, np.arange(means.shape[-1]), means, posterior, memory)


def _log_prior(
    table: PeriodTable, priors: BetaPriors | None, default_sd: float
) -> tuple[Floats, Floats]:
    """Mean and variance of each b. A Beta prior carries over by the delta method."""
    if priors is None:
        arms = table.units.shape[-1]
        return np.zeros(arms), np.full(arms, default_sd**2)
    strength = priors.alpha + priors.beta
    mean = np.log(priors.alpha / strength / priors.reference_rate)
    return mean, priors.beta / (priors.alpha * (strength + 1))


def _fit(
    table: PeriodTable, memory: Floats, prior_mean: Floats, prior_variance: Floats
) -> tuple[Floats, Floats]:
    """The posterior mode of b by damped Newton steps, and the inverse of the Hessian there."""
    evidence = table.totals * (memory / table.dispersion)[..., None]
    observed = per_arm(evidence)
    period_totals = evidence.sum(axis=-1, keepdims=True)
    identity = np.eye(len(prior_mean))
    effects = np.zeros_like(observed)
    for _ in range(NEWTON_STEPS):
        chances = shares(table.units * np.exp(effects)[..., None, :])
        expected_cells = period_totals * chances
        expected = per_arm(expected_cells)
        gradient = observed - expected - (effects - prior_mean) / prior_variance
        hessian = (
            identity * (expected + 1 / prior_variance)[..., None] - expected_cells.mT @ chances
        )
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        size = np.abs(step).max(axis=-1, keepdims=True)
        effects = effects + step / np.maximum(1, 2 * size)
        if size.max() < 1e-6:
            break
    return effects, np.linalg.inv(hessian)
