"""Thompson sampling: each arm's share is its chance of being the best.

That starves the other arms before anything is proven, so two of its goals set shares aside for
those that the leader has not yet beaten.
"""

from typing import Literal

import numpy as np

from ..stats.beliefs import Beliefs
from ..stats.control import alpha_to_ship
from ..stats.intervals import ALPHA, ratios_of
from ..stats.posteriors import JointNormal
from ..stats.table import Floats, grand_total, ratio, shares
from .base import Bandit

SHARPENING = 0.6  # the honest posterior explores more than pays off in a few weeks
MOST_ON_THE_CONTROL = 0.12
CLOSE = 0.15  # a gap in the log rate; a control that is further behind costs more and needs less
CONVERSIONS_PER_ARM_FOR_THE_CONTROL = 60
MOST_CONFIRMING = 0.25
CONVERSIONS_PER_ARM_TO_CONFIRM = 300
CONVERSIONS_FOR_A_GAP_OF_ONE = 36  # to prove it; a gap half as large takes four times as many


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
        race = _Race(beliefs, posterior)
        if self.goal == "decide":  # its share for a verdict will reach a distant control too
            confirming = race.for_the_control(falloff=2) + race.for_a_verdict()
        else:
            confirming = race.for_the_control(falloff=1) + race.for_keeping_the_control()
        left: Floats = 1 - confirming.sum(axis=-1, keepdims=True)
        return confirming + left * earning


class _Race:
    """The leader against each other arm. The public methods give each arm a share."""

    def __init__(self, beliefs: Beliefs, posterior: JointNormal) -> None:
        table, arms, leader = beliefs.table, beliefs.arms, beliefs.scores.argmax(axis=-1)
        self._conversions_per_arm = grand_total(table.conversions) / len(arms)
        self._is_leader = np.eye(len(arms), dtype=bool)[leader]
        self._is_control = arms == beliefs.control
        self._gaps, self._variances = (
            np.vecdot(pairs.mT, self._is_leader[..., None, :]) for pairs in posterior.leads()
        )
        columns = np.arange(table.units.shape[-1])
        alpha = np.where(columns == beliefs.control, alpha_to_ship(len(columns)), ALPHA)
        beaten = ratios_of(arms[leader], table, alpha).surely_better(table.measure)
        self._unbeaten = ~(beaten[..., arms] | self._is_leader)

    def for_the_control(self, falloff: int) -> Floats:
        nearness = CLOSE / np.maximum(self._gaps, CLOSE)
        share = self._first_share() * nearness**falloff
        return np.where(self._unbeaten & self._is_control, share, 0)

    def for_keeping_the_control(self) -> Floats:
        """While it leads, its rivals get its share, so that it can be confirmed in turn."""
        leads = (self._is_leader & self._is_control).any(axis=-1, keepdims=True)
        return np.asarray(self._first_share() * leads * self._by_closeness())

    def for_a_verdict(self) -> Floats:
        """It grows more slowly while a crowd of rivals, and not just two, is close behind."""
        to_beat = ratio(
            CONVERSIONS_FOR_A_GAP_OF_ONE * self._unbeaten, self._gaps**2 + self._variances
        )
        crowd = np.sort(to_beat)[..., :-2].sum(axis=-1, keepdims=True) / to_beat.shape[-1]
        progress = self._progress(np.maximum(CONVERSIONS_PER_ARM_TO_CONFIRM, crowd))
        return MOST_CONFIRMING * progress * self._by_closeness()

    def _first_share(self) -> Floats:
        return MOST_ON_THE_CONTROL * self._progress(CONVERSIONS_PER_ARM_FOR_THE_CONTROL)

    def _by_closeness(self) -> Floats:
        """A verdict waits for the closest rival anyway, and showing that one costs the least."""
        z_squared = ratio(self._gaps**2, self._variances)
        return shares(self._unbeaten * np.exp(-np.minimum(z_squared / 2, 100)))

    def _progress(self, needed_per_arm: Floats | float) -> Floats:
        """Earn first, then confirm: a test too small to prove anything should not pay for proof."""
        return np.asarray(np.minimum(1, self._conversions_per_arm / needed_per_arm) ** 2)
