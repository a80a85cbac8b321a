"""What many runs of one policy say, in a few numbers."""

from dataclasses import dataclass

import numpy as np

from .runs import Runs
from .scenario import Scenario


@dataclass(frozen=True)
class Outcome:
    policy: str
    regret: float
    regret_error: float  # its standard error
    conversions: float
    gain_over_even_split: float
    best_arm_share: float
    winner_rate: float
    wrong_winner_rate: float
    verdict_rate: float  # a winner, or an arm that is good enough
    median_users_to_winner: int | None  # among the runs that named one
    median_days_to_winner: float | None


def summarise(policy: str, runs: Runs, scenario: Scenario) -> Outcome:
    named = ~np.isnan(runs.users_to_winner)
    users = int(np.median(runs.users_to_winner[named])) if named.any() else None
    return Outcome(
        policy=policy,
        regret=float(runs.regret.mean()),
        regret_error=float(runs.regret.std() / np.sqrt(len(runs.regret))),
        conversions=float(runs.rewards.mean()),
        gain_over_even_split=float(runs.gain[:, -1].mean()),
        best_arm_share=float(runs.on_best_arm[:, -1].mean() / scenario.users),
        winner_rate=float(named.mean()),
        wrong_winner_rate=float(runs.wrong_winner.mean()),
        verdict_rate=float(runs.any_verdict.mean()),
        median_users_to_winner=users,
        median_days_to_winner=None if users is None else users / scenario.users * scenario.days,
    )
