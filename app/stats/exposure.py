"""Which cells can be compared: those whose units saw their arm for their whole window."""

from dataclasses import replace

import numpy as np

from .table import Flags, PeriodTable

MOST_TIME_DIVERTED = 0.1  # of the window


def comparable(table: PeriodTable, diverted: Flags, as_of: float) -> PeriodTable:
    """The periods mature by `as_of`, with no weight on cells whose units saw something else.

    `diverted` marks the cells in whose period an arm's units saw another arm, because of a pause,
    a shipped winner or its retirement. The intervals skip a pair when either has no weight.
    """
    mature = table.during(slice(int(replace(table, now=as_of).mature.sum())))
    window, edges = table.measure.window, np.append(table.starts, table.now)
    weights = mature.weights.copy()
    for arm in np.flatnonzero(diverted.any(axis=0)):
        so_far = np.cumsum(np.append(0, np.diff(edges) * diverted[:, arm]))
        entries = np.array([mature.starts, mature.ends])  # of a period's first and last units
        lost = np.interp(entries + window, edges, so_far) - np.interp(entries, edges, so_far)
        weights[lost.max(axis=0) > MOST_TIME_DIVERTED * window, arm] = 0
    return replace(mature, weights=weights)
