"""Many runs' period tables, filled the way that visitors and their late rewards would fill them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..stats.periods import SHORTEST_PERIOD, Growth, period_length
from ..stats.speed_guard import delay_score
from ..stats.table import COUNTS, DAY, Floats, Measure, PeriodTable, ratio
from .scenario import Scenario

CANDIDATE_LENGTHS = np.geomspace(SHORTEST_PERIOD, DAY, 1_000)


class Traffic:
    """The runs share their periods, which the live rule ends by their average counts."""

    def __init__(
        self, scenario: Scenario, measure: Measure, runs: int, rng: np.random.Generator
    ) -> None:
        self.scenario, self.measure, self.now = scenario, measure, 0.0
        self._rng = rng
        self._phases = rng.random(runs)
        self._edges = [0.0]
        self._rewards = self._rewards_per_second = 0.0
        # Periods vary fastest in memory, which makes sums over periods and over arms both quick.
        names = "weights", "waiting", *COUNTS
        self._cells = {name: np.zeros((runs, len(scenario.rates), 0)).mT for name in names}

    def table(self) -> PeriodTable:
        edges = np.array(self._edges)
        cells = {name: self._cells[name][:, : len(edges) - 1] for name in ("weights", *COUNTS)}
        return PeriodTable(self.measure, self.now, edges[:-1], edges[1:], **cells)

    def next_period_end(self) -> float:
        lengths, users = CANDIDATE_LENGTHS, self.scenario.users_by
        due = lengths >= period_length(
            units=Growth(users(self.now), users(self.now + lengths)),
            rewards=Growth(self._rewards, self._rewards + self._rewards_per_second * lengths),
            experiment_age=self.now + lengths,
            window=self.measure.window,
        )
        return self.now + float(lengths[due.argmax()] if due.any() else lengths[-1])

    def run_period(self, weights: Floats, end: float) -> tuple[Floats, Floats]:
        """Enrol the users who come until `end`. Gives their numbers and their true rates."""
        period, start, scenario = len(self._edges) - 1, self.now, self.scenario
        self._make_room(period + 1)
        units = self._rng.multinomial(
            int(scenario.users_by(end) - scenario.users_by(start)), weights
        )
        rates = scenario.rates_at((start + end) / 2, self._phases)
        self._cells["weights"][:, period] = weights
        self._cells["units"][:, period] = units
        self._cells["waiting"][:, period] = self._rng.binomial(units, rates)
        self._edges.append(end)
        self.now = end
        arrived = self._deliver_rewards(since=start)
        self._rewards, self._rewards_per_second = self._rewards + arrived, arrived / (end - start)
        return units.astype(float), rates

    def _deliver_rewards(self, since: float) -> float:
        """Count the rewards that have come since then. Gives their number in an average run."""
        edges, window = np.array(self._edges), self.measure.window
        open_for = window if np.any(self.scenario.delay) else 0
        first = int(np.searchsorted(edges[1:], since - open_for, side="right"))
        starts, ends, periods = edges[first:-1], edges[first + 1 :], slice(first, len(edges) - 1)
        by_now = self.scenario.share_arrived(self.now - ends, self.now - starts, window)
        before = np.zeros_like(by_now)
        before[:-1] = self.scenario.share_arrived(since - ends[:-1], since - starts[:-1], window)
        chance = np.clip(ratio(by_now - before, 1 - before), 0, 1)
        arrived = self._rng.binomial(self._cells["waiting"][:, periods].astype(int), chance)

        # All that arrive in one step for one period get the same delay.
        delay = np.clip((since + self.now - starts - ends) / 2, 0, window)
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
            self._cells[name][:, periods] += amount
        return float(arrived.sum() / len(arrived))

    def _values_of(self, arrived: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        cell = np.repeat(np.arange(arrived.size), arrived.ravel())
        spread = self.scenario.value_spread
        values = self.scenario.value * self._rng.lognormal(-(spread**2) / 2, spread, len(cell))
        values = np.minimum(values, self.measure.largest_reward)
        totals, squares = (np.bincount(cell, each, arrived.size) for each in (values, values**2))
        return totals.reshape(arrived.shape), squares.reshape(arrived.shape)

    def _make_room(self, periods: int) -> None:
        if periods > self._cells["units"].shape[1]:
            for name, cells in self._cells.items():
                self._cells[name] = np.ascontiguousarray(
                    np.pad(cells.mT, [(0, 0), (0, 0), (0, 64)])
                ).mT
