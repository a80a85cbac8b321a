import asyncio
import gc
import re
import signal

import pytest
import redis
import trustme

from banditd.errors import StoreUnavailableError
from banditd.redis_client.calls import Call
from banditd.redis_client.client import RedisClient, topology_of
from banditd.redis_client.connection import Connection
from banditd.redis_client.primary import PROBE
from banditd.redis_client.settings import RedisSettings
from banditd.redis_client.topology import ONLY_NODE
from harness.builders import REVENUE, experiment, users
from harness.relay import Relay
from harness.servers import ROOT, eventually, free_port
from harness.time_travel import prefix_of
from harness.topologies import Cluster, Sentinels, cluster

MANY = {f"e{number}": experiment(metrics=["click", REVENUE]) for number in range(20)}


def statuses(service, user):
    items = [{"experiment": name, "user_id": user} for name in MANY]
    return {answer["experiment"]: answer["status"] for answer in service.batch("/assign", items)}


def use_everything(service):
    assert set(statuses(service, "u1").values()) == {"new"}
    assert len(service.reward(None, "u1", metric="revenue", value=1, event_id=1)["arms"]) == len(
        MANY
    )
    assert service.assign("e0", "account", previous_id="u1")["status"] == "returning"
    assert service.admin("GET", "/experiments/e0/units").text.count("\n") == 2
    assert len(
        service.admin("POST", "/forget", json={"user_id": "u1"}).json()["experiments"]
    ) == len(MANY)
    assert not service.reconfigure({name: MANY[name] for name in list(MANY)[1:]})
    assert service.admin("DELETE", "/experiments/e0").status_code == 200
    assert not service.reconfigure(MANY)
    assert [service.report(name)["units"] for name in ("e0", "e1")] == [0, 1]


@pytest.fixture
def shards(stack, tmp_path):
    return stack.enter_context(Cluster(tmp_path, appendonly="yes")).start()


def keys_by_experiment(shards):
    catalog = shards.owner_of("{catalog}")
    return {name: prefix_of(catalog, name) for name in MANY}


def test_a_cluster_is_found_from_a_plain_url_and_can_be_resharded(shards, make_banditd):
    service = make_banditd(MANY, redis_url=shards.url).serve()
    use_everything(service)
    assert all(node.client.dbsize() for node in shards.nodes)
    first = service.assign_all("e1", users(500, "before"))
    for key in (keys_by_experiment(shards)["e1"], "{catalog}"):
        shards.move_slot_of(key)
    assert service.assign_all("e1", list(first)) == {
        u: a | {"status": "returning"} for u, a in first.items()
    }
    assert service.report("e1")["units"] == 501
    assert '"level":"error"' not in service.log


def test_a_shard_that_is_down_degrades_only_its_experiments(shards, make_banditd):
    service = make_banditd(MANY, redis_url=shards.url).serve()
    victim = next(node for node in shards.nodes[1:] if node is not shards.owner_of("{catalog}"))
    lost = {
        name for name, key in keys_by_experiment(shards).items() if shards.owner_of(key) is victim
    }
    expected = {name: "degraded" if name in lost else "new" for name in MANY}
    victim.stop(signal.SIGKILL)
    assert statuses(service, "u1") == expected
    assert statuses(make_banditd(redis_url=shards.url).serve(), "u2") == expected
    victim.start()
    eventually(lambda: set(statuses(service, "u1").values()) == {"returning"})


def test_a_cluster_is_found_again_when_every_node_has_a_new_address(
    stack, make_redis, make_banditd
):
    def node():
        return make_redis(cluster_enabled="yes", cluster_port=free_port(), appendonly="yes").start()

    first = node()
    cluster(first, "ADDSLOTSRANGE", 0, 16383)
    first.client.config_set("cluster-announce-ip", "127.0.0.1")
    eventually(lambda: b"cluster_state:ok" in cluster(first, "INFO"))
    address = stack.enter_context(Relay(first.port))
    service = make_banditd(MANY, redis_url=address.url).serve()
    service.assign("e0", "u1")
    first.stop()
    address.target = node().port
    eventually(lambda: service.assign("e0", "u1")["status"] == "returning")


def test_a_slot_that_has_moved_to_nobody_is_an_outage_and_no_bug(shards):
    async def check():
        client = RedisClient(RedisSettings(shards.url), lambda seconds: None)
        await client.inspect()
        source = shards.owner_of("{k}")
        target = next(node for node in shards.nodes if node is not source)
        slot = redis.crc.key_slot(b"{k}")
        cluster(source, "SETSLOT", slot, "NODE", target.id)
        cluster(target, "DELSLOTS", slot)
        for _ in range(10):
            with pytest.raises(StoreUnavailableError):
                await client.call(Call(PROBE, [b"{k}"]))
        await client.close()

    asyncio.run(check())


def test_after_a_sentinel_failover_every_confirmed_write_is_there(stack, tmp_path, make_banditd):
    group = stack.enter_context(Sentinels(tmp_path, replicas=2)).start()
    service = make_banditd(MANY, redis_url=group.url).serve()
    use_everything(service)
    first = service.assign_all("e2", users(200, "before"))
    group.primary().stop(signal.SIGKILL)
    eventually(lambda: service.assign("e2", "after")["status"] != "degraded", seconds=60)
    eventually(
        lambda: (
            service.assign_all("e2", list(first))
            == {u: a | {"status": "returning"} for u, a in first.items()}
        )
    )


def test_a_promoted_replica_is_used_before_the_failover_is_over(stack, tmp_path):
    group = stack.enter_context(Sentinels(tmp_path)).start()

    async def check():
        topology = topology_of(group.url)
        assert not await topology.rediscover()
        group.fail_over()
        assert await topology.rediscover()
        await topology.close()

    asyncio.run(check())


async def turns_that_survive_cancelling(work):
    """Cancel it after one turn of the event loop, then after two, and so on."""
    survived = []
    for turns in range(1, 40):
        task = asyncio.create_task(work())
        for _ in range(turns):
            await asyncio.sleep(0)
        if task.cancel():
            await asyncio.wait([task])
            survived += [] if task.cancelled() else [turns]
    return survived


@pytest.mark.parametrize("kind", [Sentinels, Cluster])
def test_shutdown_can_interrupt_the_search_for_primaries_at_any_point(stack, tmp_path, kind):
    url = stack.enter_context(kind(tmp_path)).start().url

    async def check():
        client = RedisClient(RedisSettings(url), lambda seconds: None)
        await client.inspect()
        assert await turns_that_survive_cancelling(client.rediscover) == []
        await client.close()

    asyncio.run(check())


@pytest.mark.parametrize("sentinel", [False, True])
def test_a_deadline_can_interrupt_a_call_at_any_point(stack, tmp_path, store, sentinel):
    url = stack.enter_context(Sentinels(tmp_path)).start().url if sentinel else store.url

    async def check():
        topology = topology_of(f"{url}?socket_timeout=5")

        async def connect_and_ping():
            connection = Connection(lambda: topology.new_connection(ONLY_NODE), seconds=30)
            try:
                await connection.exchange([("PING",)])
            finally:
                await connection.close()

        assert await turns_that_survive_cancelling(connect_and_ping) == []
        await topology.close()

    asyncio.run(check())


def test_work_that_fails_after_a_page_has_stopped_waiting_logs_no_traceback(store, caplog):
    async def fail_late():
        await asyncio.sleep(0.05)
        raise StoreUnavailableError("timed out")

    async def check():
        client = RedisClient(RedisSettings(store.url, timeout=0), lambda seconds: None)
        with pytest.raises(TimeoutError):
            await client.within_timeout(fail_late())
        await asyncio.sleep(0.1)

    asyncio.run(check())
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_write_that_no_replica_confirms_is_not_acknowledged(store, serve):
    service = serve(MANY)
    service.assign("e0", "u1")
    careful = serve(environment={"BANDITD_REDIS_REPLICAS": "1", "BANDITD_REDIS_TIMEOUT": "0.4"})
    for _ in range(2):  # the second is a duplicate, and still has no replica
        assert (
            careful.http.post("/reward", json={"experiment": "e0", "user_id": "u1"}).status_code
            == 503
        )
    assert careful.assign("e0", "stranger")["status"] == "degraded"
    assert not careful.get("/readyz")["redis"]["well"]


def test_tls_with_the_documented_acl_user(make_redis, make_banditd, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    pem = tmp_path / "own.pem"
    store = make_redis(
        tls_port=port, tls_cert_file=pem, tls_key_file=pem, tls_auth_clients="no"
    ).start()
    guide = (ROOT / "docs/operations.md").read_text()
    store.client.execute_command(*re.search(r"ACL SETUSER.*", guide)[0].split())
    url = f"rediss://banditd:PASSWORD@localhost:{port}"
    use_everything(make_banditd(MANY, redis_url=f"{url}?ssl_ca_certs={tmp_path}/ca.pem").serve())
    assert store.client.acl_log() == []

    untrusting = make_banditd(MANY, redis_url=url).start()
    eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in untrusting.log)
