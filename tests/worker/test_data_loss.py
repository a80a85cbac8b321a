import pytest

from harness.builders import experiment, users
from harness.servers import eventually
from harness.time_travel import prefix_of

EXPERIMENTS = {"e": experiment(policy="fixed"), "idle": experiment(), "empty": experiment()}


def alarms(service):
    return {name for name in EXPERIMENTS if service.report(name)["checks"]["data_loss"]}


def test_a_flush_is_reported_until_an_operator_clears_it_and_pages_go_on(serve, store):
    service = serve()
    service.put_config(EXPERIMENTS)
    for name in ("e", "idle"):
        service.assign(name, "u1")
    store.client.flushall()
    assert service.assign("e", "u1")["status"] == "new"
    assert alarms(service) == {"e", "idle"}
    assert '"event":"data_loss"' in service.log
    assert service.get("/config")["experiments"]["e"]["window"] == "1d"

    service.stop()
    health = service.serve().get("/readyz")
    assert (health["data_loss"], "lost data of e, idle." in health["warnings"][0]) == (True, True)
    cleared = service.admin("DELETE", "/data-loss", params={"experiment": "e"})
    assert (cleared.json(), alarms(service)) == ({"cleared": ["e"]}, {"idle"})
    assert service.admin("DELETE", "/data-loss").json() == {"cleared": ["(catalog)", "idle"]}
    assert (service.get("/readyz")["data_loss"], alarms(service)) == (False, set())


def test_the_last_write_is_missed_even_if_others_follow_at_once_and_only_once(serve, store):
    service, other = serve(EXPERIMENTS), serve()
    header = prefix_of(store, "e") + "head"
    before = store.client.dump(header)
    other.assign("e", "lost1")
    service.assign("e", "lost2")
    store.client.restore(header, 0, before, replace=True)
    service.assign_all("e", users(5))
    eventually(lambda: service.get("/readyz")["data_loss"])
    assert alarms(service) == alarms(other) == {"e"}
    service.admin("DELETE", "/data-loss")
    other.assign("e", "later")
    assert alarms(other) == set()


def test_deleting_an_experiment_is_no_loss_to_other_workers(serve):
    service, other = serve(), serve()
    service.put_config(EXPERIMENTS)
    eventually(lambda: other.get("/readyz")["config_version"])
    other.assign("e", "u1")
    service.put_config({})
    service.admin("DELETE", "/experiments/e")
    service.put_config(EXPERIMENTS)
    assert alarms(other) == set()


@pytest.mark.parametrize("remembered", [True, False])
def test_a_catalog_that_goes_back_alone_strands_no_experiment(serve, store, remembered):
    """As when only the catalog's shard of a cluster fails over."""
    service = serve()
    service.put_config(EXPERIMENTS)
    old = {key: store.client.dump(key) for key in store.client.keys("*{catalog}*")}
    service.put_config({"e": experiment(arms=["a", "b", "c"], segments=["s"])})
    service.assign_all("e", users(30), segments=["s"])
    if not remembered:
        service.stop()
    with store.client.pipeline() as at_once:
        for key, value in old.items():
            at_once.restore(key, 0, value, replace=True)
        at_once.execute()
    if not remembered:
        service.serve()
    eventually(lambda: len(service.get("/experiments")["experiments"][0]["arms"]) == 3)
    eventually(lambda: '"event":"data_loss"' in service.log)
    eventually(lambda: service.get("/readyz")["config_version"] == (3 if remembered else 1))
    assert {receipt["status"] for receipt in service.reward_all("e", users(30))} == {"recorded"}
    assert service.assign("e", "stranger")["status"] == "new"
    assert list(service.arms("e", "units")) == ["a", "b", "c" if remembered else "lost-2"]
    assert service.report("e")["units"] == 31


def test_a_catalog_that_an_older_worker_has_put_back_is_put_back_again(serve, store):
    service = serve(EXPERIMENTS)
    service.edit("PUT", "new", experiment())
    with store.client.pipeline() as at_once:
        at_once.hdel("banditd:{catalog}:entries", "new")
        at_once.delete("banditd:{catalog}:header", "banditd:{catalog}:changes")
        at_once.hset("banditd:{catalog}:header", mapping={"format": 1, "version": 2, "stamp": "ab"})
        at_once.execute()
    assert service.edit("GET", "new").is_success
    assert "The catalog had gone back" in service.get("/readyz")["warnings"][0]
