"""Thompson sampling: each arm's share is its chance of being the best."""

from typing import Literal

import numpy as np

from ..stats.beliefs import Beliefs
from ..stats.intervals import pairwise_ratios
from ..stats.posteriors import JointNormal
from ..stats.table import Floats, grand_total, shares
from .base import Bandit

SHARPENING = 0.6  # the honest posterior explores more than pays off in a few weeks
MOST_CONFIRMING = 0.5
CONVERSIONS_PER_ARM_TO_CONFIRM = 500


class Thompson(Bandit):
    name: Literal["thompson"] = "thompson"
    goal: Literal["decide", "earn"] = "decide"

    def weigh(self, beliefs: Beliefs) -> Floats:
        if self.estimator == "beta":
            return beliefs.posterior.probability_best()
        assert isinstance(beliefs.posterior, JointNormal)
        earning = beliefs.posterior.narrowed(SHARPENING).probability_best()
        if self.goal == "earn":
            return earning
        confirming = _confirming_share(beliefs)
        return (1 - confirming) * earning + confirming * _contenders(beliefs)


def _confirming_share(beliefs: Beliefs) -> Floats:
    """Earn first, then confirm: a test too small to reach a verdict should not pay for one."""
    needed = CONVERSIONS_PER_ARM_TO_CONFIRM * len(beliefs.arms)
    progress: Floats = np.minimum(1, grand_total(beliefs.table.conversions) / needed)
    return MOST_CONFIRMING * progress**2


def _contenders(beliefs: Beliefs) -> Floats:
    """An even split between the leader and the arms that it has not yet beaten."""
    beats = pairwise_ratios(beliefs.table).beats(beliefs.table.measure.higher_is_better)
    leader = beliefs.arms[beliefs.scores.argmax(axis=-1)]
    beaten = np.take_along_axis(beats, np.asarray(leader)[..., None, None], axis=-2)
    return shares(~beaten[..., 0, beliefs.arms])
