"""Randomizing by session or by user: a plain A/B test on users who come more than once."""

from dataclasses import dataclass

import numpy as np

from ..stats.posteriors import IndependentBetas
from ..stats.table import Flags, ratio

DETECTED_AT = 0.95  # P(test > control), at the one look at the end
UPLIFT_STRENGTH = 1_000


@dataclass(frozen=True)
class Population:
    users: int = 10_000
    sessions: float = 2  # a user's mean; geometric
    rate: float = 0.1  # the mean chance that a session converts,
    alike: float = 1_000  # and alpha + beta of its Beta distribution over users
    uplift: float = 0.02  # the mean that the treatment adds
    carry_over: float = 0  # the share of its uplift that a user keeps after a treated session


@dataclass(frozen=True)
class Design:
    randomized_by: str  # "session" or "user"
    analysed_by: str = "session"  # by user, a user converts if any of their sessions does


@dataclass(frozen=True)
class Finding:
    detection_rate: float
    effect_bps: float | None  # averaged over the runs that detected one


def run_design(
    population: Population, design: Design, runs: int, rng: np.random.Generator
) -> Finding:
    counts = np.array([_one_test(population, design, rng) for _ in range(runs)], float)
    units, conversions = counts[:, 0], counts[:, 1]
    posterior = IndependentBetas(1 + conversions, 1 + units - conversions)
    detected = posterior.probability_best()[:, 1] > DETECTED_AT
    effects = np.diff(ratio(conversions, units))[detected]
    return Finding(float(detected.mean()), float(effects.mean() * 1e4) if detected.any() else None)


def _one_test(people: Population, design: Design, rng: np.random.Generator) -> list[list[int]]:
    """Units and conversions, of the control and of the test."""
    sessions = rng.geometric(1 / people.sessions, people.users)
    user, first = np.repeat(np.arange(people.users), sessions), sessions.cumsum() - sessions
    base = rng.beta(people.rate * people.alike, (1 - people.rate) * people.alike, people.users)
    uplift = np.zeros(people.users)
    if people.uplift:
        shape = UPLIFT_STRENGTH * np.array([people.uplift, 1 - people.uplift])
        uplift = rng.beta(shape[0], shape[1], people.users)

    treated: Flags = rng.random(len(user)) < 0.5
    if design.randomized_by == "user":
        treated = treated[first][user]
    treated_before = treated.cumsum() - treated
    carries_over = treated_before > treated_before[first][user]
    exposure = np.where(treated, 1, people.carry_over * carries_over)
    converted = rng.random(len(user)) < base[user] + exposure * uplift[user]

    if design.analysed_by == "user":
        treated, converted = treated[first], np.logical_or.reduceat(converted, first)
    return [np.bincount(each, minlength=2).tolist() for each in (treated, treated[converted])]
