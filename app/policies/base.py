"""What every policy offers, and what the four bandits share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from ..config.parts import PolicySettings
from ..stats import adjusted, pooled
from ..stats.beliefs import Beliefs, BetaPriors
from ..stats.table import Floats, PeriodTable

ESTIMATORS = {"adjusted": adjusted.for_learning, "beta": pooled.estimate}


class Policy(PolicySettings):
    @property
    def heeds_speed_guard(self) -> bool:
        return False

    @property
    def confirming_share(self) -> float:
        """What it will come to give the control, or its rivals, while nothing is proven."""
        return 0.0

    @abstractmethod
    def split(
        self, table: PeriodTable, priors: BetaPriors | None, arms: Mapping[str, int], control: int
    ) -> Floats:
        """Shares that add up to 1 for `arms`, which maps their names to the table's columns."""


class Bandit(Policy):
    """A policy that learns: table, then beliefs, then weights."""

    estimator: Literal["adjusted", "beta"] = "adjusted"

    # Spread evenly, so that every arm stays measurable and can come back.
    floor: ClassVar[float] = 0.02

    @property
    def heeds_speed_guard(self) -> bool:
        return self.estimator == "adjusted"

    @abstractmethod
    def weigh(self, beliefs: Beliefs) -> Floats:
        """Shares that add up to 1 for the arms of `beliefs`."""

    def split(
        self, table: PeriodTable, priors: BetaPriors | None, arms: Mapping[str, int], control: int
    ) -> Floats:
        even = np.full(len(arms), 1 / len(arms))
        rewarded = table.all_rewards > 0
        if not rewarded.any():
            return even
        beliefs = ESTIMATORS[self.estimator](table, priors).among(np.array(list(arms.values())))
        weights = self.weigh(replace(beliefs, control=control))
        return np.where(rewarded, (1 - self.floor) * weights + self.floor * even, even)
