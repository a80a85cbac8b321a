"""Thompson sampling: each arm's share is its chance of being the best."""

from typing import Literal

import numpy as np

from ..stats.beliefs import Beliefs
from ..stats.intervals import ratios_of
from ..stats.posteriors import JointNormal
from ..stats.table import Floats, grand_total, shares
from .base import Bandit

SHARPENING = 0.6  # the honest posterior explores more than pays off in a few weeks
MOST_CONFIRMING = 0.25
CONVERSIONS_PER_ARM_TO_CONFIRM = 300


class Thompson(Bandit):
    name: Literal["thompson"] = "thompson"
    goal: Literal["decide", "earn"] = "decide"

    def weigh(self, beliefs: Beliefs) -> Floats:
        posterior = beliefs.posterior
        if self.estimator == "beta":
            return posterior.probability_best(precise=False)
        assert isinstance(posterior, JointNormal)
        earning = posterior.probability_best(precise=False, width=SHARPENING)
        if self.goal == "earn":
            return earning
        confirming = _confirming_share(beliefs) * _rivals(beliefs, posterior)
        left: Floats = 1 - confirming.sum(axis=-1, keepdims=True)
        return confirming + left * earning


def _confirming_share(beliefs: Beliefs) -> Floats:
    """Earn first, then confirm: a test too small to reach a verdict should not pay for one."""
    needed = CONVERSIONS_PER_ARM_TO_CONFIRM * len(beliefs.arms)
    progress: Floats = np.minimum(1, grand_total(beliefs.table.conversions) / needed)
    return MOST_CONFIRMING * progress**2


def _rivals(beliefs: Beliefs, posterior: JointNormal) -> Floats:
    """A split between the arms that the leader has not yet beaten; all zeros if there are none.

    Most goes to the closest. A verdict waits for that one anyway, and showing it costs the least.
    """
    leader = beliefs.scores.argmax(axis=-1)
    is_leader = np.eye(len(beliefs.arms), dtype=bool)[leader]
    beaten = ratios_of(beliefs.arms[leader], beliefs.table).surely_better(beliefs.table.measure)
    lead = np.vecdot(posterior.z_scores().mT, is_leader[..., None, :])
    closeness = np.exp(-np.minimum(lead**2 / 2, 100))
    return shares(closeness * ~(beaten[..., beliefs.arms] | is_leader))
