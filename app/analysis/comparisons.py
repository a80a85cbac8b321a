"""The little that a decision needs to know of another metric, or of a segment."""

from dataclasses import dataclass

import numpy as np

from ..config.parts import Metric
from ..stats.control import harmful, over_control
from ..stats.sample_ratio import sample_ratio_alarms
from .observations import Observations
from .wording import at_least, percent


@dataclass(frozen=True)
class Harm:
    """Why an arm is to be stopped."""

    metric: str
    guardrail: float
    reason: str


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    segment: str | None
    losses: dict[str, float]  # of the arms that are shown to be worse than the control, at least
    harms: dict[str, Harm]  # of the live arms that are past the metric's guardrail


def comparison_of(observed: Observations) -> Comparison:
    metric, table, control = observed.metric, observed.comparable, observed.control
    least = -over_control(table, control).most_gain(table.measure)
    losses = {observed.arms[arm]: float(least[arm]) for arm in np.flatnonzero(least > 0)}
    if observed.segment and sample_ratio_alarms(observed.table):
        losses = {}  # the segment depends on the arm
    harms = {}
    if metric.guardrail is not None and not (observed.segment or observed.definition.winner):
        guardrails = len(observed.definition.guarded_metrics)
        past = harmful(table, control, metric.guardrail, guardrails)
        for name in observed.names(past & observed.live):
            reason = (
                f"{name} is stopped: it is worse than the control on {metric.name} by "
                f"{at_least(losses[name])}, and the guardrail is {percent(metric.guardrail)}."
            )
            harms[name] = Harm(metric.name, metric.guardrail, reason)
    return Comparison(metric, observed.segment, losses, harms)
