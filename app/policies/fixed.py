"""A plain A/B test: the weights are configured, and never learned."""

from collections.abc import Collection, Mapping
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from ..config.fields import Problems
from ..stats.beliefs import BetaPriors
from ..stats.table import Floats, PeriodTable, shares
from .base import Policy


class Fixed(Policy):
    name: Literal["fixed"] = "fixed"
    weights: dict[str, Annotated[float, Field(ge=0, le=1e12)]] | None = None

    learns: ClassVar[bool] = False

    def split(
        self, table: PeriodTable, priors: BetaPriors | None, arms: Mapping[str, int], control: int
    ) -> Floats:
        weights = self.weights or dict.fromkeys(arms, 1.0)
        return shares(np.array([weights[arm] for arm in arms]))

    def problems(self, unpinned_arms: Collection[str]) -> Problems:
        if self.weights is None:
            return
        for arm in self.weights:
            if arm not in unpinned_arms:
                yield ("weights", arm), "is not an arm, or is pinned by a share"
        for arm in unpinned_arms:
            if arm not in self.weights:
                yield ("weights",), f"has no weight for '{arm}'; give it 0 to send it no units"
        if not any(self.weights.values()):
            yield ("weights",), "needs a weight above 0"
