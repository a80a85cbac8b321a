"""How many replicas a write waits for, as they come and go.

It waits for all that keep up, since any of them may be promoted. One that stops confirming may have
been promoted just now, while the others still follow the old primary. So the number falls only
after a while, in which nothing is acknowledged.
"""

from typing import Self

from pydantic import BaseModel

SECONDS_FOR_ONE_OF_SEVERAL = 3  # by then, a failover has taken the others away too
SECONDS_FOR_THE_LAST = 20
# Soon after a failover or a long wait, so that a replica that comes and goes stops little.
SECONDS_WHEN_UNSETTLED = 5
SECONDS_TO_SETTLE = 60


class Quorum(BaseModel, frozen=True):
    """It is kept on the primary, so that all workers agree, also those that start later."""

    replication_id: str  # a restart or a promotion changes it
    size: int = 0
    following: int = 0  # replicas that were in touch, if only lagging
    short_since: float | None = None
    unsettled_until: float = 0

    def after(self, now: float, replication_id: str, confirming: int, following: int) -> Self:
        short_since, unsettled_until = self.short_since, self.unsettled_until
        if replication_id != self.replication_id:
            short_since, unsettled_until = None, now + SECONDS_TO_SETTLE
        # One that has just come can be promoted before it has caught up.
        size = max(self.size, confirming, following if following > self.following else 0)
        short_since = short_since or now
        last = SECONDS_WHEN_UNSETTLED if short_since < unsettled_until else SECONDS_FOR_THE_LAST
        waited, longest = now - short_since, SECONDS_FOR_ONE_OF_SEVERAL if confirming else last
        if confirming == size or waited >= longest:
            size, short_since = confirming, None
            if waited >= SECONDS_WHEN_UNSETTLED:
                unsettled_until = now + SECONDS_TO_SETTLE
        return type(self)(
            replication_id=replication_id,
            size=size,
            following=following,
            short_since=short_since,
            unsettled_until=unsettled_until,
        )
