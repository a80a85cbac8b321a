"""The effect of a change that has happened."""

import math
from functools import partial
from typing import Literal

from ...errors import InvalidError
from ...schemas.compare import Comparison, PlaceboInTime, Scale
from ...stats.placebos import (
    ENOUGH_PLACEBOS,
    FEWEST_TIMES_BEFORE,
    Estimate,
    estimate_effect,
    placebo_in_time,
)
from .checks import control_warnings, drift_warning, fit_quality, fit_warnings
from .study import NoRatioError, Progress, Study, UnitSeries, quietly


def measure(
    series: UnitSeries, start: int, scale: Scale, progress: Progress = quietly
) -> Comparison:
    if start < FEWEST_TIMES_BEFORE:
        raise InvalidError(
            f"it needs {FEWEST_TIMES_BEFORE} or more times before {series.times[start]} "
            f"to learn from, and has {start}"
        )
    study = Study(series, start, scale)
    panel = study.panel
    estimate = estimate_effect(panel, partial(progress, "Placebo units"))
    fit = fit_quality(panel, estimate)
    warnings = [*study.warnings, *control_warnings(study, estimate), *fit_warnings(study, fit)]

    estimate, placebo = _checked_in_time(study, estimate, progress)
    drifts = placebo is not None and placebo.passed is False
    if placebo is None:
        warnings.append("The history before the change is too thin for a placebo in time.")
    elif drifts:
        warnings.append(f"{drift_warning(placebo, scale)} The interval is widened by that much.")

    effect = study.effect(panel, estimate)
    unreliable = drifts or fit.grade == "poor" or math.isinf(estimate.margin)
    units = study.level if scale == "ratio" else panel.treated_units
    return Comparison(
        **dict(effect),
        verdict="unreliable" if unreliable else _finding(estimate),
        warnings=warnings,
        treated=study.treated,
        scale=scale,
        cumulative=estimate.fit.effect * panel.length * units,
        times_before=start,
        times_after=panel.length,
        controls=len(study.controls),
        placebos=len(estimate.placebos.sizes),
        fit=fit,
        placebo_in_time=placebo,
        weights=study.weights(estimate.fit),
        series=study.points(estimate.fit),
    )


def _checked_in_time(
    study: Study, estimate: Estimate, progress: Progress
) -> tuple[Estimate, PlaceboInTime | None]:
    if not (backdated := placebo_in_time(study.panel)):
        return estimate, None
    in_time = estimate_effect(backdated, partial(progress, "Placebo in time"), ENOUGH_PLACEBOS)
    try:
        return estimate.allowing_for(in_time), study.placebo(backdated, in_time)
    except NoRatioError:
        return estimate, None


def _finding(estimate: Estimate) -> Literal["rose", "fell", "no_clear_effect"]:
    if not estimate.significant:
        return "no_clear_effect"
    return "rose" if estimate.fit.effect > 0 else "fell"
