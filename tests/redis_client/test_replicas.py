import json
import signal
import time

import pytest

from banditd.errors import StoreUnfitError
from banditd.redis_client.quorum import Quorum
from banditd.redis_client.server_info import parse_info
from harness.builders import experiment
from harness.ledger import EXPERIMENTS as LEDGER
from harness.ledger import VIOLATIONS, audit, clients_of
from harness.relay import Relay
from harness.servers import eventually
from harness.time_travel import prefix_of
from harness.topologies import Replicated, Sentinels

EXPERIMENTS = {"e": experiment()}
VISIT = {"experiment": "e", "user_id": "u1"}
DEFAULTS = {"BANDITD_ALLOW_VOLATILE_REDIS": "", "BANDITD_REDIS_TIMEOUT": "2"}
QUORUM = "banditd:{node0}:replicas"


@pytest.fixture
def pair(stack, tmp_path):
    return stack.enter_context(Replicated(tmp_path)).start()


def waits(service):
    return service.get("/readyz")["waits_for_replicas"]


def warnings(service):
    return " ".join(service.get("/readyz")["warnings"])


def is_acknowledged(service):
    return service.http.post("/reward", json=VISIT).is_success


def move_the_wait(primary, seconds):
    quorum = eventually(lambda: (q := json.loads(primary.client.get(QUORUM)))["short_since"] and q)
    moved = quorum | {"short_since": time.time() + seconds, "unsettled_until": 0}
    primary.client.set(QUORUM, json.dumps(moved))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_primary_that_loses_its_replica_waits_and_then_goes_on_alone(pair, make_banditd, how):
    def serve():
        return make_banditd(EXPERIMENTS, redis_url=pair.url, environment=DEFAULTS).serve()

    (primary, replica), service = pair.nodes, serve()
    eventually(lambda: waits(service))
    first = service.assign("e", "u1")
    replica.process.send_signal(how)
    assert not is_acknowledged(service)
    answer = service.assign("e", "u1")
    assert (answer["arm"], answer["status"]) == (first["arm"], "degraded")
    eventually(lambda: "Too few replicas" in warnings(service))

    move_the_wait(primary, 600)  # however slowly the next one starts
    latecomer = serve()
    assert not is_acknowledged(latecomer)
    move_the_wait(primary, -20)
    eventually(lambda: is_acknowledged(service) and is_acknowledged(latecomer))
    assert "acknowledges writes alone" in warnings(service)

    replica.process.send_signal(signal.SIGCONT)
    if how == signal.SIGKILL:
        replica.start().client.replicaof("127.0.0.1", primary.port)
    eventually(lambda: waits(service))
    assert warnings(service) == ""


def test_a_full_redis_with_a_replica_still_forgets_and_knows_its_users(pair, make_banditd):
    service = make_banditd(EXPERIMENTS, redis_url=pair.url).serve()
    eventually(lambda: waits(service))
    first = service.assign("e", "u1")
    pair.nodes[0].client.config_set("maxmemory", 1)
    assert service.assign("e", "u1") == first | {"status": "returning"}
    assert service.admin("POST", "/forget", json={"user_id": "u1"}).json() == {"experiments": ["e"]}


@pytest.mark.parametrize("replicas", ["", "1"])
def test_where_wait_is_refused_it_serves_and_says_so(pair, make_banditd, replicas):
    pair.nodes[0].client.execute_command("ACL", "SETUSER", "default", "-wait")
    environment = {"BANDITD_REDIS_REPLICAS": replicas}
    service = make_banditd(EXPERIMENTS, redis_url=pair.url, environment=environment).serve()
    assert service.assign("e", "u1")["status"] == "new"
    assert service.reward("e", "u1")["status"] == "recorded"
    assert warnings(service) == "Redis refuses WAIT, so a failover can lose acknowledged writes."
    assert service.get("/readyz")["redis"]["well"]
    assert "few replicas" not in service.log


def test_a_failover_behind_a_stable_address_is_followed(stack, pair, make_banditd):
    old, new = pair.nodes
    address = stack.enter_context(Relay(old.port))
    service = make_banditd(EXPERIMENTS, redis_url=address.url).serve()
    service.assign("e", "u1")
    old.client.execute_command("FAILOVER")
    eventually(lambda: new.client.info("replication")["role"] == "master")
    address.target = new.port
    eventually(lambda: is_acknowledged(service))
    assert sum(service.arms("e", "conversions").values()) == 1
    assert not service.get("/readyz")["data_loss"]


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_planned_sentinel_failover_loses_nothing(stack, tmp_path, make_banditd, replicas):
    group = stack.enter_context(Sentinels(tmp_path, replicas))
    group.down_after = 10_000  # so that a busy machine causes no second failover
    service = make_banditd(LEDGER, redis_url=group.start().url, environment=DEFAULTS).serve()
    eventually(lambda: waits(service))
    with clients_of([service]) as clients:
        eventually(lambda: all(client.rewards for client in clients))
        group.fail_over()
        time.sleep(1)
        before = sum(len(client.units) for client in clients)
        eventually(lambda: sum(len(client.units) for client in clients) > before)
    found = audit(service, clients)
    assert not {name: found[name] for name in VIOLATIONS if found[name]}
    assert not service.get("/readyz")["data_loss"]


def test_an_address_that_moves_only_after_the_wait_is_followed_too(stack, pair, make_banditd):
    old, new = pair.nodes
    address = stack.enter_context(Relay(old.port))
    service = make_banditd(EXPERIMENTS, redis_url=address.url, environment=DEFAULTS).serve()
    service.assign("e", "u1")
    new.client.replicaof("NO", "ONE")
    move_the_wait(old, -20)
    eventually(lambda: "alone" in warnings(service))
    address.target = new.port
    eventually(lambda: any(c["cmd"] == "evalsha" for c in new.client.client_list()))


def test_a_worker_that_wrote_nothing_itself_notices_a_loss_despite_a_replica(pair, make_banditd):
    primary = pair.nodes[0]
    service = make_banditd(EXPERIMENTS, redis_url=pair.url).serve()
    for user in ("u1", "u2"):
        service.assign("e", user)
    service.stop()
    assert not service.serve().report("e")["checks"]["data_loss"]
    primary.client.hset(prefix_of(primary, "e") + "head", "writes", 1)
    assert service.report("e")["checks"]["data_loss"]


@pytest.mark.parametrize(
    ("confirming", "following", "seconds_refused"),
    [
        ("1" * 5 + "0" * 60, None, 20),
        ("2" * 5 + "1" * 60, None, 3),
        ("2" * 5 + "11" + "0" * 60, None, 20),
        (("1" * 2 + "0" * 17) * 4, None, 17 + 3 * 5),
        ("1" * 5 + "0" * 30 + "1" * 70 + "0" * 30, None, 40),
        ("0" * 90, "1" * 90, 20),
    ],
    ids=["the last", "one of two", "both", "flapping", "twice", "always too slow"],
)
def test_how_long_a_missing_replica_stops_writes(confirming, following, seconds_refused):
    quorum, refused = Quorum(replication_id="id"), 0
    for second, counts in enumerate(zip(confirming, following or confirming, strict=True), 1):
        quorum = quorum.after(second, "id", *map(int, counts))
        refused += quorum.size > int(counts[0])
    assert refused == seconds_refused


def test_an_empty_store_is_not_set_up_on_a_redis_that_forgets(store, serve, make_banditd):
    refused = make_banditd(EXPERIMENTS, redis_url=store.url, environment=DEFAULTS).start()
    assert refused.process.wait(60) == 1
    assert "appendonly yes" in refused.log
    assert "BANDITD_ALLOW_VOLATILE_REDIS=true" in refused.log
    assert store.client.dbsize() == 0
    serve(EXPERIMENTS).stop()
    assert serve(environment=DEFAULTS).assign("e", "u1")["status"] == "new"


def test_a_redis_that_hides_its_memory_limit_is_not_taken_to_have_none():
    with pytest.raises(StoreUnfitError, match="allkeys-lru"):
        parse_info(b"redis_version:7.1.0\r\nmaxmemory_policy:allkeys-lru\r\n")
    hidden = parse_info(b"redis_version:7.1.0\r\nmaxmemory_policy:volatile-lru\r\n")
    assert (hidden.eviction_policy, hidden.volatile) == ("volatile-lru", False)
