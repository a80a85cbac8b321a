"""The plot of `banditd compare`."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from ...schemas.compare import Comparison, Effect, Forecast
from .printing import title, with_interval

ACTUAL, COUNTERFACTUAL = "#1f2937", "#2563eb"


@rc_context({"text.parse_math": False})  # a name may have dollar signs
def draw(result: Comparison | Forecast, path: Path) -> None:
    effect: Effect
    if isinstance(result, Comparison):
        effect, what = result, "unreliable effect" if result.verdict == "unreliable" else "effect"
    else:
        effect, what = result.lengths[-1].placebo_in_time, "rehearsal with no change"
    times = [point.time for point in result.series]
    actual, expected = np.array([(point.actual, point.counterfactual) for point in result.series]).T
    start, end = times.index(effect.start) - 0.5, len(times) - 0.5

    figure = Figure(figsize=(11, 6), dpi=120, layout="constrained")
    levels, gaps = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    levels.set_title(f"{title(result)}: {what} {with_interval(effect, result.scale)}", loc="left")
    levels.plot(actual, color=ACTUAL, label="Actual")
    levels.plot(expected, color=COUNTERFACTUAL, linestyle="--", label="Counterfactual")
    if len(result.treated) > 1:
        levels.set_ylabel("Total" if result.scale == "ratio" else "Mean")

    if result.scale == "ratio":
        gaps.plot(actual / np.where(expected > 0, expected, np.nan) - 1, color=ACTUAL)
        gaps.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        gaps.plot(actual - expected, color=ACTUAL)
    gaps.axhline(0, color=COUNTERFACTUAL, linestyle="--")
    gaps.hlines(effect.effect, start, end, color="#d97706", label="Mean effect")
    if effect.low is not None and effect.high is not None:
        band = [start, end], effect.low, effect.high
        gaps.fill_between(*band, color="#d97706", alpha=0.2, linewidth=0, label="Its 95% interval")
    gaps.set(ylabel="Gap", xlim=(-0.5, end))
    gaps.xaxis.set_major_locator(MaxNLocator(6 if len(times[0]) > 10 else 9, integer=True))
    gaps.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: times[round(x)] if 0 <= x < len(times) else "")
    )

    levels.axvspan(start, end, color="gray", alpha=0.12, label=f"From {effect.start}")
    for axes in (levels, gaps):
        axes.axvline(start, color="gray", linewidth=1)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path)
