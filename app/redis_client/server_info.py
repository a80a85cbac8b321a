"""What a Redis says of itself, and whether it can be trusted with our data."""

from dataclasses import dataclass

from ..errors import StoreUnfitError

OLDEST_MAJOR_VERSION = 7


@dataclass(frozen=True)
class ServerInfo:
    clustered: bool
    durable: bool
    volatile: bool  # it says that it has neither an append-only file nor a replica
    eviction_policy: str  # "noeviction" also when it says that there is no memory limit


def fields_of(info_reply: bytes) -> dict[str, str]:
    lines = (line.partition(":") for line in info_reply.decode(errors="replace").splitlines())
    return {name: value for name, _, value in lines}


def parse_info(reply: bytes) -> ServerInfo:
    """Read from INFO, because managed Redis blocks CONFIG. It may also leave fields out."""
    info = fields_of(reply)
    version = info.get("redis_version", "0")
    if int(version.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise StoreUnfitError(
            f"Redis is {version}; banditd needs {OLDEST_MAJOR_VERSION}.0 or later."
        )
    unlimited = info.get("maxmemory") == "0"
    policy = "noeviction" if unlimited else info.get("maxmemory_policy", "noeviction")
    if policy.startswith("allkeys-"):
        raise StoreUnfitError(
            f"Redis has maxmemory-policy {policy}, under which it would evict assignments and "
            "counts when full; set it to noeviction."
        )
    alone = info.get("role") == "master" and info.get("connected_slaves") == "0"
    return ServerInfo(
        clustered=info.get("cluster_enabled") == "1",
        durable=info.get("aof_enabled") == "1",
        volatile=info.get("aof_enabled") == "0" and alone,
        eviction_policy=policy,
    )
