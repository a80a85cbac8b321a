from harness.faults import Topology, run_chaos
from harness.ledger import EXPERIMENTS, VIOLATIONS, audit, clients_of
from harness.servers import eventually


def test_one_of_each_fault_loses_nothing():
    found = run_chaos(Topology.SINGLE, faults=7, operations=10_000)
    assert found["degraded"] > 0 < found["503 from /reward"]
    assert not {name: found[name] for name in (*VIOLATIONS, "tracebacks logged") if found[name]}


def test_the_audit_notices_lost_units(serve, store):
    service = serve(EXPERIMENTS)
    with clients_of([service]) as clients:
        eventually(lambda: all(client.rewards for client in clients))
    store.client.delete(*store.client.keys("*}:u:1*"))
    found = audit(service, clients)
    assert (
        min(found["users lost"], found["rewards lost"], found["counts that differ from the units"])
        > 0
    )
