"""The mix of columns that comes closest to a target: weights of 0 or more that add up to 1.

With such weights w the miss is D w, where D is each column less the target. Minimizing w'Qw, for
Q = D'D + ridge I, is minimizing v'Qv - 2 sum(v) over all v >= 0 and scaling v to add up to 1.
That is non-negative least squares, solved here on a working set, since most weights end up 0.
"""

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtrs
from scipy.optimize import nnls

from .table import Flags, Floats, Indexes

BATCH = 64  # so many columns, at least, may join the working set at once
LEAST_RIDGE = 1e-10  # of a column's mean squared miss; makes the answer unique
TOLERANCE = 1e-7


def closest_mix(columns: Floats, target: Floats, ridge: float, hint: Flags | None = None) -> Floats:
    """Allows a constant offset. `hint` marks the likely columns, and only saves time."""
    misses = np.subtract(columns, target[:, None], order="F")
    misses -= misses.mean(axis=0)
    squares = np.einsum("ij,ij->j", misses, misses)
    ridge = max(ridge, LEAST_RIDGE * squares.mean()) or 1.0

    first = np.argsort(squares)[:BATCH] if hint is None else np.flatnonzero(hint)
    amounts = _solve_on_working_sets(misses, ridge, first)
    return np.asarray(amounts / amounts.sum())


def _solve_on_working_sets(misses: Floats, ridge: float, working: Indexes) -> Floats:
    """At each set's solution the objective is -sum(v), so a larger sum is progress."""
    amounts = np.zeros(misses.shape[1])
    while True:
        solution = _solve_by_dropping(misses[:, working], ridge)
        if solution.sum() <= amounts.sum():
            solution = _solve_exactly(misses[:, working], ridge)
        if solution.sum() <= amounts.sum():
            return amounts
        amounts[working] = solution
        used = working[solution > 0]
        gains = 1 - misses.T @ (misses @ amounts)
        gains[used] = 0
        if gains.max() <= TOLERANCE:
            return amounts
        best = np.argsort(-gains)[: max(BATCH, 2 * len(used))]
        working = np.concatenate([used, best[gains[best] > TOLERANCE]])


def _solve_exactly(misses: Floats, ridge: float) -> Floats:
    root, _ = dpotrf(_gram(misses, ridge))
    target, _ = dtrtrs(root, np.ones(len(root)), trans=1)
    return nnls(root, target, maxiter=30 * len(root))[0]


def _solve_by_dropping(misses: Floats, ridge: float) -> Floats:
    """Drops all negative amounts at once: much quicker, but may drop too many."""
    rows, columns = misses.shape
    kept, amounts = np.arange(columns), np.zeros(columns)
    if columns > rows:  # Woodbury's identity gives a smaller system
        gram = _gram(misses.T, ridge)
        while True:
            left = misses[:, kept]
            solution = (1 - left.T @ dposv(gram, left.sum(axis=1))[1]) / ridge
            if solution.min(initial=0) >= 0:
                break
            dropped, kept = left[:, solution <= 0], kept[solution > 0]
            gram -= dropped @ dropped.T
    else:
        gram = _gram(misses, ridge)
        while (solution := dposv(gram[kept][:, kept], np.ones(len(kept)))[1]).min() < 0:
            kept = kept[solution > 0]
    amounts[kept] = solution
    return amounts


def _gram(columns: Floats, ridge: float) -> Floats:
    products = columns.T @ columns
    products.flat[:: len(products) + 1] += ridge
    return products
