"""Thompson sampling: each arm's share is its chance of being the best."""

from typing import Literal

import numpy as np

from ..stats.beliefs import Beliefs
from ..stats.control import alpha_to_ship
from ..stats.intervals import ALPHA, ratios_of
from ..stats.posteriors import JointNormal
from ..stats.table import Flags, Floats, grand_total, shares
from .base import Bandit

SHARPENING = 0.6  # the honest posterior explores more than pays off in a few weeks
MOST_ON_THE_CONTROL = 0.1
CONVERSIONS_PER_ARM_FOR_THE_CONTROL = 60
MOST_CONFIRMING = 0.25
CONVERSIONS_PER_ARM_TO_CONFIRM = 300


class Thompson(Bandit):
    name: Literal["thompson"] = "thompson"
    goal: Literal["decide", "improve", "earn"] = "decide"

    @property
    def confirming_share(self) -> float:
        return MOST_ON_THE_CONTROL if self.estimator == "adjusted" and self.goal != "earn" else 0.0

    def weigh(self, beliefs: Beliefs) -> Floats:
        posterior = beliefs.posterior
        if self.estimator == "beta":
            return posterior.probability_best(precise=False)
        assert isinstance(posterior, JointNormal)
        earning = posterior.probability_best(precise=False, width=SHARPENING)
        if self.goal == "earn":
            return earning
        confirming = self._confirming(beliefs, posterior)
        left: Floats = 1 - confirming.sum(axis=-1, keepdims=True)
        return confirming + left * earning

    def _confirming(self, beliefs: Beliefs, posterior: JointNormal) -> Floats:
        """Shares for the arms that the leader has not yet beaten: the control first.

        If the control leads, its share goes to its rivals, so that it can be confirmed in turn.
        """
        is_leader = np.eye(len(beliefs.arms), dtype=bool)[beliefs.scores.argmax(axis=-1)]
        is_control = beliefs.arms == beliefs.control
        unbeaten = _unbeaten(beliefs, is_leader)
        first = MOST_ON_THE_CONTROL * _progress(beliefs, CONVERSIONS_PER_ARM_FOR_THE_CONTROL)
        control = first * (unbeaten & is_control)
        if self.goal == "improve":
            rivals = first * (is_leader & is_control).any(axis=-1, keepdims=True)
        else:
            rivals = MOST_CONFIRMING * _progress(beliefs, CONVERSIONS_PER_ARM_TO_CONFIRM)
            rivals = np.maximum(rivals - control.sum(axis=-1, keepdims=True), 0)
        return np.asarray(control + rivals * shares(unbeaten * _closeness(posterior, is_leader)))


def _progress(beliefs: Beliefs, conversions_per_arm: int) -> Floats:
    """Earn first, then confirm: a test too small to prove anything should not pay for proof."""
    needed = conversions_per_arm * len(beliefs.arms)
    return np.asarray(np.minimum(1, grand_total(beliefs.table.conversions) / needed) ** 2)


def _unbeaten(beliefs: Beliefs, is_leader: Flags) -> Flags:
    table, columns = beliefs.table, np.arange(beliefs.table.units.shape[-1])
    alpha = np.where(columns == beliefs.control, alpha_to_ship(len(columns)), ALPHA)
    beaten = ratios_of(beliefs.arms[is_leader.argmax(axis=-1)], table, alpha).surely_better(
        table.measure
    )
    return np.asarray(~(beaten[..., beliefs.arms] | is_leader))


def _closeness(posterior: JointNormal, is_leader: Flags) -> Floats:
    """A verdict waits for the closest rival anyway, and showing that one costs the least."""
    lead = np.vecdot(posterior.z_scores().mT, is_leader[..., None, :])
    return np.asarray(np.exp(-np.minimum(lead**2 / 2, 100)))
