"""The worlds and the rules that the learning benchmarks compare."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from banditd.policies import Experiment
from banditd.simulation.runs import Rule, Runs, simulate
from banditd.simulation.scenario import Scenario
from banditd.stats.table import HOUR
from loadtests.growthbook_rule import GrowthBookRule

RATES = [0.04, 0.045, 0.05, 0.055]
STEADY = Scenario(RATES, users=200_000, days=14)
DELAYED = replace(STEADY, delay=6 * HOUR)
DRIFTING = replace(DELAYED, drift=0.4, launch_boost=1)
SCENARIOS = {
    "1 steady": STEADY,
    "2 delay": DELAYED,
    "3 drift": DRIFTING,
    "4 new arm": replace(DELAYED, rates=[*RATES, 0.06], added_on_day={4: 5}),
    "5 reversal": replace(DELAYED, rates_from_day={7: RATES[::-1]}),
    "6 ten arms": replace(DELAYED, rates=np.linspace(0.04, 0.055, 10).tolist()),
}

EVEN, GROWTHBOOK, DEFAULT = "even split", "GrowthBook's rule", "thompson"
IMPROVE = "thompson:goal=improve"
POLICIES: dict[str, dict[str, str]] = {
    DEFAULT: {"name": "thompson"},
    IMPROVE: {"name": "thompson", "goal": "improve"},
    "thompson:goal=earn": {"name": "thompson", "goal": "earn"},
    **{name: {"name": name} for name in ("epsilon_greedy", "softmax", "ucb1")},
    **{
        f"{name}:estimator=beta": {"name": name, "estimator": "beta"}
        for name in ("thompson", "epsilon_greedy", "softmax", "ucb1")
    },
    EVEN: {"name": "fixed"},
}
RULES = [GROWTHBOOK, *POLICIES]


def experiment_for(
    rule: str, scenario: Scenario, end: bool = False, guarded: dict[str, Any] | None = None
) -> Experiment:
    """A scenario whose rewards have a value other than 1 is judged on their sum."""
    total = {"name": "sum", "kind": "sum", "max": 100 * scenario.value}
    return Experiment(
        arms=[str(arm) for arm in range(len(scenario.rates))],
        window="1d",
        policy=POLICIES.get(rule, "fixed"),
        metrics=["conversion" if scenario.value == 1 else total, *filter(None, [guarded])],
        end={"after": f"{scenario.days}d"} if end else None,
    )


def run(
    rule: str,
    scenario: Scenario,
    runs: int,
    seed: int,
    end: bool = False,
    guarded: dict[str, Any] | None = None,
) -> Runs:
    experiment = experiment_for(rule, scenario, end, guarded)
    return simulate(
        experiment, scenario, runs, seed, GrowthBookRule if rule == GROWTHBOOK else Rule
    )


def on_all_cores(function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> Iterator[Any]:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = pool.map(function, *zip(*jobs, strict=True))
        yield from track(results, total=len(jobs), console=Console(stderr=True), transient=True)
