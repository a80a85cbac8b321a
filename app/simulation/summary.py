"""What many runs of one policy say, in a few numbers."""

from dataclasses import dataclass

import numpy as np

from ..stats.table import DAY, Floats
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
    ship_rate: float  # the runs that ever recommended an arm that is better than the control,
    wrong_ship_rate: float  # and one that is not
    median_days_to_ship: float | None
    keep_control_rate: float
    stop_rate: float  # the runs in which a guardrail stopped an arm


def summarise(policy: str, runs: Runs, scenario: Scenario) -> Outcome:
    days = _median_days(runs.seconds_to_winner)
    return Outcome(
        policy=policy,
        regret=float(runs.regret.mean()),
        regret_error=float(runs.regret.std() / np.sqrt(len(runs.regret))),
        conversions=float(runs.rewards.mean()),
        gain_over_even_split=float(runs.gain[:, -1].mean()),
        best_arm_share=float(runs.on_best_arm[:, -1].mean() / scenario.users),
        winner_rate=float((runs.right_winner | runs.wrong_winner).mean()),
        wrong_winner_rate=float(runs.wrong_winner.mean()),
        verdict_rate=float(runs.any_verdict.mean()),
        median_users_to_winner=None if days is None else int(scenario.users_by(days * DAY)),
        median_days_to_winner=days,
        ship_rate=float(runs.right_ship.mean()),
        wrong_ship_rate=float(runs.wrong_ship.mean()),
        median_days_to_ship=_median_days(runs.seconds_to_ship),
        keep_control_rate=float(runs.keep_control.mean()),
        stop_rate=float(runs.stopped.any(axis=-1).mean()),
    )


def _median_days(seconds: Floats) -> float | None:
    return None if np.isnan(seconds).all() else float(np.nanmedian(seconds) / DAY)
