from loadtests.chaos import Topology, run_chaos
from loadtests.ledger import VIOLATIONS


def test_one_of_each_fault_loses_nothing():
    found = run_chaos(Topology.SINGLE, faults=7, operations=10_000, replicas=0)
    assert found["degraded"] > 0 < found["503 from /reward"]
    assert not {name: found[name] for name in (*VIOLATIONS, "tracebacks logged") if found[name]}
