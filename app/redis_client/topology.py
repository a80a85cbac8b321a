"""Where Redis is: one server, a primary that Sentinels name, or a cluster's shards."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool, RedisCluster
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel as SentinelClient
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

ONLY_NODE = "Redis"  # its name, where there is one primary
SENTINEL_PORT = 26379
LONGEST_SILENCE_MS = 3_000  # Sentinels ping every second
TAGS_TO_TRY = 200_000  # these reach every slot

# The client keeps its own deadlines and decides what is safe to send again.
BARE: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": None,
    "retry": Retry(NoBackoff(), 0),
    "driver_info": None,  # it would send CLIENT SETINFO, which Redis 7.0 lacks and ACLs must allow
}
DISCOVERY: dict[str, Any] = BARE | {"socket_timeout": 1, "socket_connect_timeout": 1}


class Topology:
    """One server. A node is a primary's name."""

    seconds_between_looks = 1.0

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool(**(_options(url) | BARE))

    def node_for(self, key: bytes) -> str:
        return ONLY_NODE

    def nodes(self) -> list[str]:
        return [ONLY_NODE]

    def new_connection(self, node: str) -> AbstractConnection:
        connection: AbstractConnection = self._pool.make_connection()  # type: ignore[no-untyped-call]
        return connection

    async def rediscover(self) -> bool:
        """Ask where the primaries are. True if open connections may lead to a former one."""
        return False

    async def may_replace_primary(self) -> bool:
        """Whether a failover is to be feared although the primary answers and has no replica."""
        return False

    def key_on(self, node: str, name: str) -> bytes:
        """A key of the node's own. On a cluster, that takes a hash tag in one of its slots."""
        for tag in range(TAGS_TO_TRY):
            key = f"banditd:{{node{tag}}}:{name}".encode()
            with suppress(RedisClusterException):  # a slot that nobody has
                if self.node_for(key) == node:
                    return key
        raise ConnectionError(f"{node} has no slots")

    async def close(self) -> None:
        pass


class _Sentinels(SentinelClient):
    async def discover_master(self, service_name: str) -> Any:
        """redis-py reads SENTINEL MASTERS, which names the old primary until a failover is over.

        So the Sentinel that answered, which it puts first, is also asked for the address by name.
        """
        with _cancellable():
            await super().discover_master(service_name)
        with _cancellable():
            address: Any = await self.sentinels[0].sentinel_get_master_addr_by_name(service_name)
        if not address:
            raise ConnectionError(f"the Sentinels no longer watch {service_name}")
        return address[0].decode(), address[1]


class Sentinel(Topology):
    """`redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../SERVICE[/DB][?sentinel_password=...]`"""

    seconds_between_looks = 0.1  # a deposed primary does not say so, and what it takes is lost

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        credentials, at, hosts = parts.netloc.rpartition("@")
        service, _, database = parts.path.strip("/").partition("/")
        if not service:
            raise ValueError("no service name")
        scheme = parts.scheme.removesuffix("+sentinel")
        options = _options(f"{scheme}://{credentials}{at}primary/{database}?{parts.query}")
        del options["host"]
        options.pop("connection_class", None)
        own = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
        tls = {key: value for key, value in options.items() if key.startswith("ssl_")}
        tls |= {"ssl": True} if scheme == "rediss" else {}
        addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
        self._sentinels = _Sentinels(
            [(each.hostname or "", each.port or SENTINEL_PORT) for each in addresses],
            sentinel_kwargs=DISCOVERY | own | tls,
        )
        self._pool = SentinelConnectionPool(service, self._sentinels, **(options | tls | BARE))  # type: ignore[no-untyped-call]
        self._service = service
        self._primary: object = None

    async def rediscover(self) -> bool:
        """A demoted primary takes writes, and loses them, until the Sentinels reach it."""
        primary = await self._sentinels.discover_master(self._service)
        known, self._primary = self._primary, primary
        return known not in (None, primary)

    async def may_replace_primary(self) -> bool:
        with _cancellable():
            asked = map(self._is_content, self._sentinels.sentinels)
            answers = await asyncio.gather(*asked, return_exceptions=True)
        return 2 * answers.count(True) <= len(answers)

    async def _is_content(self, sentinel: Any) -> bool:
        """By default it takes 30 s to give up on a primary, which is longer than we wait. And until
        it has made a former primary a replica, it could promote that one with its stale data.
        """
        primary = await sentinel.sentinel_master(self._service)
        others = await sentinel.sentinel_slaves(self._service)
        return primary["last-ok-ping-reply"] < LONGEST_SILENCE_MS and not any(
            each["role-reported"] == "master"
            and not each["is_disconnected"]
            and not each["is_sdown"]
            for each in others
        )

    async def close(self) -> None:
        for sentinel in self._sentinels.sentinels:
            await sentinel.aclose()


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
        with _cancellable():
            await self._cluster.nodes_manager.initialize(self._in_url)
        return False  # a shard that has lost a slot says so

    async def close(self) -> None:
        for nodes in ("nodes_cache", "startup_nodes"):
            await self._cluster.nodes_manager.aclose(nodes)
        await self._cluster.aclose()


def topology_of(url: str) -> Topology:
    """Raises ValueError or TypeError for a malformed URL. A cluster looks like one server here."""
    sentinel = urlsplit(url).scheme in ("redis+sentinel", "rediss+sentinel")
    topology = Sentinel(url) if sentinel else Topology(url)
    topology.new_connection(ONLY_NODE)  # it does not connect, but it does refuse unknown options
    return topology


@contextmanager
def _cancellable() -> Iterator[None]:
    """With a socket timeout, redis-py writes under `wait_for`, which in Python 3.11 can swallow a
    cancellation. The task would then outlive its deadline, or the shutdown that waits for it.
    """
    try:
        yield
    finally:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError


def _options(url: str) -> dict[str, Any]:
    options, parts = dict(parse_url(url)), urlsplit(url)
    if parts.fragment or (parts.scheme != "unix" and not re.fullmatch(r"(/\d*)?", parts.path)):
        raise ValueError("the path is not a database's number")
    if "decode_responses" in options:
        raise ValueError("the store is binary")
    return options
