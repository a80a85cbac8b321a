"""Redis under Sentinel, and Redis Cluster, on loopback."""

from contextlib import ExitStack

import redis

from banditd.server.redis_program import find_server
from harness.servers import Redis, Server, eventually, free_port


class Group(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self.settings, self.nodes = folder, settings, []

    def add_node(self, **settings):
        folder = self.folder / f"node{len(self.nodes)}"
        folder.mkdir()
        node = Redis(folder, repl_diskless_sync_delay=0, **self.settings, **settings)
        self.nodes.append(self.enter_context(node).start())
        return node

    def replicas_are_in_sync(self):
        infos = [node.client.info("replication") for node in self.nodes]
        links = [info["master_link_status"] for info in infos if info["role"] == "slave"]
        return links == ["up"] * self.replicas


class Sentinels(Group):
    """A primary, two replicas and three Sentinels."""

    replicas = 2

    def start(self):
        primary = self.add_node()
        for _ in range(self.replicas):
            self.add_node().client.replicaof("127.0.0.1", primary.port)
        eventually(self.replicas_are_in_sync)
        ports = [free_port() for _ in range(3)]
        for port in ports:
            config = self.folder / f"sentinel-{port}.conf"
            config.write_text(
                f"port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {primary.port} 2\n"
                "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
            )
            self.enter_context(Server([find_server(), config, "--sentinel"], self.folder)).start()
        self.sentinels = [self.enter_context(redis.Redis("127.0.0.1", port)) for port in ports]
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in ports)}/main"
        eventually(self.is_settled)
        return self

    def is_settled(self):
        states = [sentinel.sentinel_master("main") for sentinel in self.sentinels]
        known = {(s["num-other-sentinels"], s["num-slaves"], s["flags"], s["port"]) for s in states}
        return (
            len(known) == 1 and known.pop()[:3] == (2, 2, "master") and self.replicas_are_in_sync()
        )

    def primary(self):
        port = self.sentinels[0].sentinel_master("main")["port"]
        return next(node for node in self.nodes if node.port == port)


class Cluster(Group):
    """Three shards, each with `replicas_each` replicas."""

    def __init__(self, folder, replicas_each=0, **settings):
        super().__init__(folder, **settings)
        self.replicas = 3 * replicas_each

    def start(self):
        buses = [free_port() for _ in range(3 + self.replicas)]
        for bus in buses:
            node = self.add_node(
                cluster_enabled="yes",
                cluster_port=bus,
                cluster_node_timeout=1500,
                cluster_require_full_coverage="no",
                cluster_replica_validity_factor=0,
            )
            node.id = cluster(node, "MYID").decode()
            cluster(node, "MEET", "127.0.0.1", self.nodes[0].port, buses[0])
        for number, node in enumerate(self.nodes[:3]):
            cluster(node, "ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
        eventually(self.all_agree)
        for number, node in enumerate(self.nodes[3:]):
            cluster(node, "REPLICATE", self.nodes[number % 3].id)
        eventually(self.is_settled)
        self.url = self.nodes[0].url
        return self

    def all_agree(self):
        owners = [
            sorted((s[0], s[1], s[2][1]) for s in cluster(node, "SLOTS")) for node in self.nodes
        ]
        views = [cluster(node, "NODES") for node in self.nodes]
        return (
            all(view.count(b" connected") == len(self.nodes) for view in views)
            and not any(b"fail" in view or b"handshake" in view for view in views)
            and all(b"cluster_state:ok" in cluster(node, "INFO") for node in self.nodes)
            and sum(last - first + 1 for first, last, _ in owners[0]) == 16384
            and owners.count(owners[0]) == len(owners)
        )

    def is_settled(self):
        return self.all_agree() and self.replicas_are_in_sync()

    def owner_of(self, key):
        slot = redis.crc.key_slot(key.encode())
        port = next(s[2][1] for s in cluster(self.nodes[0], "SLOTS") if s[0] <= slot <= s[1])
        return next(node for node in self.nodes if node.port == port)

    def primaries(self):
        return [node for node in self.nodes if node.client.info("replication")["role"] == "master"]

    def move_slot_of(self, key):
        """Reshard it to another primary, in the steps that redis-cli takes."""
        slot, source = redis.crc.key_slot(key.encode()), self.owner_of(key)
        target = next(node for node in self.primaries() if node is not source)
        cluster(target, "SETSLOT", slot, "IMPORTING", source.id)
        cluster(source, "SETSLOT", slot, "MIGRATING", target.id)
        while keys := cluster(source, "GETKEYSINSLOT", slot, 1000):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 10_000)
        for node in (target, source):
            cluster(node, "SETSLOT", slot, "NODE", target.id)


def cluster(node, *words):
    """The raw reply to a CLUSTER command."""
    return node.client.execute_command("CLUSTER", *words)
