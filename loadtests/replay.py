"""Real click rates through the live service: does each bandit move traffic to the better arm?"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from harness.servers import Banditd
from loadtests.rig import print_markdown
from loadtests.upworthy import HeadlineTest, read_tests

BANDITS = "thompson", "epsilon_greedy", "softmax", "ucb1"
WAVES = 30
SECONDS_PER_WAVE = 1.6  # long enough for a period to end and the next weights to be published


def replay(
    service: Banditd, tests: dict[str, HeadlineTest], users: int, rng: np.random.Generator
) -> dict[str, list[int]]:
    """The arms that each experiment's users were shown, in order."""
    shown: dict[str, list[int]] = {name: [] for name in tests}
    for wave in range(WAVES):
        started = time.monotonic()
        for name, test in tests.items():
            visitors = [f"{wave}-{number}" for number in range(users // WAVES)]
            arms = [int(answer["arm"]) for answer in service.assign_all(name, visitors).values()]
            clicked = np.flatnonzero(rng.random(len(arms)) < test.rates[arms])
            service.reward_all(name, [visitors[index] for index in clicked])
            shown[name] += arms
        time.sleep(max(0, started + SECONDS_PER_WAVE - time.monotonic()))
    return shown


def main(csv: Path, tests: int = 20, users: int = 30_000, seed: int = 1) -> None:
    """Replay a random sample of sound tests, with each one's observed rates as the truth."""
    rng = np.random.default_rng(seed)
    sound = [test for test in read_tests(csv) if not test.suspect]
    sample = [sound[index] for index in rng.choice(len(sound), tests, replace=False)]
    cases = {f"{policy}.{test.name}": test for policy in BANDITS for test in sample}
    config = {
        name: {"arms": list(range(len(test.rates))), "window": "1h", "policy": name.split(".")[0]}
        for name, test in cases.items()
    }
    with tempfile.TemporaryDirectory() as folder, Banditd(Path(folder), config) as service:
        shown = replay(service.serve(), cases, users, rng)

    rows = []
    all_moved = True
    for policy in BANDITS:
        runs = [(test.rates, shown[f"{policy}.{test.name}"]) for test in sample]
        share = np.mean([np.mean(r[arms[-users // WAVES :]] == r.max()) for r, arms in runs])
        even = np.mean([np.mean(rates == rates.max()) for rates, _ in runs])
        earned, at_even = np.array([(rates[arms].mean(), rates.mean()) for rates, arms in runs]).T
        gain, won = earned.sum() / at_even.sum() - 1, (earned > at_even).sum()
        rows.append([policy, f"{share:.0%}", f"{even:.0%}", f"{gain:+.1%}", f"{won} of {tests}"])
        all_moved &= share > 1.5 * even
    print_markdown(
        [
            "Policy",
            "On the best arm at the end",
            "Even split",
            "Clicks gained",
            "Tests with a gain",
        ],
        rows,
    )
    sys.exit(0 if all_moved else "A policy did not move traffic to the better arm.")


if __name__ == "__main__":
    typer.run(main)
