"""Running an experiment many times over, and what came of each run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.interpolate import make_interp_spline

from ..policies import Experiment
from ..policies.allocation import measure_of, next_weights
from ..stats.intervals import pair_sums, pairwise_ratios
from ..stats.speed_guard import speeds_differ
from ..stats.table import Flags, Floats, PeriodTable
from ..stats.verdicts import judge
from .scenario import Scenario
from .traffic import Traffic

CELLS_AT_ONCE = 500  # runs x arms; more would fall out of the processor's cache
CURVE = np.linspace(0, 1, 101)[1:]  # the shares of all users at which the curves are sampled


class Rule:
    """Sets weights as the live service would. A benchmark overrides this to add a rival's rule."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.guard_tripped: Flags = np.array(False)

    def breaks(self, scenario: Scenario) -> Sequence[float]:
        """Times at which a period ends whatever the period rule says."""
        return scenario.turning_points

    def weights(self, table: PeriodTable, live: Flags) -> Floats:
        arms = self.experiment.arms
        listed = [arm for arm, is_live in zip(arms, live, strict=True) if is_live]
        if self.experiment.policy.heeds_speed_guard:
            self.guard_tripped = self.guard_tripped | speeds_differ(table)
        experiment = self.experiment.model_copy(update={"arms": listed})
        return next_weights(experiment, [arm.name for arm in arms], table, self.guard_tripped)


@dataclass
class Runs:
    """A row for each run. Rewards are expected values, whether or not they came in the window."""

    rewards: Floats
    regret: Floats  # against always showing the best arm
    gain: Floats  # (run, curve): over an even split, so far
    on_best_arm: Floats  # (run, curve): users so far
    users_to_winner: Floats  # NaN if it never named one
    right_winner: Flags
    wrong_winner: Flags
    any_verdict: Flags
    guard_tripped: Flags


def simulate(
    experiment: Experiment,
    scenario: Scenario,
    runs: int,
    seed: int,
    rule: type[Rule] = Rule,
    on_progress: Callable[[float], None] = lambda runs_done: None,
) -> Runs:
    rng = np.random.default_rng(seed)
    batches = np.array_split(
        range(runs), min(runs, math.ceil(runs * len(scenario.rates) / CELLS_AT_ONCE))
    )
    parts = [
        _run_batch(rule(experiment), scenario, len(each), rng, on_progress) for each in batches
    ]
    return Runs(*(np.concatenate([getattr(p, each.name) for p in parts]) for each in fields(Runs)))


def _run_batch(
    rule: Rule,
    scenario: Scenario,
    runs: int,
    rng: np.random.Generator,
    on_progress: Callable[[float], None],
) -> Runs:
    experiment = rule.experiment
    measure = measure_of(experiment, experiment.primary_metric)
    traffic, analyst = Traffic(scenario, measure, runs, rng), _Analyst(experiment, scenario, runs)
    breaks = [*rule.breaks(scenario), scenario.seconds]
    times, earnings = [0.0], [np.zeros((4, runs))]
    while (start := traffic.now) < scenario.seconds:
        live = scenario.live_at(start)
        weights = rule.weights(traffic.table(), live)
        end = min(traffic.next_period_end(), *(time for time in breaks if time > start))
        units, rates = traffic.run_period(weights, end)
        earnings.append(_earnings(units[:, live], rates[:, live], measure.sign))
        times.append(end / scenario.seconds)
        analyst.look(traffic.table(), live, weights)
        on_progress(runs * (end - start) / scenario.seconds)

    curves = make_interp_spline(times, np.cumsum(earnings, axis=0), k=1)(CURVE)
    rewards, regret, gain, on_best_arm = np.moveaxis(curves, 0, -1)
    value = scenario.mean_reward(measure)
    return Runs(
        rewards=value * rewards[:, -1],
        regret=value * regret[:, -1],
        gain=value * gain,
        on_best_arm=on_best_arm,
        users_to_winner=analyst.users_to_winner,
        right_winner=analyst.right_winner,
        wrong_winner=analyst.wrong_winner,
        any_verdict=analyst.any_verdict,
        guard_tripped=np.broadcast_to(rule.guard_tripped, runs),
    )


def _earnings(units: Floats, rates: Floats, sign: float) -> Floats:
    """One period's rewards, regret, gain over an even split and users on the best arm."""
    scores = sign * rates
    gaps = scores.max(axis=-1, keepdims=True) - scores
    above_even = scores - scores.mean(axis=-1, keepdims=True)
    return np.array([np.vecdot(units, each) for each in (rates, gaps, above_even, gaps == 0)])


class _Analyst:
    """Reads the verdict after every period, which is the most that anyone can peek."""

    def __init__(self, experiment: Experiment, scenario: Scenario, runs: int) -> None:
        self._scenario, self._not_before = scenario, experiment.min_duration or 0
        self._mature_periods = 0
        self._sums: Floats = np.zeros(())
        self.users_to_winner = np.full(runs, np.nan)
        self.right_winner, self.wrong_winner, self.any_verdict = np.zeros((3, runs), bool)

    def look(self, table: PeriodTable, live: Flags, weights: Floats) -> None:
        mature = int(table.mature.sum())
        if mature > self._mature_periods:  # these never change again, so only add the new ones
            self._sums = self._sums + pair_sums(table.during(slice(self._mature_periods, mature)))
            self._mature_periods = mature
        if not mature or table.now < self._not_before:
            return
        verdicts = judge(
            pairwise_ratios(self._sums, table.measure), live, weights > 0, table.measure
        )
        scores = np.where(
            live, table.measure.sign * self._scenario.base_rates_at(table.now), -np.inf
        )
        right = (scores >= scores[verdicts.arm, None]).sum(axis=-1) == 1
        self.right_winner |= verdicts.winner & right
        self.wrong_winner |= verdicts.winner & ~right
        self.any_verdict |= verdicts.good_enough
        first = verdicts.winner & np.isnan(self.users_to_winner)
        self.users_to_winner[first] = self._scenario.users_by(table.now)
