"""The simulator beside the live service: one scenario, in real time and through HTTP."""

import heapq
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from banditd.policies import Experiment
from banditd.simulation.runs import simulate
from banditd.simulation.scenario import Scenario
from banditd.stats.table import DAY
from harness.servers import Banditd
from loadtests.rig import print_markdown

RATES = np.array([0.10, 0.12, 0.15])
USERS, SECONDS, MEAN_DELAY = 12_000, 120, 2.0
KEYS = {"arms": ["0", "1", "2"], "window": "8s"}
STEP_SECONDS = 0.25


def run_live(service: Banditd, names: list[str], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each experiment is one run."""
    steps = int(SECONDS / STEP_SECONDS)
    units = {name: np.zeros(len(RATES)) for name in names}
    named, waiting, started = set(), [], time.monotonic()
    for step in range(steps):
        time.sleep(max(0, started + step * STEP_SECONDS - time.monotonic()))
        users = [f"{step}-{number}" for number in range(USERS // steps)]
        visits = [{"experiment": name, "user_id": user} for name in names for user in users]
        for visit, answer in zip(visits, service.batch("/assign", visits), strict=True):
            arm = int(answer["arm"])
            units[visit["experiment"]][arm] += 1
            if rng.random() < RATES[arm]:
                due = time.monotonic() + rng.exponential(MEAN_DELAY)
                heapq.heappush(waiting, (due, *visit.values()))
        rewards = []
        while waiting and waiting[0][0] <= time.monotonic():
            _, name, user = heapq.heappop(waiting)
            rewards.append({"experiment": name, "user_id": user})
        service.batch("/reward", rewards)
        due_a_look = names if step == steps - 1 else names[step % 8 :: 8]
        named |= {n for n in due_a_look if service.report(n)["verdict"]["state"] == "winner"}
    counts = np.array(list(units.values()))
    return {
        "Regret": counts @ (RATES.max() - RATES),
        "Share on the best arm": counts[:, RATES.argmax()] / USERS,
        "Named a winner": np.array([name in named for name in names], float),
    }


def main(runs: int = 100, seed: int = 1) -> None:
    """Fails if a figure differs by more than three standard errors."""
    scenario = Scenario(RATES.tolist(), USERS, SECONDS / DAY, MEAN_DELAY)
    found = simulate(Experiment(**KEYS), scenario, 2_000, seed)
    simulated = (
        found.regret,
        found.on_best_arm[:, -1] / USERS,
        1.0 - np.isnan(found.seconds_to_winner),
    )
    config = {f"run-{seed}-{number}": dict(KEYS) for number in range(runs)}
    with tempfile.TemporaryDirectory() as folder, Banditd(Path(folder), config) as service:
        live = run_live(service.serve(), list(config), np.random.default_rng(seed))

    rows, agree = [], True
    for (name, ours), theirs in zip(live.items(), simulated, strict=True):
        error = theirs.std() * np.sqrt(1 / len(ours) + 1 / len(theirs))
        rows.append([name, f"{ours.mean():.3g}", f"{theirs.mean():.3g}", f"{error:.2g}"])
        agree &= abs(ours.mean() - theirs.mean()) <= 3 * error
    print_markdown(["", "Live", "Simulated", "Standard error"], rows)
    sys.exit(0 if agree else "The simulator and the service disagree.")


if __name__ == "__main__":
    typer.run(main)
