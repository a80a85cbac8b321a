"""A cluster's shards."""

from redis.asyncio import RedisCluster
from redis.asyncio.connection import AbstractConnection

from .connection import Connection
from .topology import BARE, DISCOVERY, LONGEST_SILENCE_MS, Topology, cancellable


class Cluster(Topology):
    def __init__(self, url: str) -> None:
        # Without full coverage, so that one dead shard does not take the others with it.
        self._cluster = RedisCluster.from_url(url, require_full_coverage=False, **DISCOVERY)
        # redis-py forgets these once it knows the nodes, all of whose addresses may change.
        in_url = self._cluster.nodes_manager.startup_nodes.values()
        self._in_url = [(node.host, int(node.port)) for node in in_url]

    def node_for(self, key: bytes) -> str:
        node = self._cluster.get_node_from_key(key.decode())
        assert node is not None
        return node.name

    def nodes(self) -> list[str]:
        return [node.name for node in self._cluster.get_primaries()]

    def new_connection(self, node: str) -> AbstractConnection:
        found = self._cluster.get_node(node_name=node)
        if found is None:
            raise ConnectionError(f"{node} has left the cluster")
        return found.connection_class(**(found.connection_kwargs | BARE))

    async def rediscover(self) -> bool:
        with cancellable():
            await self._cluster.nodes_manager.initialize(self._in_url)
        return False  # a shard that has lost a slot says so

    async def may_replace_primary(self, primary: Connection, now: float) -> bool:
        """One that hears from too few others stops by itself, but only after the node timeout."""
        (reply,) = await primary.exchange([("CLUSTER", "NODES")])
        nodes = [line.split() for line in reply.splitlines()] if isinstance(reply, bytes) else []
        pings = [int(node[4]) for node in nodes if b"master" in node[2] and len(node) > 8]
        unanswered = sum(0 < sent < 1000 * now - LONGEST_SILENCE_MS for sent in pings)
        return 0 < len(pings) <= 2 * unanswered

    async def close(self) -> None:
        for nodes in ("nodes_cache", "startup_nodes"):
            await self._cluster.nodes_manager.aclose(nodes)
        await self._cluster.aclose()
