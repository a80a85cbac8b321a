"""The `adjusted` estimator: arms are compared only within a period.

The model is E[reward of arm a in period t] = units x exp(period effect[t] + b[a]). The free period
effects absorb drift and delay that are common to all arms. Conditioning on each period's total
removes them, which leaves a multinomial quasi-likelihood in the log relative rates b. It assumes
that the arms' rewards arrive equally fast.
"""

import numpy as np

from .beliefs import Beliefs, BetaPriors
from .posteriors import JointNormal
from .table import DAY, Floats, PeriodTable, per_arm, per_period, ratio, shares

LEARNING_PRIOR_SD = 0.3
REPORTING_PRIOR_SD = 1.0
SHORTEST_HALF_LIFE = 5 * DAY
HALF_LIVES_PER_LIFETIME = 3
NEWTON_STEPS = 100
LAST_STEP = 1e-3  # the error that is left is about its square


def for_learning(table: PeriodTable, priors: BetaPriors | None) -> Beliefs:
    """Beliefs that slowly forget, so that a policy can follow a change of the best arm."""
    ages = table.ages
    experiment_age = np.where(per_period(table.units) > 0, ages, 0).max(axis=-1, keepdims=True)
    half_life = np.maximum(SHORTEST_HALF_LIFE, experiment_age / HALF_LIVES_PER_LIFETIME)
    memory = np.exp2(-ages / half_life)
    effects, covariance = _fit(table, memory, *_log_prior(table, priors, LEARNING_PRIOR_SD))
    relative = np.exp(effects)
    average = (shares(per_arm(table.units)) * relative).sum(axis=-1, keepdims=True)
    means = table.pooled_mean * ratio(relative, average, otherwise=1)
    return _beliefs(table, means, effects, covariance, memory)


def for_reporting(table: PeriodTable) -> Beliefs:
    """Beliefs from all the data. A mean is what the arm would have earned from every unit."""
    memory = np.ones_like(table.starts)
    effects, covariance = _fit(table, memory, *_log_prior(table, None, REPORTING_PRIOR_SD))
    relative = np.exp(effects)
    period_effects = ratio(per_period(table.totals), per_period(table.units, relative))
    exposure = np.vecdot(per_period(table.units), period_effects)[..., None]
    means = relative * ratio(exposure, table.all_units)
    if table.measure.binary:
        means = np.minimum(means, 1)  # a ratio model does not know that rates end at 1
    return _beliefs(table, means, effects, covariance, memory)


def _beliefs(
    table: PeriodTable, means: Floats, effects: Floats, covariance: Floats, memory: Floats
) -> Beliefs:
    sign = table.measure.sign
    rewards = 1 + per_arm(table.totals, memory) / table.dispersion
    posterior = JointNormal(sign * effects, covariance, means, rewards, sign)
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
    evidence = memory / table.dispersion
    observed = per_arm(table.totals, evidence)
    period_totals = evidence * per_period(table.totals)
    precision = 1 / prior_variance
    # Starting at observed over expected saves about half of the steps.
    if_equal = per_arm(table.units, ratio(period_totals, per_period(table.units)))
    effects = np.log((observed + precision * np.exp(prior_mean)) / (if_equal + precision))
    for _ in range(NEWTON_STEPS):
        relative = np.exp(effects)
        exposure = np.maximum(per_period(table.units, relative), 1e-100)
        period_effects = period_totals / exposure
        expected = relative * per_arm(table.units, period_effects)
        gradient = observed - expected - (effects - prior_mean) * precision
        overlap = (table.units.mT * (period_effects / exposure)[..., None, :]) @ table.units
        overlap *= relative[..., :, None] * relative[..., None, :]
        hessian = np.eye(len(precision)) * (expected + precision)[..., None] - overlap
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        size = np.abs(step).max(axis=-1, keepdims=True)
        effects = effects + step / np.maximum(1, 2 * size)
        if size.max() < LAST_STEP:
            break
    return effects, np.asarray(np.linalg.inv(hessian), float)
