"""How large an effect chance produces, from fits where nothing was changed.

Each placebo's effect is divided by its own misfit before the change, so that a quiet unit can vouch
for a noisy one. The p-value and the interval come from the same ranks, and so always agree.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .synthetic import Fit, Panel, fit_counterfactual
from .table import Floats

ONE_IN = 20  # a 95% interval
FEWEST_PLACEBOS = ONE_IN - 1
MOST_PLACEBOS = 100
ENOUGH_PLACEBOS = 40
FEWEST_TO_PRETEND = 3  # of two units, each one's placebo mirrors the other's
FEWEST_TIMES_BEFORE = 4
POWER = 0.8

Track: TypeAlias = Callable[[Sequence[int]], Iterable[int]]  # may show the progress of a loop


@dataclass(frozen=True)
class Placebos:
    """The sizes of placebo effects, in misfits and in rising order."""

    concurrent: Floats  # each control in turn, over the treated times
    earlier: Floats  # added only where those are too few
    misfits: Floats  # of the concurrent ones

    @property
    def sizes(self) -> Floats:
        return np.sort(np.concatenate([self.concurrent, self.earlier]))

    @property
    def critical_size(self) -> float:
        """Beyond it, the p-value is 0.05 or less. Infinite if the placebos are too few for that."""
        allowed = (len(self.sizes) + 1) // ONE_IN
        if not allowed:
            return math.inf
        return max(float(self.sizes[-allowed]), self._tail_scale * math.sqrt(ONE_IN))

    @property
    def detectable_size(self) -> float:
        """Chance works against an effect in half of the runs, and must not undo it in POWER."""
        return self.critical_size + float(np.quantile(self.sizes, 2 * POWER - 1))

    def p_value(self, size: float) -> float:
        if size <= 0:
            return 1.0
        by_rank = (1 + int((self.sizes >= size).sum())) / (1 + len(self.sizes))
        by_tail = min((self._tail_scale / size) ** 2, 1 / (1 + len(self.concurrent)))
        return max(by_rank, by_tail)

    @property
    def _tail_scale(self) -> float:
        """Earlier times may have been calmer than the treated ones, so they alone are not trusted.

        Chance passes the largest of n concurrent placebos once in n + 1. From there on it is taken
        to have a heavy tail: it passes x with probability (this scale / x)².
        """
        count = len(self.concurrent)
        return self.concurrent[-1] / math.sqrt(count + 1) if 0 < count < FEWEST_PLACEBOS else 0.0


@dataclass(frozen=True)
class Estimate:
    fit: Fit
    placebos: Placebos
    bias: float = 0.0  # so much of the effect may be a drift that began before the change

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.placebos.critical_size * self.fit.misfit + self.bias

    @property
    def p_value(self) -> float:
        return self.placebos.p_value((abs(self.fit.effect) - self.bias) / self.fit.misfit)

    @property
    def significant(self) -> bool:
        return abs(self.fit.effect) > self.margin

    def allowing_for(self, in_time: "Estimate") -> "Estimate":
        """Widened by what a placebo in time found, if that was more than chance."""
        return replace(self, bias=abs(in_time.fit.effect)) if in_time.significant else self


def estimate_effect(panel: Panel, track: Track = iter, most: int = MOST_PLACEBOS) -> Estimate:
    fit = fit_counterfactual(panel)
    fits = _each_control(panel, fit, track, most)
    earlier = _earlier(panel, ENOUGH_PLACEBOS - len(fits)) if len(fits) < FEWEST_PLACEBOS else []
    misfits = np.array([each.misfit for each in fits])
    return Estimate(fit, Placebos(_sizes(fits), _sizes(earlier), misfits))


def placebo_in_time(panel: Panel) -> Panel | None:
    """A change that never happened, just before the real one. None if the history is too short."""
    backdated = panel.backdated(min(panel.length, panel.start // 2))
    return backdated if backdated.start >= FEWEST_TIMES_BEFORE else None


def earlier_stretches(panel: Panel) -> Iterator[Panel]:
    """Placebos in time that do not overlap, the latest first, while enough history is left."""
    shortest = max(FEWEST_TIMES_BEFORE, panel.start // 3)
    stretch = placebo_in_time(panel)
    while stretch and stretch.start >= shortest:
        yield stretch
        stretch = stretch.backdated(stretch.length)


def _each_control(panel: Panel, similar: Fit, track: Track, most: int) -> list[Fit]:
    count = len(panel.controls)
    if count < FEWEST_TO_PRETEND:
        return []
    chosen = np.random.default_rng(0).permutation(count)[:most].tolist()
    return [fit_counterfactual(panel.pretending(control), similar) for control in track(chosen)]


def _earlier(panel: Panel, wanted: int) -> list[Fit]:
    """Every unit, the treated one too, in stretches before the change."""
    fits: list[Fit] = []
    for stretch in earlier_stretches(panel):
        fit = fit_counterfactual(stretch)
        fits += [fit, *_each_control(stretch, fit, iter, wanted)]
        if len(fits) >= wanted:
            break
    return fits


def _sizes(fits: Sequence[Fit]) -> Floats:
    return np.sort([abs(fit.effect) / fit.misfit for fit in fits])
