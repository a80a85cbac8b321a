"""Orders, refunds, retries and delays in any order, against a small model."""

import itertools
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pytest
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
PEOPLE, EVENTS, STEPS, ROUNDS = 6, 12, 8, 6
NAMES = map("id-{}".format, itertools.count())
AMOUNTS = [*map(Decimal, ["0", "0.1", "0.2", "0.3", "19.99", "99.99", "100", "250.5"])]


@dataclass
class Unit:
    ids: dict
    answer: dict
    age: float = 0  # in hours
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


def orders_and_refunds(rng):
    """Some units end at exactly 0, some below it, and some above their limit."""
    amounts = rng.choice([AMOUNTS, AMOUNTS[:4], AMOUNTS[-3:]])
    orders = rng.choices(amounts, k=rng.choice([EVENTS // 2, EVENTS - 3]))
    values = orders + [-value for value in rng.sample(orders, EVENTS - len(orders))]
    return rng.sample(values, EVENTS)


def delivery(rng, unit, value, event):
    """The request, and the status that the model expects."""
    item = {"event_id": event, "value": float(value), **unit.ids}
    hours_ago = rng.choice([None, None, 0.5, 3.5, 8.5])
    if hours_ago and rng.random() < 0.5:
        item["ago"] = hours_ago * HOUR
    elif hours_ago:
        item["at"] = time.time() - hours_ago * HOUR
    return item, unit.deliver(event, value, hours_ago)


@pytest.mark.parametrize("kind", KINDS)
def test_the_tables_agree_with_a_ledger(service, shared_store, kind):
    rng, everyone, seen = random.Random(kind), [], Counter()
    for _ in range(ROUNDS):
        units = [enter(service, kind) for _ in range(PEOPLE)]
        values = [orders_and_refunds(rng) for _ in units]
        everyone += units
        for _ in range(STEPS):
            for unit in units:
                hours = rng.choice([0, 0, 2, 6]) if unit.age else 0.1  # never at a limit's edge
                unit.age += hours
                age_unit(shared_store, kind, unit.answer["assignment_id"], hours * HOUR)

            items, expected = [], []
            for _ in range(rng.choice([1, 10, 60])):
                person, event = rng.randrange(PEOPLE), rng.randrange(EVENTS)
                unit = units[person]
                item, status = delivery(rng, unit, values[person][event], event)
                items.append(item | {"experiment": kind})
                expected.append({"status": status, "arms": {kind: unit.answer["arm"]}})
                seen.update([status, unit.total])
            assert service.batch("/reward", items) == expected

            sums = defaultdict(lambda: np.zeros(3))
            for unit in everyone:
                sums[unit.answer["arm"]] += unit.total > 0, unit.total, unit.total**2
            assert stored_sums(shared_store, kind) == approx(np.array([sums["a"], sums["b"]]))
    assert seen.keys() >= {"recorded", "duplicate", "late", "early", 0, UNIT_MAX}
    assert sum(service.arms(kind, "total").values()) == approx(sum(u.total for u in everyone))
