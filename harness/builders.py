"""Small pieces of config and data."""

import numpy as np

from banditd.stats.table import DAY, HOUR, Measure, PeriodTable

REVENUE = {"name": "revenue", "kind": "sum", "max": 100}


def experiment(**keys):
    return {"arms": ["a", "b"], "window": "1d", **keys}


def users(count, prefix="u"):
    return [f"{prefix}{number}" for number in range(count)]


def table(units, conversions, weights=None, ages=None, totals=None, squares=None, **measure):
    """A period table from rows of periods. `ages` are the hours since each period ended."""
    units, conversions = np.array(units, float, ndmin=2), np.array(conversions, float, ndmin=2)
    periods, arms = units.shape[-2:]
    ends = -HOUR * (np.arange(periods)[::-1] if ages is None else np.array(ages))
    return PeriodTable(
        measure=Measure(window=DAY, binary=totals is None, **measure),
        now=0.0,
        starts=np.append(ends[0] - HOUR, ends[:-1]),
        ends=ends,
        weights=np.broadcast_to(1 / arms if weights is None else np.array(weights), units.shape),
        units=units,
        conversions=conversions,
        totals=conversions if totals is None else np.array(totals, float, ndmin=2),
        squares=conversions if squares is None else np.array(squares, float, ndmin=2),
        delays=np.zeros_like(units),
        squared_delays=np.zeros_like(units),
    )


def visit(service, name, people, rates, **fields):
    """Enrol them, and convert each arm's share of its people exactly."""
    answers = service.assign_all(name, people, **fields)
    for arm, rate in rates.items():
        own = [user for user, answer in answers.items() if answer["arm"] == arm]
        service.reward_all(name, own[: round(rate * len(own))])
    return answers
