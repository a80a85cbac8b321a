"""Whether recommendations, ends, guardrails and the burst alarm keep their promises.

python -m loadtests.deciding [ends] [equal_arms] [guardrails] [bursts]

It prints the tables of docs/learning.md#decisions.
"""

from dataclasses import replace

import numpy as np

from banditd.simulation.runs import Batch, Rule, batch_sizes
from banditd.simulation.scenario import Scenario, Surge
from banditd.stats.table import DAY, HOUR
from loadtests.rig import print_markdown, run_sections
from loadtests.scenarios import DEFAULT, EVEN, RATES, experiment_for, on_all_cores, run

SEED = 2027
ARM_COUNTS = 2, 5, 10
RUNS_TIMES_ARMS = 2_000

LAUNCH, SALE = Surge(0, hours=3, traffic=10, rates=2), Surge(3, hours=12, traffic=4, rates=3)
ROUGH = Scenario(
    RATES, users=30_000, days=7, delay=6 * HOUR, drift=0.4, daily_cycle=0.8, surges=[LAUNCH, SALE]
)
SPARSE_REVENUE = replace(ROUGH, value=50, value_spread=1.2)
UNSUBSCRIBE = {"name": "unsubscribe", "better": "lower"}


def ends() -> None:
    slow = Scenario([0.03, 0.036], users=300 * 90, days=90)
    cases = [(rule, end) for rule in (DEFAULT, EVEN) for end in (True, False)]
    found = on_all_cores(run, [(rule, slow, 500, SEED, end) for rule, end in cases])
    print_markdown(
        ["300 users a day, 3% against 3.6%", "Right ship by day 90", "Conversions lost"],
        (
            [_label(rule, end), f"{runs.right_ship.mean():.0%}", f"{runs.regret.mean():.0f}"]
            for (rule, end), runs in zip(cases, list(found), strict=True)
        ),
    )


def equal_arms() -> None:
    cases = [(rule, end) for rule in (DEFAULT, EVEN) for end in (True, False)]
    worlds = {
        f"{name}, {arms} arms": replace(world, rates=[rate] * arms)
        for name, world, rate in (("Conversions", ROUGH, 0.05), ("Revenue", SPARSE_REVENUE, 0.01))
        for arms in ARM_COUNTS
    }
    jobs = [
        (rule, world, RUNS_TIMES_ARMS // len(world.rates), SEED, end)
        for world in worlds.values()
        for rule, end in cases
    ]
    rates = [f"{runs.wrong_ship.mean():.1%}" for runs in on_all_cores(run, jobs)]
    print_markdown(
        ["False ships", *(_label(*case) for case in cases)],
        (
            [name, *row]
            for name, row in zip(worlds, np.reshape(rates, (len(worlds), -1)), strict=True)
        ),
    )


def guardrails() -> None:
    """Equal arms are tried at a guardrail of 0%, where a false stop is likeliest."""
    sparse_sum = {"kind": "sum", "max": 5_000}
    kinds = {"Unsubscribes": {}, "Sparse refunds": sparse_sum}
    jobs = [
        (
            DEFAULT,
            world,
            RUNS_TIMES_ARMS // arms,
            SEED,
            False,
            UNSUBSCRIBE | kind | {"guardrail": 0},
        )
        for kind in kinds.values()
        for arms in ARM_COUNTS
        for world in [
            replace(ROUGH, rates=[0.05] * arms, other_rates={"unsubscribe": [0.01] * arms})
        ]
    ]
    harm = Scenario([0.1, 0.13], 40_000, 14, 6 * HOUR, other_rates={"unsubscribe": [0.01, 0.03]})
    jobs.append((DEFAULT, harm, 250, SEED, False, UNSUBSCRIBE | {"guardrail": 0.1}))
    *equal, harmful = on_all_cores(run, jobs)
    rates = np.reshape(
        [f"{runs.stopped.any(axis=-1).mean():.1%}" for runs in equal], (len(kinds), -1)
    )
    print_markdown(
        ["False stops", *(f"{arms} arms" for arms in ARM_COUNTS)],
        ([kind, *row] for kind, row in zip(kinds, rates, strict=True)),
    )
    print(
        f"\nThe harmful arm was stopped in {harmful.stopped[:, 1].mean():.0%} of runs, after "
        f"{np.median(harmful.units[:, 1]):,.0f} users in the median."
    )


def bursts() -> None:
    conversions = replace(ROUGH, rates=[0.04, 0.06])
    reversal = replace(conversions, users=100_000, rates_from_day={SALE.day: [0.06, 0.04]})
    jobs = {
        "Conversions, thompson": (DEFAULT, conversions, 250),
        "Revenue, thompson": (DEFAULT, replace(SPARSE_REVENUE, rates=[0.02, 0.03]), 250),
        "The arms swap rates as the sale starts, thompson": (DEFAULT, reversal, 100),
        "The same, even split": (EVEN, reversal, 100),
    }
    rates = on_all_cores(share_alarmed, list(jobs.values()))
    print_markdown(
        ["A launch and a sale", "Runs with any alarm"],
        ([name, f"{rate:.0%}"] for name, rate in zip(jobs, list(rates), strict=True)),
    )


def share_alarmed(rule: str, world: Scenario, runs: int) -> float:
    """Looks when a claim is new, as every simulation does, and at every run twice a day."""
    rng, experiment, alarmed = np.random.default_rng(SEED), experiment_for(rule, world), 0
    for size in batch_sizes(runs, len(world.rates)):
        batch = Batch(Rule(experiment, size), world, size, rng)
        for time in np.arange(1, 2 * world.days + 1) * DAY / 2:
            batch.run_until(time)
            batch.analyst.findings_now(at_end=False)
        alarmed += batch.analyst.alarmed.sum()
    return alarmed / runs


def _label(rule: str, end: bool) -> str:
    return f"{rule}, with an end" if end else rule


if __name__ == "__main__":
    run_sections(ends, equal_arms, guardrails, bursts)
