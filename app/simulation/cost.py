"""About how long a simulation takes on one ordinary core, known before it starts."""

import math

from ..stats.periods import ENOUGH_GROWTH, ENOUGH_NEWS, PERIODS_PER_LIFETIME
from ..stats.table import HOUR
from .randomization import Population
from .runs import batch_count
from .scenario import Scenario

SECONDS_PER_STEP = 4e-3
SECONDS_PER_CELL = 5e-8  # every step goes over all the cells so far,
SECONDS_PER_PAIR = 5e-7  # and over each run's pairs of arms
SECONDS_PER_DRAWN_VALUE = 5e-8
SECONDS_PER_SESSION = 8e-8
BYTES_PER_CELL = 64


def seconds_to_simulate(scenario: Scenario, runs: int, draws_values: bool) -> float:
    """For one policy."""
    periods, arms = _periods(scenario), len(scenario.rates)
    step = batch_count(runs, arms) * SECONDS_PER_STEP
    step += runs * arms * (periods / 2 * SECONDS_PER_CELL + arms * SECONDS_PER_PAIR)
    values = runs * scenario.users * max(scenario.rates) if draws_values else 0
    return periods * step + values * SECONDS_PER_DRAWN_VALUE


def bytes_to_keep(scenario: Scenario, runs: int) -> float:
    """For the tables of all runs at once."""
    return _periods(scenario) * runs * len(scenario.rates) * BYTES_PER_CELL


def seconds_to_run_design(population: Population, runs: int) -> float:
    return runs * population.users * population.sessions * SECONDS_PER_SESSION


def _periods(scenario: Scenario) -> float:
    """Those that the growth of units ends, and those that time does."""
    by_growth = math.log1p(scenario.users * ENOUGH_GROWTH / ENOUGH_NEWS) / ENOUGH_GROWTH
    by_time = PERIODS_PER_LIFETIME * math.log1p(scenario.seconds / HOUR / PERIODS_PER_LIFETIME)
    return min(by_growth + by_time, scenario.users / ENOUGH_NEWS + scenario.days + 1)
