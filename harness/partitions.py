"""Cutting a Redis off from the other servers while banditd still reaches it. It needs nftables."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness.servers import Redis
from harness.topologies import SOURCES


def enter_own_network() -> None:
    """Run this program again with a loopback of its own, so that no rule touches the machine's."""
    if os.environ.get("IN_OWN_NETWORK"):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    command = ["unshare", "--net", "--map-root-user", sys.executable, *sys.orig_argv[1:]]
    os.execvpe("unshare", command, os.environ | {"IN_OWN_NETWORK": "1"})


@contextmanager
def cut_off(node: Redis) -> Iterator[None]:
    assert os.environ.get("IN_OWN_NETWORK"), "call enter_own_network first"
    ports = "{" + ", ".join(map(str, set(node.ports))) + "}"
    rules = f"""table ip partition {{
        chain input {{
            type filter hook input priority 0
            ip saddr {SOURCES}.0/24 tcp dport {ports} drop
            ip daddr {SOURCES}.0/24 tcp sport {ports} drop
            ip saddr {node.source} drop
            ip daddr {node.source} drop
        }}
    }}"""
    subprocess.run(["nft", "--file", "-"], input=rules, text=True, check=True)
    try:
        yield
    finally:
        subprocess.run(["nft", "delete", "table", "ip", "partition"], check=True)
