"""Making an experiment older, by writing to its store."""

import json

import numpy as np

from banditd.store import layout


def prefix_of(store, name):
    entry = json.loads(store.client.hget("banditd:{catalog}:entries", name))
    return f"banditd:{{{entry['store_id']}}}:"


def pass_time(store, name, seconds):
    """End its current period, and move all of its periods into the past."""
    prefix = prefix_of(store, name)

    def shift(transaction):
        periods = np.frombuffer(transaction.get(prefix + "periods"), layout.PERIOD).copy()
        head = transaction.hgetall(prefix + "head")
        plan = np.frombuffer(head[b"plan"], layout.WEIGHTS)
        first_cell = int(head[b"first_cell"]) + len(plan)
        now = float("{}.{:06}".format(*transaction.time()))
        periods = np.append(periods, periods[-1:])
        periods[-1]["start"], periods[-1]["first_cell"] = now, first_cell
        periods["start"] -= seconds
        changes = {"period": len(periods), "first_cell": first_cell, "start": now - seconds}
        changes["units_before"] = sum(int(v) for k, v in head.items() if k.startswith(b"units:"))
        changes["first_unit_at"] = float(head.get(b"first_unit_at", now)) - seconds
        transaction.multi()
        transaction.set(prefix + "periods", periods.tobytes())
        transaction.append(prefix + "plan", plan.tobytes())
        transaction.hset(prefix + "head", mapping=changes)

    store.client.transaction(shift, prefix + "head")
