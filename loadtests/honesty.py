"""Whether verdicts and intervals keep their promises, with a look after every period."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from banditd.simulation.scenario import Scenario
from banditd.stats.sample_ratio import check_sample_ratio
from banditd.stats.table import HOUR
from harness.builders import table
from harness.clusters import cluster_winners
from loadtests.rig import print_markdown
from loadtests.scenarios import DRIFTING, POLICIES, on_all_cores, run
from loadtests.upworthy import read_tests

# Two arms are the hardest case: a false winner has only one rival to beat.
EQUAL = replace(DRIFTING, rates=[0.05, 0.05])
EQUAL_WORLDS = {
    "Conversions": EQUAL,
    "Five arms": replace(EQUAL, rates=[0.05] * 5, users=50_000),
    "Unequal speeds": replace(EQUAL, delay=[1 * HOUR, 3 * HOUR]),
    "Sparse revenue": replace(EQUAL, rates=[0.02, 0.02], value=50, value_spread=1.2),
    "Time on page": replace(EQUAL, rates=[0.7, 0.7], users=30_000, value=40, value_spread=0.7),
}


def false_winners(rule: str, scenario: Scenario, runs: int, seed: int) -> float:
    return run(rule, scenario, runs, seed).wrong_winner.mean()


def sample_ratio_alarms(path: Path) -> None:
    """Every Upworthy test was meant to be an even split."""
    alarms = defaultdict(list)
    for test in read_tests(path):
        alarms[test.suspect].append(check_sample_ratio(table(test.impressions, test.clicks)).alarm)
    print_markdown(
        ["Upworthy tests", "Tests", "Sample-ratio alarms"],
        (
            [
                "Suspect" if suspect else "The rest",
                f"{len(each):,}",
                f"{sum(each)} ({np.mean(each):.1%})",
            ]
            for suspect, each in alarms.items()
        ),
    )


def false_winner_tables(runs: int, seed: int) -> None:
    jobs = [(rule, world, runs, seed) for rule in POLICIES for world in EQUAL_WORLDS.values()]
    rates = np.reshape(list(on_all_cores(false_winners, jobs)), (len(POLICIES), -1))
    print_markdown(
        ["False winners", *EQUAL_WORLDS],
        (
            [rule, *(f"{rate:.1%}" for rate in row)]
            for rule, row in zip(POLICIES, rates, strict=True)
        ),
    )

    designs = {"10 clusters": (10, 1), "30 clusters": (30, 1), "200 clusters": (200, 1)}
    designs |= {"10 clusters, 336 hourly slots": (10, 336), "1 cluster, 336 hourly slots": (1, 336)}
    columns = {"False, alike": (0, 0.1), "False, skewed": (0, 1.0), "Finds +30%, alike": (0.3, 0.1)}
    print_markdown(
        ["Winners", *columns],
        (
            [
                name,
                *(
                    f"{cluster_winners(*design, *case, 4 * runs, seed):.1%}"
                    for case in columns.values()
                ),
            ]
            for name, design in designs.items()
        ),
    )


def main(runs: int = 1_000, seed: int = 1, upworthy: Path | None = None) -> None:
    """Print the false-winner tables of docs/learning.md. With --runs 0, only that of --upworthy."""
    if runs:
        false_winner_tables(runs, seed)
    if upworthy:
        sample_ratio_alarms(upworthy)


if __name__ == "__main__":
    typer.run(main)
