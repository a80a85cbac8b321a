"""Whether an arm has been shown to be the best, or as good as.

Give it ratios from mature periods only. Among younger ones, the arm whose rewards come sooner
looks better.
"""

from dataclasses import dataclass

import numpy as np

from .intervals import Ratios
from .table import Flags, Indexes, Measure

GOOD_ENOUGH_MARGIN = 0.05


@dataclass(frozen=True)
class Verdicts:
    arm: Indexes  # the one that the verdict names, or else the leader
    winner: Flags
    good_enough: Flags  # true of a winner too


def judge(ratios: Ratios, live: Flags, weighted: Flags, measure: Measure) -> Verdicts:
    """A winner beats every other live arm. Nothing is named unless two arms have weight."""
    rivals = live[..., None, :] & ~np.eye(live.shape[-1], dtype=bool)
    eligible = live & (weighted.sum(axis=-1, keepdims=True) >= 2)
    winners, good_enough = (
        eligible & (ratios.surely_better(measure, margin) | ~rivals).all(axis=-1)
        for margin in (0, GOOD_ENOUGH_MARGIN)
    )
    # The leader has the best standing against its hardest rival; this is from -1 to 1.
    standing = np.nan_to_num(measure.sign * (1 - 2 / (1 + ratios.estimate)))
    worst_standing = np.where(rivals, standing, 1).min(axis=-1)
    rank = 3 * (live.astype(int) + good_enough + winners) + worst_standing
    return Verdicts(rank.argmax(axis=-1), winners.any(axis=-1), good_enough.any(axis=-1))
