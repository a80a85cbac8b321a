"""Whether an arm has been shown to be the best, or as good as.

Give it ratios from mature periods only. Among younger ones, the arm whose rewards come sooner
looks better.
"""

from dataclasses import dataclass

import numpy as np

from .intervals import Ratios
from .table import Flags, Floats, Indexes, Measure


@dataclass(frozen=True)
class Verdicts:
    arm: Indexes  # the one that the verdict names, or else the leader
    winner: Flags
    good_enough: Flags  # true of a winner too


def judge(ratios: Ratios, live: Flags, measure: Measure, control: int, margin: float) -> Verdicts:
    """A winner beats every other live arm.

    Of several that are good enough, the control is named, since keeping it costs nothing.
    """
    rivals = _rivals(live)
    winners, good_enough = (
        live & (ratios.surely_better(measure, each) | ~rivals).all(axis=-1) for each in (0, margin)
    )
    good_control = good_enough & (np.arange(live.shape[-1]) == control)
    merit = live.astype(int) + good_enough + good_control + 2 * winners
    arm = (3 * merit + _lead(ratios, rivals, measure)).argmax(axis=-1)
    return Verdicts(arm, np.asarray(winners.any(axis=-1)), np.asarray(good_enough.any(axis=-1)))


def leader_of(arms: Flags, ratios: Ratios, measure: Measure) -> Indexes:
    return np.asarray((3 * arms + _lead(ratios, _rivals(arms), measure)).argmax(axis=-1))


def _rivals(arms: Flags) -> Flags:
    return arms[..., None, :] & ~np.eye(arms.shape[-1], dtype=bool)


def _lead(ratios: Ratios, rivals: Flags, measure: Measure) -> Floats:
    """Of each arm over its hardest rival, from -1 to 1."""
    leads = np.nan_to_num(measure.sign * (1 - 2 / (1 + ratios.estimate)))
    return np.asarray(np.where(rivals, leads, 1).min(axis=-1))
