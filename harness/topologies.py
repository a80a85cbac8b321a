"""Redis under Sentinel, and Redis Cluster, on loopback."""

from contextlib import ExitStack, suppress

import redis

from banditd.server.redis_program import find_server
from harness.servers import Redis, Server, eventually, free_port

# Servers call each other from these addresses, so that a firewall can tell them from banditd.
SOURCES = "127.0.1"


class Group(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self.settings, self.nodes = folder, settings, []

    def add_node(self, **settings):
        folder = self.folder / f"node{len(self.nodes)}"
        folder.mkdir()
        source = f"{SOURCES}.{len(self.nodes) + 1}"
        settings |= {"bind_source_addr": source, "replica_announce_ip": "127.0.0.1"}
        settings |= {"protected_mode": "no"}  # for Redis 7.0, only 127.0.0.1 is local
        node = Redis(folder, repl_diskless_sync_delay=0, **self.settings, **settings)
        node.source, node.ports = source, [node.port, settings.get("cluster_port", node.port)]
        self.nodes.append(self.enter_context(node).start())
        return node

    def replicas_are_in_sync(self):
        infos = [node.client.info("replication") for node in self.nodes]
        links = [info["master_link_status"] for info in infos if info["role"] == "slave"]
        return links == ["up"] * self.replicas


class Replicated(Group):
    """A primary and its replicas."""

    def __init__(self, folder, replicas=1, **settings):
        super().__init__(folder, **settings)
        self.replicas = replicas

    def start(self):
        primary = self.add_node()
        for _ in range(self.replicas):
            self.add_node().client.replicaof("127.0.0.1", primary.port)
        eventually(self.replicas_are_in_sync)
        self.url = primary.url
        return self


class Sentinels(Replicated):
    """Three of them, over a primary and its replicas."""

    down_after = 1000

    def start(self):
        primary = super().start().nodes[0]
        ports = [free_port() for _ in range(3)]
        for port in ports:
            config = self.folder / f"sentinel-{port}.conf"
            config.write_text(
                f"port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {primary.port} 2\n"
                f"sentinel down-after-milliseconds main {self.down_after}\n"
                "sentinel failover-timeout main 3000\n"
                f"bind-source-addr {SOURCES}.100\nsentinel announce-ip 127.0.0.1\n"
                "protected-mode no\n"
            )
            self.enter_context(Server([find_server(), config, "--sentinel"], self.folder)).start()
        self.sentinels = [self.enter_context(redis.Redis("127.0.0.1", port)) for port in ports]
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in ports)}/main"
        eventually(self.is_settled)
        return self

    def is_settled(self):
        states = [sentinel.sentinel_master("main") for sentinel in self.sentinels]
        known = {(s["num-other-sentinels"], s["num-slaves"], s["flags"], s["port"]) for s in states}
        complete = len(known) == 1 and known.pop()[:3] == (2, self.replicas, "master")
        return complete and self.replicas_are_in_sync()

    def primary(self):
        port = self.sentinels[0].sentinel_master("main")["port"]
        return next(node for node in self.nodes if node.port == port)

    def fail_over(self):
        """A planned failover. Returns once it is announced."""
        leader = self.sentinels[0]
        old = leader.sentinel_get_master_addr_by_name("main")

        def start():
            with suppress(redis.ResponseError):  # until it has heard from a replica
                return leader.execute_command("SENTINEL", "FAILOVER", "main")

        eventually(start)
        eventually(lambda: leader.sentinel_get_master_addr_by_name("main") != old)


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
                cluster_announce_ip="127.0.0.1",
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

    def fail_over(self, primary, *how):
        """A planned failover; `how` may be FORCE or TAKEOVER."""
        infos = ((node, node.client.info("replication")) for node in self.nodes)
        replica = next(node for node, info in infos if info.get("master_port") == primary.port)
        cluster(replica, "FAILOVER", *how)
        eventually(lambda: replica in self.primaries())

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
