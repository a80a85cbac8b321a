"""The plot of `banditd simulate`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ...simulation.runs import CURVE, Runs
from ...simulation.scenario import Scenario


def draw_runs(results: Mapping[str, Runs], scenario: Scenario, path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), dpi=120, layout="constrained")
    share, gain = figure.subplots(1, 2)
    users = CURVE * scenario.users
    for label, runs in results.items():
        on_best_arm = np.diff(runs.on_best_arm.mean(axis=0), prepend=0) / np.diff(users, prepend=0)
        share.plot(users, on_best_arm, label=label)
        gain.plot(users, runs.gain.mean(axis=0))
    share.set(title="Share of traffic on the best arm", ylim=(0, 1.02))
    share.yaxis.set_major_formatter(PercentFormatter(1))
    gain.set(title="Cumulative gain over an even split")
    for axes in (share, gain):
        axes.set(xlabel="Users", xlim=(0, scenario.users))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=min(len(results), 6), frameon=False)
    figure.savefig(path)
