"""Waiting for a primary's replicas, so that a failover loses nothing that was acknowledged."""

import logging
import re
from collections.abc import Sequence
from typing import Any, Literal

from redis import exceptions

from ..log_events import about
from .calls import Lua
from .connection import Command, Connection
from .quorum import Quorum
from .server_info import fields_of
from .topology import Topology

log = logging.getLogger(__name__)

SHARE_OF_DEADLINE = 0.4
SECONDS_TO_REMEMBER_THE_LAST = 86_400

State = Literal["none", "confirming", "missing", "gone", "wait_refused"]
WARNINGS: dict[State, str] = {
    "missing": "Too few replicas of a primary confirm writes, so they are not acknowledged.",
    "gone": "A primary has lost its replicas and acknowledges writes alone.",
    "wait_refused": "Redis refuses WAIT, so a failover can lose acknowledged writes.",
}

READ = Lua(b"#!lua flags=no-writes\nreturn { redis.call('TIME'), redis.call('GET', KEYS[1]) }")
SET = Lua(b"#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], unpack(ARGV))")
FOLLOWING = re.compile(r"state=online,offset=[1-9]\d*,lag=[012]\b")  # a replica's line in INFO
REFUSAL = re.compile(r"unknown command|not (allowed|supported)|unsupported|disabled", re.IGNORECASE)


class DemotedError(exceptions.ResponseError):
    """The connection may lead to a former primary."""


class Replicas:
    def __init__(self, node: str, topology: Topology, required: int | None) -> None:
        """With `required`, always wait for that many, and otherwise for the primary's quorum."""
        self._node, self._topology, self._required = node, topology, required
        self._key: bytes | None = None
        self.awaited = 1 if required is None else required  # until the first look
        self.state: State = "none"
        self.replication_id = ""

    @property
    def warning(self) -> str | None:
        return WARNINGS.get(self.state)

    def confirmation(self, count: int, deadline: float) -> list[Command]:
        """What to send after writes. WAIT covers the last one, and a duplicate makes none."""
        self._key = self._key or self._topology.key_on(self._node, "replicas")
        return [
            ("EVAL", SET.source, 1, self._key + b":mark", "", "PX", 1),
            ("WAIT", count, max(1, int(1000 * SHARE_OF_DEADLINE * deadline))),
        ]

    async def look(self, connection: Connection, deadline: float) -> None:
        """Find out how many to wait for. Raises DemotedError if this is no primary."""
        self._key = key = self._topology.key_on(self._node, "replicas")
        reply, kept = await connection.exchange(
            [("INFO", "replication"), ("EVAL", READ.source, 1, key)]
        )
        info = fields_of(reply) if isinstance(reply, bytes) else {}
        if info.get("role") == "slave":
            raise DemotedError
        self.replication_id = info.get("master_replid", "")
        asked = int(info.get("connected_slaves", 0)) if self._required is None else self._required
        confirming: int | None = 0
        if asked:
            confirming = confirmed_by(await connection.exchange(self.confirmation(asked, deadline)))
        if confirming is None:
            self._become("wait_refused", 0)
        elif self._required is not None:
            state: State = "confirming" if confirming >= asked else "missing"
            self._become(state if asked else "none", asked)
        elif not isinstance(kept, Exception):
            (seconds, microseconds), stored = kept
            now = int(seconds) + int(microseconds) / 1e6
            following = sum(bool(FOLLOWING.search(line)) for line in info.values())
            if stored or confirming or following:
                await self._follow_quorum(connection, key, stored, now, confirming, following)
            else:
                self._become("none", 0)

    async def _follow_quorum(
        self,
        connection: Connection,
        key: bytes,
        stored: bytes | None,
        now: float,
        confirming: int,
        following: int,
    ) -> None:
        fresh = Quorum(replication_id=self.replication_id)
        before = Quorum.model_validate_json(stored) if stored else fresh
        quorum = before.after(now, self.replication_id, confirming, following)
        if quorum != before:
            expiry = () if quorum.size else ("EX", SECONDS_TO_REMEMBER_THE_LAST)
            await connection.exchange(
                [("EVAL", SET.source, 1, key, quorum.model_dump_json(), *expiry)]
            )
        if quorum.size:
            self._become("missing" if quorum.short_since else "confirming", quorum.size)
        elif await self._topology.may_replace_primary(connection, now):
            self._become("missing", 1)
        else:
            self._become("gone", 0)

    def _become(self, state: State, awaited: int) -> None:
        before, self.state, self.awaited = self.state, state, awaited
        if state != before and self.warning:
            log.warning("%s: %s", self._node, self.warning, extra=about("redis_replicas"))
        elif state != before and state == "confirming":
            log.info("%s: its replicas confirm writes", self._node, extra=about("redis_replicas"))


def confirmed_by(replies: Sequence[Any]) -> int | None:
    """How many replicas, by the replies to a confirmation; None if Redis refuses WAIT."""
    marked, count = replies
    if isinstance(count, exceptions.NoPermissionError) or REFUSAL.search(str(count)):
        return None
    return count if marked == b"OK" and isinstance(count, int) else 0
