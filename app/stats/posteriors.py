"""Distributions over the arms' scores, and each arm's chance of having the highest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .table import Floats, Indexes, ratio, shares

DRAWS = 16_384
GRID_POINTS = 1_024


class Posterior(Protocol):
    def among(self, arms: Indexes) -> "Posterior":
        """The same beliefs about some of the arms."""

    def probability_best(self) -> Floats:
        """The same counts always give the same answer."""


@dataclass(frozen=True)
class IndependentBetas:
    alpha: Floats
    beta: Floats

    def among(self, arms: Indexes) -> "IndependentBetas":
        return IndependentBetas(self.alpha[..., arms], self.beta[..., arms])

    def probability_best(self) -> Floats:
        alpha, beta = self.alpha[..., None], self.beta[..., None]
        return _integrate_best(
            quantiles=special.betaincinv(alpha, beta, special.ndtr(_z_scores(self.alpha))),
            cdf=lambda grid: special.betainc(alpha, beta, grid),
        )


@dataclass(frozen=True)
class IndependentNormals:
    mean: Floats
    sd: Floats

    def among(self, arms: Indexes) -> "IndependentNormals":
        return IndependentNormals(self.mean[..., arms], self.sd[..., arms])

    def probability_best(self) -> Floats:
        mean, sd = self.mean[..., None], self.sd[..., None]
        return _integrate_best(
            quantiles=mean + sd * _z_scores(self.mean),
            cdf=lambda grid: special.ndtr((grid - mean) / sd),
        )


@dataclass(frozen=True)
class JointNormal:
    mean: Floats
    covariance: Floats

    def among(self, arms: Indexes) -> "JointNormal":
        return JointNormal(self.mean[..., arms], self.covariance[..., arms[:, None], arms])

    def narrowed(self, factor: float) -> "JointNormal":
        return JointNormal(self.mean, self.covariance * factor**2)

    def probability_best(self) -> Floats:
        """Shares of wins in fixed draws; the standard error is under 0.004."""
        arms = self.mean.shape[-1]
        noise = _standard_draws(arms) @ np.linalg.cholesky(self.covariance).mT
        winners = (self.mean[..., None, :] + noise).argmax(axis=-1)
        return shares((winners[..., None] == np.arange(arms)).sum(axis=-2))


@lru_cache(maxsize=8)
def _standard_draws(arms: int) -> Floats:
    half = np.random.default_rng(0).standard_normal((DRAWS // 2, arms))
    return np.concatenate([half, -half])  # mirrored, so that two equal arms tie exactly


def _z_scores(per_arm: Floats) -> Floats:
    return np.linspace(-5.5, 5.5, max(32, GRID_POINTS // per_arm.shape[-1]))


def _integrate_best(quantiles: NDArray[Any], cdf: Callable[[Floats], NDArray[Any]]) -> Floats:
    """P(a is best) is the integral of G d(ln F_a), where G, the product of the F, is the maximum's.

    The grid joins every arm's quantiles, so it resolves narrow and wide arms alike. Each step of
    G is divided between the arms by their steps of ln F, so the result adds up to 1 exactly.
    """
    grid = np.sort(quantiles.reshape(*quantiles.shape[:-2], 1, -1))
    tiny = np.finfo(float).tiny
    log_cdf = np.log(np.maximum(cdf(grid), tiny))
    log_steps = np.maximum(np.diff(log_cdf, append=0.0), 0)
    steps = np.diff(np.exp(log_cdf.sum(axis=-2, keepdims=True)), append=1.0)
    won = np.maximum(steps, 0) * ratio(log_steps, log_steps.sum(axis=-2, keepdims=True))
    return shares(won.sum(axis=-1))
