"""Small pieces of config and data."""

import numpy as np

from banditd.analysis.conclusions import Look
from banditd.policies import Experiment
from banditd.stats.intervals import pair_sums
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


def look(data, live=True, weighted=True, at_end=False, end_is_planned=False, **keys):
    """At a table whose periods all count as mature. Its arms are a, b and so on."""
    shape = data.units[..., 0, :].shape
    arms = list("abcdefghij"[: shape[-1]])
    definition = Experiment(**experiment(arms=arms, **keys))
    live, weighted = (np.broadcast_to(each, shape) for each in (live, weighted))
    age = data.now - data.starts[0]
    return Look(
        definition, arms, data, data, pair_sums(data), live, weighted, age, end_is_planned, at_end
    )


def visit(service, name, people, rates, **fields):
    """Enrol them, and convert each arm's share of its people exactly, from first to last."""
    answers = service.assign_all(name, people, **fields)
    for arm, rate in rates.items():
        own = [user for user, answer in answers.items() if answer["arm"] == arm]
        spread_out = np.linspace(0, len(own), round(rate * len(own)), endpoint=False)
        service.reward_all(name, [own[int(place)] for place in spread_out])
    return answers
