"""What a test could show, from rehearsing it on the latest times."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from statistics import fmean

import numpy as np

from ...errors import InvalidError
from ...schemas.compare import Forecast, Match, Rehearsal, Scale
from ...stats.placebos import (
    FEWEST_TIMES_BEFORE,
    MOST_PLACEBOS,
    Estimate,
    earlier_stretches,
    estimate_effect,
)
from ...stats.synthetic import Panel
from .checks import control_warnings, drift_warning, fit_quality, fit_warnings
from .study import NoRatioError, Progress, Study, UnitSeries, quietly

USUAL_LENGTHS = 1, 2, 4, 7, 14, 28
MATCHES = 5


def forecast(
    series: UnitSeries, lengths: Sequence[int], scale: Scale, progress: Progress = quietly
) -> Forecast:
    """Without `lengths`, the three longest usual ones that take at most a third of the history."""
    times = len(series.times)
    lengths = sorted(set(lengths)) or [n for n in USUAL_LENGTHS if 3 * n <= times][-3:] or [1]
    if times - lengths[-1] < FEWEST_TIMES_BEFORE:
        raise InvalidError(
            f"rehearsing a test of length {lengths[-1]:,} takes "
            f"{lengths[-1] + FEWEST_TIMES_BEFORE:,} or more times, and it has {times:,}"
        )
    study = Study(series, times - lengths[-1], scale)
    rehearsals = []
    for length in lengths:
        panel = replace(study.panel, start=times - length)
        estimate = estimate_effect(panel, partial(progress, f"A test of length {length}"))
        rehearsals.append(
            Rehearsal(
                length=length,
                detectable_effect=_detectable(study, panel, estimate),
                placebo_in_time=study.placebo(panel, estimate),
            )
        )
    fit, longest = fit_quality(panel, estimate), rehearsals[-1]
    warnings = [*study.warnings, *control_warnings(study, estimate), *fit_warnings(study, fit)]
    if longest.placebo_in_time.passed is False:
        warnings.append(drift_warning(longest.placebo_in_time, scale))
    return Forecast(
        detectable_effect=longest.detectable_effect,
        lengths=rehearsals,
        matches=_closest(study),
        warnings=warnings,
        treated=study.treated,
        scale=scale,
        controls=len(study.controls),
        fit=fit,
        weights=study.weights(estimate.fit),
        series=study.points(estimate.fit),
    )


def _detectable(study: Study, panel: Panel, latest: Estimate) -> float | None:
    """A few placebos' extremes are mostly luck, so earlier rehearsals are averaged in.

    They also keep an unusually calm or high latest stretch from promising too much.
    """
    if math.isinf(latest.margin):
        return None
    more = MOST_PLACEBOS // (len(latest.placebos.sizes) + 1)
    stretches = (each for each in earlier_stretches(panel) if each.length == panel.length)
    sizes, misfits = [latest.placebos.detectable_size], [study.misfit(panel, latest.fit)]
    for stretch in islice(stretches, more):
        if math.isfinite((estimate := estimate_effect(stretch)).margin):
            with suppress(NoRatioError):
                misfits.append(study.misfit(stretch, estimate.fit))
                sizes.append(estimate.placebos.detectable_size)
    return fmean(sizes) * max(misfits[0], fmean(misfits))


def _closest(study: Study) -> list[Match]:
    treated, controls = study.panel.treated, study.panel.controls
    misfits = (controls - treated).std(axis=1, ddof=1)
    return [
        Match(
            unit=study.controls[control],
            misfit=misfits[control],
            correlation=np.corrcoef(treated, controls[control])[0, 1]
            if np.ptp(treated) and np.ptp(controls[control])
            else None,
        )
        for control in np.argsort(misfits, kind="stable")[:MATCHES]
    ]
