"""How well each policy learns, beside an even split and GrowthBook's rule."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer
from scipy.stats import gmean

from banditd.cli.simulate.plotting import draw_runs
from banditd.simulation.runs import CELLS_AT_ONCE
from banditd.simulation.scenario import Scenario
from loadtests.rig import print_markdown
from loadtests.scenarios import (
    DEFAULT,
    DRIFTING,
    EVEN,
    GROWTHBOOK,
    IMPROVE,
    POLICIES,
    RULES,
    SCENARIOS,
    on_all_cores,
    run,
)
from loadtests.upworthy import HeadlineTest, read_tests

TEN = SCENARIOS["6 ten arms"]
WORLDS = SCENARIOS | {
    "6, mid": replace(TEN, rates=[TEN.rates[4], *TEN.rates[:4], *TEN.rates[5:]]),
    "revenue": replace(DRIFTING, value=50),
}
PLOTTED = DEFAULT, "epsilon_greedy", "softmax", "ucb1"
RUNS_PER_HEADLINE_TEST = 4


def compare_on_scenarios(chosen: list[str], runs: int, seed: int, plot: Path | None) -> None:
    rules = [rule for rule in RULES if rule in (GROWTHBOOK, *(chosen or RULES))]
    cases = [(rule, world) for rule in rules for world in WORLDS]
    jobs = [(rule, WORLDS[world], runs, seed) for rule, world in cases]
    results = dict(zip(cases, on_all_cores(run, jobs), strict=True))
    regrets = {case: found.regret / WORLDS[case[1]].value for case, found in results.items()}

    def row(rule: str) -> list[str]:
        ratios = [
            regrets[rule, each].mean() / regrets[GROWTHBOOK, each].mean() for each in SCENARIOS
        ]
        return [
            rule,
            *(f"{regrets[rule, world].mean():,.0f}" for world in WORLDS),
            f"{gmean(ratios):.2f}x",
            f"{max(ratios):.2f}x",
        ]

    print_markdown(["Rule", *WORLDS, "Mean", "Worst"], map(row, rules))
    error = max(regret.std() for regret in regrets.values()) / np.sqrt(runs)
    print(f"\n{runs} runs each; the largest standard error is {error:.0f}.")
    for finding in ("right_ship", "right_winner"):
        print_markdown(
            [f"{finding.replace('_', ' ').capitalize()} by day 14", *WORLDS],
            (
                [rule, *(f"{getattr(results[rule, w], finding).mean():.0%}" for w in WORLDS)]
                for rule in (DEFAULT, IMPROVE, EVEN, GROWTHBOOK)
                if rule in rules
            ),
        )
    if plot:
        draw_runs(
            {rule: results[rule, "3 drift"] for rule in PLOTTED if rule in rules}, DRIFTING, plot
        )


@dataclass(frozen=True)
class Headlines(Scenario):
    """Several tests in one batch: each run has the observed rates of one of them."""

    rates_by_run: np.ndarray | None = None

    def rates_at(self, time: float, phases: np.ndarray) -> np.ndarray:
        return self.rates_by_run


def clicks(rule: str, tests: list[HeadlineTest], seed: int) -> float:
    users = np.array([test.impressions.sum() for test in tests])
    rates = np.repeat([test.rates for test in tests], RUNS_PER_HEADLINE_TEST, axis=0)
    scenario = Headlines(rates[0].tolist(), int(users.mean()), days=1, rates_by_run=rates)
    click_rates = run(rule, scenario, len(rates), seed).rewards / scenario.users
    return users @ click_rates.reshape(len(tests), -1).mean(axis=1)


def batches_of(tests: list[HeadlineTest]) -> Iterator[list[HeadlineTest]]:
    """Tests with the same number of arms, and traffic within 10% of each other."""
    alike = defaultdict(list)
    for test in tests:
        alike[len(test.rates), int(np.log(test.impressions.sum()) / np.log(1.1))].append(test)
    for (arms, _), group in alike.items():
        size = CELLS_AT_ONCE // (arms * RUNS_PER_HEADLINE_TEST)
        yield from (group[first : first + size] for first in range(0, len(group), size))


def compare_on_headlines(chosen: list[str], path: Path, seed: int) -> None:
    """A test lasts one day here, so GrowthBook's rule would be an even split."""
    tests = [test for test in read_tests(path) if not test.suspect]
    rules, batches = [rule for rule in chosen or POLICIES if rule != EVEN], list(batches_of(tests))
    jobs = [(rule, batch, seed + number) for rule in rules for number, batch in enumerate(batches)]
    earned = np.reshape(list(on_all_cores(clicks, jobs)), (len(rules), len(batches)))
    even = sum(test.rates.mean() * test.impressions.sum() for test in tests)
    print_markdown(
        [f"Rule, on {len(tests):,} Upworthy tests", "Clicks over an even split"],
        ([rule, f"{row.sum() / even - 1:+.1%}"] for rule, row in zip(rules, earned, strict=True)),
    )


def main(
    rule: list[str] | None = None,
    upworthy: Path | None = None,
    runs: int = 400,
    seed: int = 1,
    plot: Path | None = None,
) -> None:
    """Print the tables of docs/learning.md. With --runs 0, only that of --upworthy.

    --rule is repeatable, and limits them to those rows.
    """
    if runs:
        compare_on_scenarios(rule or [], runs, seed, plot)
    if upworthy:
        compare_on_headlines(rule or [], upworthy, seed)


if __name__ == "__main__":
    typer.run(main)
