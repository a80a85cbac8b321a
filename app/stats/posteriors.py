"""Distributions over the arms' scores, and how the arms compare under them.

Nothing here is random: the same counts always give the same figures. `precise` is for reports;
a policy's weights need only two digits.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from .table import Floats, Indexes, ratio, shares

CURVE_Z = np.linspace(-3.8, 3.8, 57)


class Posterior(ABC):
    @abstractmethod
    def among(self, arms: Indexes) -> "Posterior":
        """The same beliefs about some of the arms."""

    @abstractmethod
    def probability_best(self, precise: bool = True) -> Floats: ...

    @abstractmethod
    def beats(self) -> Floats:
        """The chance that arm a is better than arm b, shaped (..., a, b)."""

    @abstractmethod
    def expected_loss(self) -> Floats:
        """The expected gap to the best arm, in reward per unit."""

    @abstractmethod
    def curves(self) -> tuple[Floats, Floats]:
        """For drawing: scores around each arm's mean, and their densities, shaped (arm, point)."""


class Independent(Posterior):
    """Arms that are independent, and are compared by integrating over one grid."""

    @abstractmethod
    def _centre_and_spread(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _log_density(self, points: Floats) -> Floats:
        """Up to a constant for each arm."""

    def _score(self, points: Floats) -> Floats:
        return points

    def probability_best(self, precise: bool = True) -> Floats:
        """The integral of G d(ln F_a), where G, the product of the arms' F, is the maximum's.

        Each step of G is divided between the arms by their steps of ln F.
        """
        _, masses = self._grid(precise)
        log_cdf = np.log(masses.cumsum(axis=-1) + 1e-300)
        log_steps = np.diff(log_cdf)
        steps = np.diff(np.exp(log_cdf.sum(axis=-2)))
        return shares((log_steps @ ratio(steps, log_steps.sum(axis=-2))[..., None])[..., 0])

    def beats(self) -> Floats:
        _, masses = self._grid(precise=True)
        return np.asarray(np.minimum(masses @ (masses.cumsum(axis=-1) - masses / 2).mT, 1))

    def expected_loss(self) -> Floats:
        points, masses = self._grid(precise=True)
        best = np.diff(masses.cumsum(axis=-1).prod(axis=-2, keepdims=True), prepend=0)
        return np.asarray(np.maximum(((best - masses) * self._score(points)).sum(axis=-1), 0))

    def curves(self) -> tuple[Floats, Floats]:
        centre, spread = self._centre_and_spread()
        points = centre[..., None] + spread[..., None] * CURVE_Z
        log_density = self._log_density(points)
        return _curves(
            self._score(points), np.exp(log_density - log_density.max(axis=-1, keepdims=True))
        )

    def _grid(self, precise: bool) -> tuple[Floats, Floats]:
        """Midpoints, and each arm's mass around them.

        Every arm adds points at its own scale, so narrow and wide arms are resolved alike.
        """
        centre, spread = self._centre_and_spread()
        points_per_arm = max(24, 2_048 // centre.shape[-1]) if precise else 16
        reach = 3.3 if precise else 2.5  # sinh of these: 14 and 6 standard deviations
        offsets = np.sinh(np.linspace(-reach, reach, points_per_arm))
        edges = centre[..., None] + spread[..., None] * offsets
        edges = np.sort(edges.reshape(*centre.shape[:-1], 1, -1))
        points = (edges[..., 1:] + edges[..., :-1]) / 2
        log_density = self._log_density(points)
        density = np.exp(np.maximum(log_density - log_density.max(axis=-1, keepdims=True), -500))
        return points, shares(density * np.diff(edges))


@dataclass(frozen=True)
class IndependentBetas(Independent):
    """Integrated over the log odds, where every Beta density is smooth and bounded."""

    alpha: Floats
    beta: Floats

    def among(self, arms: Indexes) -> "IndependentBetas":
        return IndependentBetas(self.alpha[..., arms], self.beta[..., arms])

    def _centre_and_spread(self) -> tuple[Floats, Floats]:
        variance = sum(1 / count + 0.5 / count**2 for count in (self.alpha, self.beta))
        return np.log(self.alpha / self.beta), np.sqrt(variance)

    def _log_density(self, points: Floats) -> Floats:
        alpha, beta = self.alpha[..., None], self.beta[..., None]
        return np.asarray(alpha * points - (alpha + beta) * np.logaddexp(0, points))

    def _score(self, points: Floats) -> Floats:
        return special.expit(points)


@dataclass(frozen=True)
class IndependentNormals(Independent):
    mean: Floats
    sd: Floats

    def among(self, arms: Indexes) -> "IndependentNormals":
        return IndependentNormals(self.mean[..., arms], self.sd[..., arms])

    def _centre_and_spread(self) -> tuple[Floats, Floats]:
        return self.mean, self.sd

    def _log_density(self, points: Floats) -> Floats:
        return -0.5 * ((points - self.mean[..., None]) / self.sd[..., None]) ** 2


@dataclass(frozen=True)
class JointNormal(Posterior):
    """A normal distribution over the logarithms of the arms' `rates`, up to a common shift."""

    mean: Floats  # times `sign`, so that the highest is best
    covariance: Floats
    rates: Floats
    rewards: Floats  # how many rewards' worth of evidence each arm has
    sign: float = 1.0

    def among(self, arms: Indexes) -> "JointNormal":
        covariance = self.covariance[..., arms[:, None], arms]
        return JointNormal(
            self.mean[..., arms],
            covariance,
            self.rates[..., arms],
            self.rewards[..., arms],
            self.sign,
        )

    def probability_best(self, precise: bool = True, width: float = 1.0) -> Floats:
        """Shares of wins in fixed draws; when precise, the standard error is under 0.004."""
        draws = self._noise(precise, width)
        draws += self.mean[..., None]
        return shares((draws == draws.max(axis=-2, keepdims=True)).sum(axis=-1))

    def beats(self) -> Floats:
        leads, variances = self.leads()
        return np.asarray(special.ndtr(ratio(leads, np.sqrt(variances))))

    def leads(self) -> tuple[Floats, Floats]:
        """The mean and the variance of arm a's lead over arm b, shaped (..., a, b)."""
        variance = np.diagonal(self.covariance, axis1=-2, axis2=-1)
        spread = variance[..., :, None] + variance[..., None, :] - 2 * self.covariance
        lead = self.mean[..., :, None] - self.mean[..., None, :]
        return lead, np.maximum(spread, 0)

    def expected_loss(self) -> Floats:
        scores = self._scores(self._centring() @ self._noise(precise=True))
        return np.asarray((scores.max(axis=-2, keepdims=True) - scores).mean(axis=-1))

    def curves(self) -> tuple[Floats, Floats]:
        centring = self._centring()
        level_variance = 1 / self.rewards.sum(axis=-1, keepdims=True)  # of what the arms share
        variances = np.vecdot(centring @ self.covariance, centring) + level_variance
        return _curves(
            self._scores(np.sqrt(variances)[..., None] * CURVE_Z), np.exp(-(CURVE_Z**2) / 2)
        )

    def _centring(self) -> Floats:
        """The data fix only the ratios, so this holds the arms' reward-weighted mean still."""
        return np.eye(self.mean.shape[-1]) - shares(self.rewards)[..., None, :]

    def _scores(self, noise: Floats) -> Floats:
        return np.asarray(self.sign * self.rates[..., None] * np.exp(self.sign * noise))

    def _noise(self, precise: bool, width: float = 1.0) -> Floats:
        arms = self.mean.shape[-1]
        draws = _standard_draws(arms, 16_384 if precise else max(512, 32 * arms))
        return np.asarray((width * np.linalg.cholesky(self.covariance)) @ draws)


def _curves(scores: Floats, masses: Floats) -> tuple[Floats, Floats]:
    masses = shares(np.broadcast_to(masses, scores.shape))
    densities = ratio(masses, np.gradient(scores, axis=-1))
    return scores - np.vecdot(masses, scores)[..., None], densities


@lru_cache(maxsize=16)
def _standard_draws(arms: int, count: int) -> Floats:
    half = np.random.default_rng(0).standard_normal((arms, count // 2))
    return np.concatenate([half, -half], axis=1)  # mirrored, so that two equal arms tie exactly
