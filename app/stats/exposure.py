"""Which cells can be compared: those whose units saw their arm for their whole window."""

from dataclasses import replace

import numpy as np

from .table import Flags, Floats, PeriodTable

MOST_TIME_DIVERTED = 0.1  # of the window


def comparable(
    table: PeriodTable, away: Flags, as_of: float, edges: Floats | None = None
) -> PeriodTable:
    """The periods mature by `as_of`, with no weight on cells whose units saw something else.

    `away` marks the cells in whose period an arm's units saw another arm, because of a pause, a
    shipped winner, or its retirement or stop. It goes on until now, so for a table that ends
    sooner, give its periods' `edges`. The intervals skip a pair when either has no weight.
    """
    mature = table.during(slice(int(replace(table, now=as_of).mature.sum())))
    window = table.measure.window
    edges = np.append(table.starts, table.now) if edges is None else edges
    edges = edges[: np.searchsorted(edges, mature.ends.max(initial=0) + window) + 1]
    away, weights = away[: len(edges) - 1], mature.weights.copy(order="K")
    entries = np.array([mature.starts, mature.ends])  # of a period's first and last units
    for arm in np.flatnonzero(away.any(axis=0)):
        so_far = np.cumsum(np.append(0, np.diff(edges) * away[:, arm]))
        lost = np.interp(entries + window, edges, so_far) - np.interp(entries, edges, so_far)
        weights[lost.max(axis=0) > MOST_TIME_DIVERTED * window, arm] = 0
    return replace(mature, weights=weights)
