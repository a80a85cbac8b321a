"""A primary that Sentinels name."""

import asyncio
import logging
import re
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.sentinel import Sentinel as SentinelClient
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.exceptions import ResponseError

from ..log_events import about
from .connection import Connection
from .topology import BARE, DISCOVERY, LONGEST_SILENCE_MS, Topology, cancellable, options_of

log = logging.getLogger(__name__)

SENTINEL_PORT = 26379


class _Sentinels(SentinelClient):
    async def discover_master(self, service_name: str) -> Any:
        """redis-py reads SENTINEL MASTERS, which names the old primary until a failover is over.

        So the Sentinel that answered, which it puts first, is also asked for the address by name.
        """
        with cancellable():
            await super().discover_master(service_name)
        with cancellable():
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
        options = options_of(f"{scheme}://{credentials}{at}primary/{database}?{parts.query}")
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

    async def may_replace_primary(self, primary: Connection, now: float) -> bool:
        with cancellable():
            asked = map(self._is_content, self._sentinels.sentinels)
            answers = await asyncio.gather(*asked, return_exceptions=True)
        for refusal in (each for each in answers if isinstance(each, ResponseError)):
            log.warning("A Sentinel refuses a question: %s", refusal, extra=about("redis_replicas"))
        if all(isinstance(each, Exception) for each in answers):
            return not any(isinstance(each, ResponseError) for each in answers)
        return answers.count(False) >= answers.count(True)

    async def _is_content(self, sentinel: Any) -> bool:
        """By default it takes 30 s to give up on a primary, which is longer than we wait. And until
        it has made a former primary a replica, it could promote that one with its stale data.
        """
        primary = await sentinel.sentinel_master(self._service)
        listed = await sentinel.execute_command("SENTINEL", "REPLICAS", self._service)
        others = [dict(zip(each[::2], each[1::2], strict=True)) for each in listed]
        return primary["last-ok-ping-reply"] < LONGEST_SILENCE_MS and not any(
            each[b"role-reported"] == b"master"
            and not re.search(rb"down|disconnected", each[b"flags"])
            for each in others
        )

    async def close(self) -> None:
        for sentinel in self._sentinels.sentinels:
            await sentinel.aclose()
