"""Whether a comparison can be trusted, and the words for it when it cannot."""

import math
from collections.abc import Iterator

import numpy as np

from ...schemas.compare import FitQuality, PlaceboInTime, Scale
from ...stats.placebos import FEWEST_PLACEBOS, Estimate
from ...stats.synthetic import Panel
from .study import Study

POOR_MISFIT = 2  # times the misfit that nine controls in ten stay below
WELL_EXPLAINED = 0.25


def fit_quality(panel: Panel, estimate: Estimate) -> FitQuality:
    misfit, others = estimate.fit.misfit, estimate.placebos.misfits
    spread = float(panel.treated[: panel.start].std(ddof=1))
    explained = 1 - (misfit / spread) ** 2 if spread > misfit else 0.0
    poor = len(others) and misfit > POOR_MISFIT * np.quantile(others, 0.9)
    return FitQuality(
        grade="poor" if poor else "weak" if explained < WELL_EXPLAINED else "good",
        misfit=misfit,
        typical_misfit=np.median(others) if len(others) else None,
        explained=explained,
    )


def fit_warnings(study: Study, fit: FitQuality) -> Iterator[str]:
    if fit.grade == "poor" and fit.typical_misfit:
        times = min(fit.misfit / fit.typical_misfit, 1e6)
        yield (
            f"The fit is poor: the controls miss the treated series by {times:,.1f} times as much "
            "as they typically miss each other. Add units that are more like it"
            + (", or use --scale ratio." if study.scale == "difference" else ".")
        )
    elif fit.grade == "weak":
        yield (
            f"The fit is weak: the controls explain only {fit.explained:.0%} of how the treated "
            "series moves, so this is little better than comparing before with after."
        )


def control_warnings(study: Study, estimate: Estimate) -> Iterator[str]:
    count = len(study.controls)
    controls = "1 control is" if count == 1 else f"{count} controls are"
    if math.isinf(estimate.margin):
        yield (
            f"{controls} too few for a 95% interval with this much history: it takes "
            f"{FEWEST_PLACEBOS} placebos, and there are {len(estimate.placebos.sizes)}. "
            "Add units or earlier times."
        )
    elif count < FEWEST_PLACEBOS:
        yield (
            f"{controls} too few to give a 95% interval alone, so it also rests on placebos at "
            f"earlier times, and is approximate. {FEWEST_PLACEBOS} or more would do."
        )


def drift_warning(placebo: PlaceboInTime, scale: Scale) -> str:
    return (
        f"The placebo in time failed: from {placebo.start} to {placebo.end}, with no change, it "
        f"finds {signed(placebo.effect, scale)}. Something else moves the treated series."
    )


def signed(effect: float, scale: Scale) -> str:
    if scale == "ratio":
        return format(effect, "+z,.1%" if abs(effect) >= 0.01 else "+z.2%")
    return format(effect, "+z,.0f" if abs(effect) >= 100 else "+z.3g")
