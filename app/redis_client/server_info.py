"""What a Redis says of itself, and whether it can be trusted with our data."""

from dataclasses import dataclass

from ..errors import StoreUnfitError

OLDEST_MAJOR_VERSION = 7


@dataclass(frozen=True)
class ServerInfo:
    clustered: bool
    durable: bool
    eviction_policy: str  # "noeviction" also when there is no memory limit to trigger one


def parse_info(reply: bytes) -> ServerInfo:
    """Read from INFO, because managed Redis blocks CONFIG."""
    lines = (line.partition(":") for line in reply.decode(errors="replace").splitlines())
    info = {name: value for name, _, value in lines}
    version = info.get("redis_version", "0")
    if int(version.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise StoreUnfitError(
            f"Redis is {version}; banditd needs {OLDEST_MAJOR_VERSION}.0 or later."
        )
    policy = info["maxmemory_policy"] if int(info.get("maxmemory", 0)) else "noeviction"
    if policy.startswith("allkeys-"):
        raise StoreUnfitError(
            f"Redis has maxmemory-policy {policy}, under which it would evict assignments and "
            "counts when full; set it to noeviction."
        )
    return ServerInfo(info.get("cluster_enabled") == "1", info.get("aof_enabled") == "1", policy)
