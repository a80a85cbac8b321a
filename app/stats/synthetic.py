"""Synthetic difference-in-differences: what a series would have done without the change.

Arkhangelsky, Athey, Hirshberg, Imbens and Wager (2021), arXiv:1812.09970. One mix of the controls
follows the treated series before the change; another, of the times before, resembles the times
after. The effect is the gap to the first mix after the change, less the gap at the second.
"""

from dataclasses import dataclass

import numpy as np

from .simplex import closest_mix
from .table import Floats

# The paper leaves the time weights all but free, so that with few controls they follow noise.
TIME_RIDGE = 0.3
ROUNDING = 1e-9  # of the values' size: a gap below it is the arithmetic's own


@dataclass(frozen=True)
class Panel:
    treated: Floats  # (time,), the mean or total of the treated units
    controls: Floats  # (unit, time)
    start: int  # the first treated time
    treated_units: int = 1

    @property
    def length(self) -> int:
        """How many times are treated."""
        return len(self.treated) - self.start

    def pretending(self, control: int) -> "Panel":
        """As if that control had been treated, and the treated series did not exist."""
        others = np.delete(self.controls, control, axis=0)
        return Panel(self.controls[control], others, self.start, self.treated_units)

    def backdated(self, length: int) -> "Panel":
        """The times before the change, as if the last `length` of them had been treated."""
        before = slice(self.start)
        return Panel(
            self.treated[before], self.controls[:, before], self.start - length, self.treated_units
        )


@dataclass(frozen=True)
class Fit:
    unit_weights: Floats
    time_weights: Floats
    counterfactual: Floats  # (time,)
    effect: float  # the mean gap to the counterfactual after the change
    misfit: float  # the gap's standard deviation before it


def fit_counterfactual(panel: Panel, similar: Fit | None = None) -> Fit:
    """`similar` is a fit to the same times, and only saves time."""
    start = panel.start
    before, after = panel.controls[:, :start], panel.controls[:, start:]
    noise = float(np.diff(before).var(ddof=1))
    unit_ridge = np.sqrt(panel.treated_units * panel.length) * noise * start
    unit_weights = closest_mix(before.T, panel.treated[:start], unit_ridge)
    time_weights = closest_mix(
        before,
        after.mean(axis=1),
        TIME_RIDGE * noise * len(before),
        hint=similar.time_weights > 0 if similar else None,
    )
    mix = unit_weights @ panel.controls
    gaps = panel.treated - mix
    offset = time_weights @ gaps[:start]
    effect = float(gaps[start:].mean() - offset)
    rounding = ROUNDING * float((np.abs(panel.treated) + np.abs(mix))[:start].max() or 1)
    return Fit(
        unit_weights,
        time_weights,
        counterfactual=mix + offset,
        effect=effect if abs(effect) > rounding else 0.0,
        misfit=max(float(gaps[:start].std(ddof=1)), rounding),
    )
