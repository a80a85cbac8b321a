"""Epsilon-greedy: a fixed share explores evenly, and the rest goes to the best mean."""

from typing import ClassVar, Literal

import numpy as np

from ..config.fields import Fraction
from ..stats.beliefs import Beliefs
from ..stats.table import Floats, shares
from .base import Bandit


class EpsilonGreedy(Bandit):
    name: Literal["epsilon_greedy"] = "epsilon_greedy"
    epsilon: Fraction = 0.1

    floor: ClassVar[float] = 0.0  # epsilon is its floor

    def weigh(self, beliefs: Beliefs) -> Floats:
        scores = beliefs.scores
        best = np.isclose(scores, scores.max(axis=-1, keepdims=True), rtol=1e-9, atol=0)
        return self.epsilon / len(beliefs.arms) + (1 - self.epsilon) * shares(best)
