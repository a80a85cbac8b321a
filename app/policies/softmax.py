"""Softmax: shares grow exponentially with the mean, more steeply at a lower temperature."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import softmax

from ..stats.beliefs import Beliefs
from ..stats.table import Floats
from .base import Bandit

STANDARD_ERRORS = 0.7


class Softmax(Bandit):
    name: Literal["softmax"] = "softmax"
    temperature: Annotated[float, Field(ge=1e-12)] | None = None

    def weigh(self, beliefs: Beliefs) -> Floats:
        return softmax(beliefs.scores / (self.temperature or _annealed(beliefs)), axis=-1)


def _annealed(beliefs: Beliefs) -> Floats:
    """Follows the standard error of an arm's mean, so that it suits any rate and any traffic."""
    table = beliefs.table
    conversions = (
        beliefs.remembered(table.totals).sum(axis=-1, keepdims=True) / table.typical_reward
    )
    relative_error = np.sqrt(len(beliefs.arms) / (1 + conversions))
    return np.asarray(STANDARD_ERRORS * table.pooled_mean * relative_error)
