import time

import numpy as np
from pytest import approx

from banditd.stats.table import HOUR
from banditd.store import layout
from harness.builders import experiment
from harness.time_travel import prefix_of

ARMS, PERIODS = 100, 2_500
EXPERIMENTS = {"old": experiment(arms=[f"arm{number}" for number in range(ARMS)], policy="fixed")}


def test_a_long_history_is_merged_and_keeps_its_totals(service, shared_store):
    """The last arm is twice as good. It was added late, and a pause spoils the first day."""
    service.report("old")
    rng, prefix = np.random.default_rng(1), prefix_of(shared_store, "old")
    stored = np.ones((PERIODS, ARMS), bool)
    stored[:100, -1] = False
    cells = np.zeros(stored.shape, layout.WEIGHTS)
    cells["weight"], cells["arm"] = stored / stored.sum(axis=1, keepdims=True), range(ARMS)
    cells["metrics"], cells["listed"] = 1, True
    units = rng.multinomial(20_000, cells["weight"]).astype(layout.UNITS)
    sums = np.zeros(stored.shape, layout.REWARDS)
    conversions = rng.binomial(units, [0.2] * (ARMS - 1) + [0.4])
    sums["conversions"] = sums["totals"] = sums["squares"] = conversions
    periods = np.zeros(PERIODS, layout.PERIOD)
    periods["start"] = time.time() - np.arange(PERIODS)[::-1] * 5 * HOUR
    periods["first_cell"] = stored.sum(axis=1).cumsum() - stored.sum(axis=1)
    periods["revision"], periods["diverted"][:20] = 1, True
    tables = {"plan": cells, "units:0": units, "rewards:0:0": sums}
    with shared_store.client.pipeline() as writes:
        writes.mset({prefix + key: each[stored].tobytes() for key, each in tables.items()})
        writes.set(prefix + "periods", periods.tobytes())
        last = {"period": PERIODS, "first_cell": int(periods["first_cell"][-1])}
        writes.hset(prefix + "head", mapping=last | {"start": float(periods["start"][-1])})
        writes.execute()

    history = service.get("/experiments/old/history")
    rows, days = history["periods"], history["days"]
    assert (len(rows), len(days)) == approx((PERIODS / 3, PERIODS * 5 / 24 / 3), abs=2)
    assert sum(row["merged"] for row in rows) == PERIODS
    assert sum(row["merged"] for row in rows if not row["mature"]) == 6
    assert {day["merged"] for day in days} == {3}
    for found, key, cells in (
        (rows, "units", units),
        (rows, "totals", conversions),
        (days, "units", units),
    ):
        assert (
            np.sum([list(row[key].values()) for row in found], 0).tolist() == cells.sum(0).tolist()
        )
    assert [sum(row["weights"].values()) for row in rows] == approx([1] * len(rows))
    assert days[0]["lift"]["arm1"] is None
    assert [day["lift"]["arm99"]["estimate"] for day in days[8:-2]] == approx(
        [1] * (len(days) - 10), abs=0.4
    )
