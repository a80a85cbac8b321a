"""One timed job for a synthetic-control peer. `loadtests.compare` runs it in the peers' Python.

Each reads the file, estimates the effect, and runs the placebos that its interval needs. pysyncon
gets every time before as an equally weighted predictor, which spares it its slow outer search.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from diff_diff import SyntheticDiD
from pysyncon import Synth


def with_diff_diff(rows, unit, when, value, treated, start):
    rows["is_treated"] = rows[unit].isin(treated).astype(int)
    after = sorted(set(rows[when][rows[when].astype(str) >= start]))
    found = SyntheticDiD(seed=1).fit(
        rows, outcome=value, treatment="is_treated", unit=unit, time=when, post_periods=after
    )
    return found.att, found.conf_int


def with_pysyncon(rows, unit, when, value, treated, start):
    table = rows.pivot(index=when, columns=unit, values=value)
    before = table.index.astype(str) < start
    controls = table.drop(columns=treated)

    def effect(series, others):
        synth = Synth()
        known = {"X0": others[before], "X1": series[before]}
        synth.fit(**known, Z0=others[before], Z1=series[before], custom_V=np.ones(before.sum()))
        return (series - others @ synth.W)[~before].mean()

    found = effect(table[treated].mean(axis=1).rename("treated"), controls)
    placebos = [effect(controls[name], controls.drop(columns=name)) for name in controls]
    return found, found + 1.96 * np.std(placebos) * np.array([-1, 1])


if __name__ == "__main__":
    peer, path, *job = json.loads(sys.argv[1])
    started = time.perf_counter()
    run = {"diff-diff": with_diff_diff, "pysyncon": with_pysyncon}[peer]
    estimate, interval = run(pd.read_csv(path), *job)
    print(json.dumps([time.perf_counter() - started, estimate, *interval]))
