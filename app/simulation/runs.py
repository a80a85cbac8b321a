"""Running an experiment many times over, and what came of each run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import compress

import numpy as np

from ..policies import Experiment
from ..policies.allocation import measure_of, next_step
from ..stats.table import Flags, Floats, PeriodTable
from .analyst import Analyst
from .scenario import Scenario
from .traffic import Traffic

CELLS_AT_ONCE = 500  # runs x arms; more would fall out of the processor's cache
CURVE = np.linspace(0, 1, 101)[1:]  # the shares of all users at which the curves are sampled


class Rule:
    """Sets weights as the live service would. A benchmark overrides this to add a rival's rule."""

    def __init__(self, experiment: Experiment, runs: int) -> None:
        self.experiment = experiment
        self.guard_tripped = np.zeros(runs, bool)

    def breaks(self, scenario: Scenario) -> Sequence[float]:
        """Times at which a period ends whatever the period rule says."""
        return scenario.turning_points

    def weights(self, table: PeriodTable, live: Flags, stopped: Flags) -> Floats:
        """`live` is by arm, and `stopped` by run and arm."""
        columns = [arm.name for arm in self.experiment.arms]
        listed = list(compress(self.experiment.arms, live))
        experiment = self.experiment.model_copy(update={"arms": listed})
        weights = np.zeros(stopped.shape)
        for pattern in np.unique(stopped, axis=0) if stopped.any() else stopped[:1]:
            runs = (stopped == pattern).all(axis=-1)
            step = next_step(
                experiment,
                columns,
                table if runs.all() else table.of_runs(runs),
                self.guard_tripped[runs],
                stopped=list(compress(columns, pattern)),
                end_is_planned=experiment.end is not None,
            )
            weights[runs], self.guard_tripped[runs] = step.weights, step.guard_tripped
        return weights


@dataclass
class Runs:
    """A row for each run. Rewards are expected values, whether or not they came in the window."""

    rewards: Floats
    regret: Floats  # against always showing the best arm
    gain: Floats  # (run, curve): over an even split, so far
    on_best_arm: Floats  # (run, curve): users so far
    units: Floats  # (run, arm)
    stopped: Flags  # (run, arm)
    seconds_to_winner: Floats  # NaN if it never named one
    seconds_to_ship: Floats  # of an arm that is better than the control
    # Whether each was ever so:
    right_winner: Flags
    wrong_winner: Flags
    any_verdict: Flags
    right_ship: Flags
    wrong_ship: Flags
    keep_control: Flags
    alarmed: Flags
    guard_tripped: Flags
    right_ship_at_last: Flags


class Batch:
    """Runs that go forward together. If the experiment has an end, that is the scenario's."""

    def __init__(self, rule: Rule, scenario: Scenario, runs: int, rng: np.random.Generator) -> None:
        self._rule, self._scenario, experiment = rule, scenario, rule.experiment
        self._measure = measure_of(experiment, experiment.primary_metric)
        self._traffic = Traffic(scenario, self._measure, runs, rng)
        self._metrics = {experiment.primary_metric.name: self._traffic.rewards}
        for metric in experiment.metrics:
            if rates := scenario.other_rates.get(metric.name):
                self._metrics[metric.name] = self._traffic.add_metric(
                    measure_of(experiment, metric), rates
                )
        self.analyst = Analyst(experiment, scenario, runs)
        self._users, self._earnings = [0.0], [np.zeros((4, runs))]

    def run_until(
        self, until: float, on_period: Callable[[float], None] = lambda seconds: None
    ) -> None:
        traffic, scenario = self._traffic, self._scenario
        breaks = [*self._rule.breaks(scenario), until]
        while (start := traffic.now) < until:
            live = scenario.live_at(start)
            weights = self._rule.weights(traffic.table(), live, self.analyst.stopped)
            end = min(traffic.next_period_end(), *(time for time in breaks if time > start))
            units, rates = traffic.run_period(weights, end)
            if units.any():
                self._earnings.append(_earnings(units[:, live], rates[:, live], self._measure.sign))
                self._users.append(self._users[-1] + units[0].sum())
            tables = {name: traffic.table(rewards) for name, rewards in self._metrics.items()}
            self.analyst.look(tables, live, weights)
            on_period(end - start)

    def finish(self) -> Runs:
        analyst, value = self.analyst, self._scenario.mean_reward(self._measure)
        last, times = analyst.take_last_look(), analyst.first_found
        rewards, regret, gain, on_best_arm = np.apply_along_axis(
            partial(np.interp, CURVE * self._users[-1], self._users),
            axis=-1,
            arr=np.stack(self._earnings, axis=-1).cumsum(axis=-1),
        )
        return Runs(
            rewards=value * rewards[:, -1],
            regret=value * regret[:, -1],
            gain=value * gain,
            on_best_arm=on_best_arm,
            units=self._traffic.table().units.sum(axis=-2),
            stopped=analyst.stopped,
            seconds_to_winner=np.fmin(times["right_winner"], times["wrong_winner"]),
            seconds_to_ship=times["right_ship"],
            **{finding: ~np.isnan(time) for finding, time in times.items()},
            alarmed=analyst.alarmed,
            guard_tripped=self._rule.guard_tripped,
            right_ship_at_last=last["right_ship"],
        )


def batch_count(runs: int, arms: int) -> int:
    return min(runs, math.ceil(runs * arms / CELLS_AT_ONCE))


def batch_sizes(runs: int, arms: int) -> list[int]:
    return [len(each) for each in np.array_split(range(runs), batch_count(runs, arms))]


def simulate(
    experiment: Experiment,
    scenario: Scenario,
    runs: int,
    seed: int,
    rule: type[Rule] = Rule,
    on_progress: Callable[[float], None] = lambda runs_done: None,
) -> Runs:
    rng = np.random.default_rng(seed)

    def run_batch(size: int) -> Runs:
        batch = Batch(rule(experiment, size), scenario, size, rng)
        batch.run_until(
            scenario.seconds, lambda seconds: on_progress(size * seconds / scenario.seconds)
        )
        return batch.finish()

    parts = [run_batch(size) for size in batch_sizes(runs, len(scenario.rates))]
    return Runs(*(np.concatenate([getattr(p, each.name) for p in parts]) for each in fields(Runs)))


def _earnings(units: Floats, rates: Floats, sign: float) -> Floats:
    """One period's rewards, regret, gain over an even split and users on the best arm."""
    scores = sign * rates
    gaps = scores.max(axis=-1, keepdims=True) - scores
    above_even = scores - scores.mean(axis=-1, keepdims=True)
    return np.array([np.vecdot(units, each) for each in (rates, gaps, above_even, gaps == 0)])
