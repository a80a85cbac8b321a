"""The world that a simulated experiment runs in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from ..stats.table import DAY, HOUR, Flags, Floats, Measure

WEEK = 7 * DAY


@dataclass(frozen=True)
class Surge:
    """A launch or a sale, which multiplies the traffic and all rates for a while."""

    day: float
    hours: float
    traffic: float = 1.0
    rates: float = 1.0

    @property
    def times(self) -> tuple[float, float]:
        return self.day * DAY, self.day * DAY + self.hours * HOUR


@dataclass(frozen=True)
class Scenario:
    rates: Sequence[float]  # each arm's chance of a reward
    users: int  # who arrive at a steady pace, but for the daily cycle and any surges
    days: float
    delay: float | Sequence[float] = 0.0  # the mean of an exponential, in seconds; or one per arm
    drift: float = 0.0  # the amplitude of a weekly cycle in all rates, with a random phase
    launch_boost: float = 0.0  # all rates start this much higher, which fades over a day
    value: float = 1.0  # for a sum: the mean of a lognormal reward,
    value_spread: float = 1.0  # and the sd of its logarithm
    added_on_day: Mapping[int, float] = field(default_factory=dict)  # arms that come later
    rates_from_day: Mapping[float, Sequence[float]] = field(default_factory=dict)
    daily_cycle: float = 0.0  # the amplitude of one in the traffic
    surges: Sequence[Surge] = ()
    other_rates: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by metric

    @property
    def seconds(self) -> float:
        return self.days * DAY

    @property
    def turning_points(self) -> list[float]:
        changes = [day * DAY for day in (*self.added_on_day.values(), *self.rates_from_day)]
        return changes + [time for surge in self.surges for time in surge.times]

    def mean_reward(self, measure: Measure) -> float:
        """What a reward counts for on average, once the metric's max has capped it."""
        if measure.binary:
            return 1.0
        cap, spread = measure.largest_reward, self.value_spread
        z = np.log(cap / self.value) / spread
        return float(self.value * ndtr(z - spread / 2) + cap * ndtr(-z - spread / 2))

    def users_by(self, time: Floats | float) -> Floats:
        return np.asarray(np.floor(self.users * (self._load(time) / self._load(self.seconds))))

    def _load(self, time: Floats | float) -> Floats:
        """The traffic until then, in seconds of its usual pace."""
        load = time + self.daily_cycle * DAY / np.pi * np.sin(np.pi * time / DAY) ** 2
        for surge in self.surges:
            load = load + (surge.traffic - 1) * (np.clip(time, *surge.times) - surge.times[0])
        return np.asarray(load)

    def live_at(self, time: float) -> Flags:
        return np.array(
            [time >= self.added_on_day.get(arm, 0) * DAY for arm in range(len(self.rates))]
        )

    def base_rates_at(self, time: float) -> Floats:
        passed = [day for day in self.rates_from_day if time >= day * DAY]
        return np.array(self.rates_from_day[max(passed)] if passed else self.rates)

    def rates_at(self, time: float, phases: Floats) -> Floats:
        """Shaped (run, arm)."""
        cycle = 1 + self.drift * np.sin(2 * np.pi * (time / WEEK + phases))
        boost = 1 + self.launch_boost * np.exp(-time / DAY)
        for surge in self.surges:
            boost *= surge.rates if surge.times[0] <= time < surge.times[1] else 1
        return np.asarray(np.minimum(boost * cycle[:, None] * self.base_rates_at(time), 1))

    def share_arrived(self, youngest: Floats, oldest: Floats, window: float) -> Floats:
        """Of the rewards of units with ages spread evenly over a range, those that have counted.

        Shaped (range, arm). Rewards that take longer than the window never count.
        """
        mean = np.maximum(np.broadcast_to(self.delay, len(self.rates)), 1e-9)

        def integral(age: Floats) -> Floats:
            inside = np.minimum(age, window)[:, None]
            return np.asarray(inside - (age[:, None] - inside - mean) * np.expm1(-inside / mean))

        return np.clip((integral(oldest) - integral(youngest)) / (oldest - youngest)[:, None], 0, 1)
