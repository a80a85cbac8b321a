"""UCB1, as the shares that it would give its next pulls if the means stood still.

Its argmax would send a whole period to one arm. Pulling an arm lowers its bound, so a run of pulls
levels the highest bounds; bisection finds the level at which the pulls add up to the batch.
"""

from typing import Literal

import numpy as np

from ..stats.beliefs import Beliefs
from ..stats.table import Floats, shares
from .base import Bandit

BATCH = 0.3  # of the units so far
BONUS_IN_SDS = 0.5
BISECTIONS = 50  # scipy's find_root takes seven times as long on a batch of runs


class Ucb1(Bandit):
    name: Literal["ucb1"] = "ucb1"

    def weigh(self, beliefs: Beliefs) -> Floats:
        units = beliefs.remembered(beliefs.table.units)
        seen = np.maximum(units.sum(axis=-1, keepdims=True), 1)
        batch = BATCH * seen
        bonus = 2 * np.log(seen + batch) * self._reward_scale(beliefs) ** 2
        gaps = beliefs.scores.max(axis=-1, keepdims=True) - beliefs.scores

        def pulls(level: Floats) -> Floats:
            """How many pulls bring each arm's bound down to `level` above the best mean."""
            return np.asarray(np.maximum(bonus / (level + gaps) ** 2 - units, 0))

        low, high = np.zeros_like(seen), np.sqrt(bonus * len(beliefs.arms) / batch)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            too_many = pulls(middle).sum(axis=-1, keepdims=True) > batch
            low, high = np.where(too_many, middle, low), np.where(too_many, high, middle)
        return shares(pulls(high))

    def _reward_scale(self, beliefs: Beliefs) -> Floats | float:
        """The textbook's bonus spans the reward's range, which drowns rates of a few percent."""
        table = beliefs.table
        if self.estimator == "beta":
            return table.measure.largest_reward
        return BONUS_IN_SDS * np.sqrt(table.dispersion * table.pooled_mean)
