"""Waiting for a replica, so that a failover loses nothing that was acknowledged.

A primary that has just lost its last replica may be the one that is being replaced, so it does not
acknowledge alone at once. When it last had one is kept on the primary itself, so that all workers
agree, also those that start later.
"""

import logging
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

from redis import exceptions

from ..log_events import about
from .calls import Lua
from .connection import Command, Connection
from .server_info import fields_of
from .topology import Topology

log = logging.getLogger(__name__)

SECONDS_BEFORE_ALONE = 20
SECONDS_BEFORE_ALONE_IF_PROMOTED = 5  # for the other replicas, if there are any, to follow it
SHARE_OF_DEADLINE = 0.4

State = Literal["none", "confirming", "missing", "gone", "wait_refused"]
AWAITED = "confirming", "missing"
WARNINGS: dict[State, str] = {
    "missing": "No replica of {node} confirms writes, so they are not acknowledged.",
    "gone": "{node} has lost its replicas and acknowledges writes alone.",
    "wait_refused": "{node} refuses WAIT, so a failover can lose acknowledged writes.",
}

# WAIT covers its connection's last write. A duplicate makes none, so this makes one.
MARK = Lua(b"#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], '', 'PX', 1)")
# Whether to wait. The key holds the replication id under which a replica last confirmed, and runs
# out without one. A replica that has just come gets one such wait to catch up in.
RECALL = Lua(b"""#!lua flags=allow-oom
local key, lagging, id, replica, seconds, seconds_if_promoted = KEYS[1], KEYS[2], unpack(ARGV)
local last = redis.call('GET', key)
if replica == 'confirms' then
  if last ~= id or redis.call('TTL', key) >= 0 then redis.call('SET', key, id) end
elseif last then
  redis.call('EXPIRE', key, last == id and seconds or seconds_if_promoted, 'NX')
end
if replica == 'lags' and not redis.call('SET', lagging, '', 'EX', seconds, 'GET') then
  redis.call('SET', key, id, 'EX', seconds, 'NX')
end
return redis.call('EXISTS', key)""")
FOLLOWING = re.compile(r"state=online,offset=[1-9]\d*,lag=[01]\b")  # a replica's line in INFO
REFUSAL = re.compile(r"unknown command|not (allowed|supported)|unsupported|disabled", re.IGNORECASE)


class DemotedError(exceptions.ResponseError):
    """The connection may lead to a former primary."""


class Replicas:
    """Of one primary."""

    def __init__(self, node: str, topology: Topology, required: int | None) -> None:
        """With `required`, always wait for that many. Without, for one if there is one."""
        self._node, self._topology, self._required = node, topology, required
        self._looked = False
        self.state: State = "none" if required == 0 else "confirming"  # until the first look
        self.replication_id = ""  # a restart or a promotion changes it

    @property
    def awaited(self) -> bool:
        return self.state in AWAITED

    @property
    def warning(self) -> str | None:
        return WARNINGS[self.state].format(node=self._node) if self.state in WARNINGS else None

    @cached_property
    def _key(self) -> bytes:
        return self._topology.key_on(self._node, "replicas")

    def confirmation(self, deadline: float) -> list[Command]:
        """What to send after writes."""
        milliseconds = max(1, int(1000 * SHARE_OF_DEADLINE * deadline))
        return [
            ("EVAL", MARK.source, 1, self._key + b":mark"),
            ("WAIT", self._required or 1, milliseconds),
        ]

    def outcome(self, replies: Sequence[Any]) -> State:
        marked, count = replies
        if isinstance(count, exceptions.NoPermissionError) or REFUSAL.search(str(count)):
            return "wait_refused"
        enough = isinstance(count, int) and count >= (self._required or 1)
        return "confirming" if marked == b"OK" and enough else "missing"

    async def look(self, connection: Connection, deadline: float) -> None:
        """Find out whether to wait. Raises DemotedError if this is no primary."""
        (reply,) = await connection.exchange([("INFO", "replication")])
        info = fields_of(reply) if isinstance(reply, bytes) else {}
        attached = int(info.get("connected_slaves", 0))
        if not (self._looked or attached or self._required):
            self.state = "none"
        self._looked = True
        vars(self).pop("_key", None)  # its slot may have moved
        if info.get("role") == "slave":
            raise DemotedError
        self.replication_id = info.get("master_replid", "")
        if self._required == 0:
            return
        state: State = "missing"
        if attached or self._required:
            state = self.outcome(await connection.exchange(self.confirmation(deadline)))
        if self._required is None and state != "wait_refused":
            lags = any(map(FOLLOWING.search, info.values()))
            replica = "confirms" if state == "confirming" else "lags" if lags else "absent"
            state = await self._recall(connection, replica)
        self._become(state)

    async def _recall(self, connection: Connection, replica: str) -> State:
        keys = self._key, self._key + b":lagging"
        waits = SECONDS_BEFORE_ALONE, SECONDS_BEFORE_ALONE_IF_PROMOTED
        command = "EVAL", RECALL.source, len(keys), *keys, self.replication_id, replica, *waits
        (must_wait,) = await connection.exchange([command])
        if replica == "confirms":
            return "confirming"
        if isinstance(must_wait, Exception):  # it takes no writes, so it acknowledges none
            return "missing" if self.awaited else self.state
        if must_wait:
            return "missing"
        if self.state not in ("missing", "gone"):
            return "none"
        return "missing" if await self._topology.may_replace_primary() else "gone"

    def _become(self, state: State) -> None:
        before, self.state = self.state, state
        if state != before and self.warning:
            log.warning("%s", self.warning, extra=about("redis_replicas"))
        elif state == "confirming" and before != state:
            log.info("A replica of %s confirms writes", self._node, extra=about("redis_replicas"))
