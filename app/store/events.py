"""Events, and how far their delivery has come. The catalog's writes add them."""

from typing import NamedTuple

from ..redis_client.client import RedisClient
from .scripts import Script

READ = Script("catalog/read_events")
CLAIM = Script("catalog/claim_event")
FINISH = Script("catalog/finish_delivery")

EVENTS, DELIVERY = b"banditd:{catalog}:events", b"banditd:{catalog}:delivery"
FIRST_BACKLOG_SECONDS = 3_600  # a webhook that is set up later is not sent all of history


class StoredEvent(NamedTuple):
    id: int
    content: bytes


async def read_events(redis: RedisClient, after: int, most: int) -> list[StoredEvent]:
    return [*map(_event, await redis.call(READ(events=EVENTS, after=after, most=most)))]


async def claim_event(redis: RedisClient, seconds: float) -> tuple[StoredEvent | None, int]:
    """The next to deliver, unless another worker has it; and how often it has failed."""
    call = CLAIM(
        events=EVENTS,
        delivery=DELIVERY,
        claim_seconds=seconds,
        first_backlog_seconds=FIRST_BACKLOG_SECONDS,
    )
    failures, member = await redis.call(call)
    return member and _event(member), failures


async def finish_delivery(redis: RedisClient, id: int, failures: int, pause: float) -> None:
    """With no failures, it was delivered."""
    await redis.call(FINISH(delivery=DELIVERY, id=id, failures=failures, pause=pause))


def _event(member: bytes) -> StoredEvent:
    id, _, content = member.partition(b" ")
    return StoredEvent(int(id), content)
