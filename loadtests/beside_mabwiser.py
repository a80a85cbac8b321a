"""The simulator's speed beside MABWiser's, on the same job. Needs `pip install mabwiser`.

The job is textbook Thompson sampling on scenario 1. MABWiser is updated hourly, which is less
often than our periods end, and it computes no verdicts.
"""

import time

import numpy as np
import typer
from mabwiser.mab import MAB, LearningPolicy

from loadtests.rig import print_markdown
from loadtests.scenarios import STEADY, run

HOURS = int(STEADY.days * 24)


def mabwiser_regret(seed: int) -> float:
    rng, rates = np.random.default_rng(seed), np.array(STEADY.rates)
    bandit = MAB(list(range(len(rates))), LearningPolicy.ThompsonSampling(), seed=seed)
    bandit.fit([], [])
    visitors = np.zeros((STEADY.users // HOURS, 1))  # a row each: its way to draw many at once
    regret = 0.0
    for _ in range(HOURS):
        arms = np.array(bandit.predict(visitors))
        bandit.partial_fit(arms, (rng.random(len(arms)) < rates[arms]).astype(int))
        regret += (rates.max() - rates[arms]).sum()
    return regret


def main(runs: int = 200) -> None:
    jobs = {
        "MABWiser": lambda: [mabwiser_regret(seed) for seed in range(runs)],
        "banditd, the same policy": lambda: run("thompson:estimator=beta", STEADY, runs, 1).regret,
        "banditd, its default": lambda: run("thompson", STEADY, runs, 1).regret,
    }
    rows = []
    for name, job in jobs.items():
        started = time.process_time()
        regret = np.mean(job())
        rows.append([name, f"{time.process_time() - started:.1f}", f"{regret:.0f}"])
    print_markdown([f"{runs} runs", "CPU seconds", "Regret"], rows)


if __name__ == "__main__":
    typer.run(main)
