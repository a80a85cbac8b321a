"""How long an experiment must run to recommend an arm that is better than the control."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..policies import Experiment
from ..stats.table import DAY, HOUR
from .runs import Batch, Rule, batch_sizes
from .scenario import Scenario

LONGEST_DAYS = 365
DAYS_BY_THE_HOUR = 2  # a scenario as short as this gets its answer in hours


def days_needed(
    experiment: Experiment,
    scenario: Scenario,
    power: float,
    runs: int,
    seed: int,
    on_progress: Callable[[float], None] = lambda days_done: None,
) -> float | None:
    """At the scenario's users a day. None if a year is not enough.

    Nothing before an end depends on when it is, so the same runs try each day as their end.
    """
    scores = np.array(scenario.rates) * (1 if experiment.primary_metric.better == "higher" else -1)
    if scores.max() == scores[experiment.arms.index(experiment.control_arm)]:
        return None
    rng, sizes = np.random.default_rng(seed), batch_sizes(runs, len(scenario.rates))
    batches = [Batch(Rule(experiment, size), scenario, size, rng) for size in sizes]
    times = np.arange(1, LONGEST_DAYS + 1) * DAY
    if scenario.days <= DAYS_BY_THE_HOUR:
        times = np.union1d(times, np.arange(HOUR, DAYS_BY_THE_HOUR * DAY, HOUR))
    for before, time in pairwise([0, *times.tolist()]):
        for batch in batches:
            batch.run_until(time)
        on_progress((time - before) / DAY)
        analysts = [batch.analyst for batch in batches]
        # Heeding the alarms is slow, and can only lower the count.
        if all(
            sum(each.right_ships(heed_alarms).sum() for each in analysts) >= power * runs
            for heed_alarms in (False, True)
        ):
            return float(time / DAY)
    return None
