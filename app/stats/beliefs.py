"""What an estimator is given, and what it hands to a policy."""

from dataclasses import dataclass, replace

from .posteriors import Posterior
from .table import Floats, Indexes, PeriodTable, per_arm


@dataclass(frozen=True)
class BetaPriors:
    """Each arm's prior on its conversion rate, and the mean of the experiment's own."""

    alpha: Floats
    beta: Floats
    reference_rate: float


@dataclass(frozen=True)
class Beliefs:
    """An estimator's view of some of a table's arms."""

    table: PeriodTable
    arms: Indexes  # their columns in the table
    means: Floats  # reward per unit
    posterior: Posterior  # over scores, so the highest is best whichever way the metric points
    memory: Floats  # (..., period): how much each period still counts
    control: int | None = None  # its column in the table, where a policy is asking

    def among(self, arms: Indexes) -> "Beliefs":
        return replace(
            self,
            arms=self.arms[arms],
            means=self.means[..., arms],
            posterior=self.posterior.among(arms),
        )

    @property
    def scores(self) -> Floats:
        return self.table.measure.sign * self.means

    def remembered(self, cells: Floats) -> Floats:
        """Each arm's total of `cells`, with old periods discounted."""
        return per_arm(cells, self.memory)[..., self.arms]
