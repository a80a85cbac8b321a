"""Making an experiment or its units older, by writing to its store."""

import json

import numpy as np

from banditd.store import layout


def _record(store, name):
    return json.loads(store.client.hget("banditd:{catalog}:entries", name))


def prefix_of(store, name):
    return f"banditd:{{{_record(store, name)['store_id']}}}:"


def keys_of(store, name, lifetime=0):
    record = _record(store, name)
    return layout.Keys(record["store_id"], len(record["segments"]), lifetime)


def pass_time(store, name, seconds):
    """End its current period, and move all of its periods into the past."""
    keys = keys_of(store, name)

    def shift(transaction):
        periods = np.frombuffer(transaction.get(keys.periods), layout.PERIOD).copy()
        header = transaction.hgetall(keys.header)
        cells = np.frombuffer(header[layout.WEIGHTS_FIELD.encode()], layout.WEIGHTS)
        first_cell = int(header[b"first_cell"]) + len(cells)
        now = float("{}.{:06}".format(*transaction.time()))
        periods = np.append(periods, periods[-1:])
        periods[-1]["start"], periods[-1]["first_cell"] = now, first_cell
        periods["start"] -= seconds
        changes = {"period": len(periods), "first_cell": first_cell, "start": now - seconds}
        changes["units_before"] = sum(int(v) for k, v in header.items() if k.startswith(b"units:"))
        changes["first_unit_at"] = float(header.get(b"first_unit_at", now)) - seconds
        transaction.multi()
        transaction.set(keys.periods, periods.tobytes())
        transaction.append(keys.cell_weights, cells.tobytes())
        transaction.hset(keys.header, mapping=changes)

    store.client.transaction(shift, keys.header)


def age_unit(store, name, assignment_id, seconds):
    """Make one unit have entered this much earlier."""
    unit = bytes.fromhex(assignment_id)
    patterns = keys_of(store, name).unit_hashes + keys_of(store, name, lifetime=1).unit_hashes
    (key,) = (key for key in layout.hash_keys(patterns, [unit]) if store.client.hexists(key, unit))
    record = np.frombuffer(store.client.hget(key, unit), layout.UNIT).copy()
    hundredths = int.from_bytes(record["time"].tobytes(), "little") - round(100 * seconds)
    record["time"] = hundredths.to_bytes(layout.UNIT["time"].itemsize, "little")
    store.client.hset(key, unit, record.tobytes())
