"""What is stored, and that all of it can be erased."""

import asyncio

import numpy as np

from banditd.redis_client.client import RedisClient, RedisSettings
from banditd.store import layout
from banditd.store.periods import NextPeriod, open_period, read_header
from banditd.traffic.hashing import unit_key
from harness.builders import REVENUE, experiment, users
from harness.time_travel import keys_of, pass_time, prefix_of

EXPERIMENTS = {name: experiment(metrics=["click", REVENUE]) for name in ("e", "crowded")}


def test_deleting_leaves_no_key_of_any_kind(leakproof, store):
    shared = {"metrics": [REVENUE], "segments": ["keen"], "policy": "fixed"}
    switchback = experiment(unit="cluster", switch_every="30d", **shared)
    leakproof.put_config({"users": experiment(**shared), "slots": switchback})
    for name in ("users", "slots"):
        ids = {"user_id": "account", "previous_id": "anon", "cluster_id": "c"}
        leakproof.assign(name, segments=["keen"], **ids)
        assert leakproof.reward(name, value=500, event_id=1, **ids)["status"] == "recorded"
    leakproof.post("/withdraw", {"experiment": "users", "user_id": "slow", "asked_ago": 1})
    kinds = {key.split(b":")[2].rstrip(b"01") for key in store.client.keys("*}:?*:*")}
    assert kinds >= {b"u", b"e", b"c", b"s", b"units", b"rewards"}


def test_a_bar_from_before_the_unit_changed_is_deleted_too(leakproof, store):
    leakproof.put_config({"e": experiment()})
    leakproof.post("/withdraw", {"experiment": "e", "user_id": "slow", "asked_ago": 1})
    leakproof.put_config({"e": experiment(unit="session")}).raise_for_status()
    assert store.client.keys("*}:u:*")


def test_forgetting_works_through_many_events_and_spares_the_neighbours(service, shared_store):
    store = shared_store
    service.assign("crowded", "whale")
    unit = unit_key("crowded", "whale")
    events = layout.hash_key(*keys_of(store, "crowded").event_hashes, unit)
    neighbour = unit[:-1] + bytes([unit[-1] ^ 1])
    fields = [each + b"\0" + n.to_bytes(8) for each in (unit, neighbour) for n in range(10_000)]
    store.client.hset(events, mapping=dict.fromkeys(fields, b""))
    store.client.config_resetstat()
    assert service.admin("POST", "/forget", json={"user_id": "whale"}).is_success
    assert store.client.info("commandstats")["cmdstat_hscan"]["calls"] > 20
    assert set(store.client.hkeys(events)) == set(fields[10_000:])


def test_a_user_is_one_field_and_an_order_two_more(service, shared_store):
    store = shared_store
    service.assign_all("e", users(50))
    service.reward_all("e", users(50))
    service.reward_all("e", users(10), metric="revenue", value=5, event_id=1)
    hashes = map(store.client.hgetall, store.client.keys(prefix_of(store, "e") + "?:*"))
    sizes = [(len(field), len(value)) for each in hashes for field, value in each.items()]
    assert sorted(sizes) == [(8, 13)] * 50 + [(9, 8)] * 10 + [(17, 0)] * 10


def test_the_next_period_pulls_starts_in_the_future_back(serve, store):
    service = serve({"e": experiment()})
    service.assign("e", "u")
    keys = keys_of(store, "e")
    service.stop()
    pass_time(store, "e", -86_400)

    async def open_next():
        redis = RedisClient(RedisSettings(store.url, timeout=10), lambda _: None)
        header = await read_header(redis, keys)
        period = NextPeriod(header.revision, [0.5] * 2, [True] * 2, False, 0, [0], False, False)
        opened = await open_period(redis, keys, header, period)
        await redis.close()
        return opened

    header = asyncio.run(open_next())
    starts = np.frombuffer(store.client.get(keys.periods), layout.PERIOD)["start"]
    assert max(*starts, header.start, header.first_unit_at) <= header.now
    assert list(starts) == sorted(starts)
