"""Orders, refunds, retries and delays in any order, against a small model."""

import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from banditd.store import layout
from harness.builders import experiment
from harness.time_travel import age_unit, keys_of

HOUR = 3600
WINDOW, GRACE, MAX, UNIT_MAX = 10 * HOUR, 5 * HOUR, 100, 250
METRIC = {"name": "revenue", "kind": "sum", "max": MAX, "unit_max": UNIT_MAX}
KINDS = {
    "user": {},
    "logged-in": {},
    "session": {"unit": "session"},
    "request": {"unit": "request"},
    "cluster": {"unit": "cluster"},
    "switchback": {"unit": "cluster", "switch_every": "1h"},
}
EXPERIMENTS = {
    kind: experiment(window="10h", grace="5h", policy="fixed", metrics=[METRIC], **keys)
    for kind, keys in KINDS.items()
}
PEOPLE = 3
NAMES = map("id-{}".format, itertools.count())

amounts = st.sampled_from(["0", "0.1", "0.2", "0.3", "19.99", "99.99", "100", "250.5"]).map(Decimal)
people = st.integers(0, PEOPLE - 1)
# A step is a delivery (who, which event, how long ago), or hours that pass for one person.
deliveries = st.tuples(people, st.integers(0, 7), st.sampled_from([None, 0.5, 3.5, 8.5]))
steps = st.lists(
    st.lists(deliveries, min_size=1, max_size=12) | st.tuples(people, st.sampled_from([2, 4, 12])),
    min_size=2,
    max_size=8,
)
events = st.lists(amounts | amounts.map(Decimal.copy_negate), min_size=8, max_size=8)


@dataclass
class Unit:
    ids: dict
    answer: dict
    age: float = 0.1  # in hours, and never at the edge of a limit
    events: dict = field(default_factory=dict)

    def deliver(self, event, value, hours_ago):
        happened = self.age - (hours_ago or 0)
        if event in self.events:
            return "duplicate"
        if happened < 0:
            return "early"
        if happened * HOUR > WINDOW or self.age * HOUR > WINDOW + GRACE:
            return "late"
        self.events[event] = value
        return "recorded"

    @property
    def total(self):
        net = sum(max(-MAX, min(value, MAX)) for value in self.events.values())
        return float(max(0, min(net, UNIT_MAX)))


def enter(service, kind):
    name = next(NAMES)
    field = {"user": "user_id", "logged-in": "user_id", "session": "session_id"}
    ids = {} if kind == "request" else {field.get(kind, "cluster_id"): name}
    if kind == "logged-in":
        service.assign(kind, f"anon-{name}")
        ids["previous_id"] = f"anon-{name}"
    answer = service.assign(kind, **ids)
    ids.pop("previous_id", None)
    if kind in ("request", "switchback"):  # ageing a unit does not move it to an earlier slot
        ids["assignment_id"] = answer["assignment_id"]
    return Unit(ids, answer)


def stored_sums(store, kind):
    """Conversions, total and squares, by arm."""
    (table,) = keys_of(store, kind).reward_tables(0)
    cells = np.frombuffer(store.client.get(table) or b"", layout.REWARDS)
    names = "conversions", "totals", "squares"
    return np.array([[cells[name][arm::2].sum() for name in names] for arm in range(2)])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(values=events, steps=steps)
def test_the_tables_agree_with_a_ledger(service, shared_store, kind, values, steps):
    before = stored_sums(shared_store, kind)
    units = [enter(service, kind) for _ in range(PEOPLE)]
    for unit in units:
        age_unit(shared_store, kind, unit.answer["assignment_id"], unit.age * HOUR)
    for step in steps:
        if isinstance(step, tuple):
            unit, hours = units[step[0]], step[1]
            unit.age += hours
            age_unit(shared_store, kind, unit.answer["assignment_id"], hours * HOUR)
            continue
        items, expected = [], []
        for person, event, hours_ago in step:
            unit = units[person]
            item = {"experiment": kind, "event_id": event, "value": float(values[event])}
            if hours_ago and event % 2:
                item["ago"] = hours_ago * HOUR
            elif hours_ago:
                item["at"] = time.time() - hours_ago * HOUR
            items.append(item | unit.ids)
            status = unit.deliver(event, values[event], hours_ago)
            expected.append({"status": status, "arms": {kind: unit.answer["arm"]}})
        assert service.batch("/reward", items) == expected

    sums = defaultdict(lambda: np.zeros(3))
    for unit in units:
        sums[unit.answer["arm"]] += unit.total > 0, unit.total, unit.total**2
    added = stored_sums(shared_store, kind) - before
    assert added == approx(np.array([sums["a"], sums["b"]]), abs=1e-6)
