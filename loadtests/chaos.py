"""Clients keep a ledger while processes are killed, frozen and cut off; then it is audited."""

import sys
from typing import Annotated

import typer

from harness.faults import Topology, run_chaos
from harness.ledger import VIOLATIONS
from harness.partitions import enter_own_network
from loadtests.rig import print_markdown


def main(
    topology: Topology = Topology.SINGLE,
    faults: Annotated[int, typer.Option(help="At least this many.")] = 100,
    operations: Annotated[int, typer.Option(help="At least this many.")] = 1_000_000,
    replicas: Annotated[int, typer.Option(min=1, help="Of each primary.")] = 1,
) -> None:
    """Exits with 1 if anything was lost, counted twice or moved."""
    if topology is not Topology.SINGLE:
        enter_own_network()
    found = run_chaos(topology, faults, operations, replicas)
    names = dict.fromkeys(["faults", "operations", *VIOLATIONS, *sorted(+found)])
    print_markdown([topology, "Count"], ([name, f"{found[name]:,}"] for name in names))
    sys.exit(any(found[name] for name in VIOLATIONS))


if __name__ == "__main__":
    typer.run(main)
