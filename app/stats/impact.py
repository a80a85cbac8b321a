"""The total effect of the experiments that were shipped, corrected for the winner's curse.

Shipping what looked good selects for luck, so the plain sum overstates. In the normal-normal
model, effect[k] ~ Normal(truth[k], se[k]²) and truth[k] ~ Normal(mu, tau²), with flat priors on mu
and tau. Fitted on all experiments, losers too, its posterior is not biased by that selection.
It assumes that the experiments are exchangeable.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax

from .table import Flags, Floats

TAUS = (np.arange(200) + 0.5) / 200 * 3  # in units of the effects' spread


@dataclass(frozen=True)
class TotalEffect:
    estimate: float
    low: float
    high: float
    shrunken: Floats  # each experiment's own


def total_effect(
    effects: Floats, errors: Floats, shipped: Flags, says: Floats | float = 1.0
) -> TotalEffect:
    """`says` is how much each counts in the fit: arms that share a control share one say."""
    scale = max(float(effects.std()), float(np.median(errors)))
    effects, variances = effects / scale, (errors / scale) ** 2

    def fit(taus: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        precisions = 1 / (variances + taus[:, None] ** 2)
        precision = (says * precisions).sum(axis=1)
        mu = (says * precisions @ effects / precision)[:, None]
        likelihood = (says * (np.log(precisions) - precisions * (effects - mu) ** 2)).sum(axis=1)
        return softmax((likelihood - np.log(precision)) / 2), precisions, precision, mu

    # One wild, imprecise result widens the grid until it steps over every plausible tau.
    taus = TAUS
    while fit(taus)[0][: len(taus) // 10].sum() > 0.999:
        taus = taus / 5
    chances, precisions, precision, mu = fit(taus)

    shrinkage = variances * precisions
    shrunken = shrinkage * mu + (1 - shrinkage) * effects
    means = shrunken @ shipped
    own_variance = taus[:, None] ** 2 * shrinkage @ shipped
    sds = np.sqrt(own_variance + (shrinkage @ shipped) ** 2 / precision)

    def quantile(level: float) -> float:
        if not shipped.any():
            return 0.0
        bracket = (means - 3 * sds).min(), (means + 3 * sds).max()
        return scale * brentq(lambda total: chances @ ndtr((total - means) / sds) - level, *bracket)

    return TotalEffect(
        scale * float(chances @ means), quantile(0.025), quantile(0.975), scale * chances @ shrunken
    )


def log_ratio(
    events: float, units: float, control_events: float, control_units: float, binary: bool
) -> tuple[float, float]:
    """One rate over another as a logarithm, and its standard error.

    Where a rate is 0 or 1, the arms share one more event and one more unit without, by their size.
    That keeps the ratio finite, and its error as wide as so few events leave it.
    """
    arms = [(events, units), (control_events, control_units)]
    if any(count == 0 or (binary and count >= size) for count, size in arms):
        share = 1 / (units + control_units)
        arms = [(count + share * size, size + 2 * share * size) for count, size in arms]
    ours, theirs = (math.log(count / size) for count, size in arms)
    return ours - theirs, math.sqrt(sum(1 / count - binary / size for count, size in arms))
