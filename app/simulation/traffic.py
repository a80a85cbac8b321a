"""Many runs' period tables, filled the way that visitors and their late rewards would fill them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..stats.periods import SHORTEST_PERIOD, Growth, period_length
from ..stats.speed_guard import delay_score
from ..stats.table import COUNTS, DAY, Floats, Measure, PeriodTable, ratio
from .scenario import Scenario

CANDIDATE_LENGTHS = np.geomspace(SHORTEST_PERIOD, DAY, 1_000)
REWARD_COUNTS = [name for name in COUNTS if name != "units"]


class Cells(dict[str, Floats]):
    """Arrays shaped (run, period, arm), which grow with the periods.

    Periods vary fastest in memory, which makes sums over periods and over arms both quick.
    """

    def __init__(self, names: Iterable[str], runs: int, arms: int) -> None:
        super().__init__({name: np.zeros((runs, arms, 0)).mT for name in names})

    def put(self, period: int, **rows: NDArray[Any]) -> None:
        for name, cells in self.items():
            if period >= cells.shape[1]:
                self[name] = np.ascontiguousarray(np.pad(cells.mT, [(0, 0), (0, 0), (0, 64)])).mT
        for name, row in rows.items():
            self[name][:, period] = row


class Rewards:
    """One metric's rewards: those that have counted, and those that are on their way."""

    def __init__(
        self, scenario: Scenario, measure: Measure, runs: int, rng: np.random.Generator
    ) -> None:
        self.scenario, self.measure, self._rng = scenario, measure, rng
        self.cells = Cells(["waiting", *REWARD_COUNTS], runs, len(scenario.rates))
        self.so_far = self.per_second = 0.0  # in an average run

    def follow(self, units: NDArray[Any], rates: Floats, edges: Floats) -> None:
        """Take in the units of the last period, and count the rewards that came during it."""
        self.cells.put(len(edges) - 2, waiting=self._rng.binomial(units, rates))
        (since, now), window = edges[-2:], self.measure.window
        open_for = window if np.any(self.scenario.delay) else 0
        first = int(np.searchsorted(edges[1:], since - open_for, side="right"))
        starts, ends, periods = edges[first:-1], edges[first + 1 :], slice(first, len(edges) - 1)
        by_now = self.scenario.share_arrived(now - ends, now - starts, window)
        before = np.zeros_like(by_now)
        before[:-1] = self.scenario.share_arrived(since - ends[:-1], since - starts[:-1], window)
        chance = np.clip(ratio(by_now - before, 1 - before), 0, 1)
        arrived = self._rng.binomial(self.cells["waiting"][:, periods].astype(int), chance)

        # All that arrive in one step for one period get the same delay.
        delay = np.clip((since + now - starts - ends) / 2, 0, window)
        score = delay_score(delay, window)[:, None]
        totals, squares = (arrived, arrived) if self.measure.binary else self._values_of(arrived)
        for name, amount in (
            ("waiting", -arrived),
            ("conversions", arrived),
            ("totals", totals),
            ("squares", squares),
            ("delays", arrived * score),
            ("squared_delays", arrived * score**2),
        ):
            self.cells[name][:, periods] += amount
        average = float(arrived.sum() / len(arrived))
        self.so_far, self.per_second = self.so_far + average, average / (now - since)

    def _values_of(self, arrived: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        cell = np.repeat(np.arange(arrived.size), arrived.ravel())
        spread = self.scenario.value_spread
        values = self.scenario.value * self._rng.lognormal(-(spread**2) / 2, spread, len(cell))
        values = np.minimum(values, self.measure.largest_reward)
        totals, squares = (np.bincount(cell, each, arrived.size) for each in (values, values**2))
        return totals.reshape(arrived.shape), squares.reshape(arrived.shape)


class Traffic:
    """The runs share their periods, which the live rule ends by their average counts."""

    def __init__(
        self, scenario: Scenario, measure: Measure, runs: int, rng: np.random.Generator
    ) -> None:
        self.scenario, self.now = scenario, 0.0
        self._runs, self._rng = runs, rng
        self._phases = rng.random(runs)
        self._edges = np.zeros(1)
        self._cells = Cells(["weights", "units"], runs, len(scenario.rates))
        self.rewards = Rewards(scenario, measure, runs, rng)  # of the primary metric
        self._others: list[Rewards] = []

    def add_metric(self, measure: Measure, rates: Sequence[float]) -> Rewards:
        """One with the same drift and delay, whose rewards are independent of the primary's."""
        value = measure.largest_reward / 100  # of a sum's reward; only the cap's bite depends on it
        world = replace(self.scenario, rates=rates, rates_from_day={}, value=value)
        self._others.append(Rewards(world, measure, self._runs, self._rng))
        return self._others[-1]

    def table(self, rewards: Rewards | None = None) -> PeriodTable:
        rewards, edges = rewards or self.rewards, self._edges
        every = self._cells | rewards.cells
        cells = {name: every[name][:, : len(edges) - 1] for name in ("weights", *COUNTS)}
        return PeriodTable(rewards.measure, self.now, edges[:-1], edges[1:], **cells)

    def next_period_end(self) -> float:
        lengths, users, rewards = CANDIDATE_LENGTHS, self.scenario.users_by, self.rewards
        due = lengths >= period_length(
            units=Growth(users(self.now), users(self.now + lengths)),
            rewards=Growth(rewards.so_far, rewards.so_far + rewards.per_second * lengths),
            experiment_age=self.now + lengths,
            window=rewards.measure.window,
        )
        return self.now + float(lengths[due.argmax()] if due.any() else lengths[-1])

    def run_period(self, weights: Floats, end: float) -> tuple[Floats, Floats]:
        """Enrol the users who come until `end`. Gives their numbers and their true rates."""
        start, scenario = self.now, self.scenario
        units = self._rng.multinomial(
            int(scenario.users_by(end) - scenario.users_by(start)), weights
        )
        self._cells.put(len(self._edges) - 1, weights=weights, units=units)
        self._edges, self.now = np.append(self._edges, end), end
        middle = (start + end) / 2
        for each in (self.rewards, *self._others):
            each.follow(units, each.scenario.rates_at(middle, self._phases), self._edges)
        return units.astype(float), scenario.rates_at(middle, self._phases)
