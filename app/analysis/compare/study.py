"""A table of units over time, put on the scale of the statistics and back."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...errors import InvalidError, quoted
from ...schemas.compare import Effect, PlaceboInTime, Point, Scale
from ...stats.placebos import Estimate
from ...stats.synthetic import ROUNDING, Fit, Panel
from ...stats.table import Floats

MOST_NAMES_LISTED = 5

Progress: TypeAlias = Callable[[str, Sequence[int]], Iterable[int]]  # a loop, and what it is for


def quietly(_: str, steps: Sequence[int]) -> Iterable[int]:
    return steps


@dataclass(frozen=True)
class UnitSeries:
    """A value for every unit at every time."""

    times: Sequence[str]
    treated: dict[str, Floats]
    controls: dict[str, Floats]
    warnings: Sequence[str] = ()  # from reading them


class Study:
    """On the ratio scale, each series is divided by its mean before the change.

    Unlike a logarithm that allows zeros, and makes the effect a ratio of totals.
    """

    def __init__(self, series: UnitSeries, start: int, scale: Scale) -> None:
        self.times, self.scale, self.warnings = series.times, scale, list(series.warnings)
        self.treated, self.controls = list(series.treated), list(series.controls)
        treated, controls = (
            np.array(list(units.values())) for units in (series.treated, series.controls)
        )
        # What one step on the scale is in the file's own values.
        self.level = 1.0
        if scale == "ratio":
            self.level = float(treated[:, :start].sum(axis=0).mean())
            if self.level <= 0:
                had = "a total below 0" if self.level else "only zeros"
                raise InvalidError(
                    f"{listed(self.treated)} had {had} before {self.times[start]}, "
                    "so there is no ratio; use --scale difference"
                )
            combined, controls = treated.sum(axis=0) / self.level, self._indexed(controls, start)
        else:
            combined = treated.mean(axis=0)
        if not self.controls:
            raise InvalidError("no unit is left to compare with")
        self.panel = Panel(combined, controls, start, len(treated))

    def effect(self, panel: Panel, estimate: Estimate) -> Effect:
        gap, margin = estimate.fit.effect, estimate.margin
        effect, low, high = gap, gap - margin, gap + margin
        if self.scale == "ratio":
            expected = self._expected(panel, estimate.fit)
            effect, low = gap / expected, low / (expected + margin)
            high = high / (expected - margin) if margin < expected else math.inf
        bounded = math.isfinite(margin)
        return Effect(
            effect=effect,
            low=low if bounded else None,
            high=high if bounded and math.isfinite(high) else None,
            p_value=estimate.p_value,
            start=self.times[panel.start],
            end=self.times[len(panel.treated) - 1],
        )

    def placebo(self, panel: Panel, estimate: Estimate) -> PlaceboInTime:
        passed = not estimate.significant if math.isfinite(estimate.margin) else None
        return PlaceboInTime(**dict(self.effect(panel, estimate)), passed=passed)

    def misfit(self, panel: Panel, fit: Fit) -> float:
        """On the scale of an effect."""
        return fit.misfit / self._expected(panel, fit) if self.scale == "ratio" else fit.misfit

    def weights(self, fit: Fit) -> dict[str, float]:
        weights = zip(self.controls, fit.unit_weights.round(9).tolist(), strict=True)
        return {name: weight for name, weight in sorted(weights, key=lambda x: -x[1]) if weight}

    def points(self, fit: Fit) -> list[Point]:
        columns = self.times, self.panel.treated * self.level, fit.counterfactual * self.level
        return [
            Point(time=time, actual=actual, counterfactual=counterfactual)
            for time, actual, counterfactual in zip(*columns, strict=True)
        ]

    def _indexed(self, controls: Floats, start: int) -> Floats:
        levels = controls[:, :start].mean(axis=1)
        names = np.array(self.controls, dtype=object)
        if empty := names[levels <= 0].tolist():
            self.warnings.append(
                f"Left out for having only zeros before {self.times[start]}: {listed(empty)}."
            )
        self.controls = names[levels > 0].tolist()
        return np.asarray(controls[levels > 0] / levels[levels > 0, None])

    def _expected(self, panel: Panel, fit: Fit) -> float:
        expected = float(fit.counterfactual[panel.start :].mean())
        if expected <= 0:
            raise NoRatioError(
                f"from {self.times[panel.start]} the controls predict 0 or less for "
                f"{listed(self.treated)}, so there is no ratio; use --scale difference"
            )
        if expected + fit.effect < -ROUNDING:
            raise NoRatioError(
                f"from {self.times[panel.start]} the total of {listed(self.treated)} is below 0, "
                "so there is no ratio; use --scale difference"
            )
        return expected


class NoRatioError(InvalidError):
    pass


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(map(quoted, names[:MOST_NAMES_LISTED])) + f" and {more:,} more" * (more > 0)
