"""Forgetting a person."""

import asyncio
from collections.abc import Iterable

from ..errors import InvalidError
from ..redis_client.client import RedisClient
from ..schemas.ids import refuse_lost_ids
from ..schemas.traffic import Erasure, ForgetRequest
from ..store.erasure import forget_unit
from .experiments import LiveExperiment


async def forget(
    redis: RedisClient, experiments: Iterable[LiveExperiment], request: ForgetRequest
) -> Erasure:
    """An id that looks lost is erased too, since an earlier release may have enrolled it."""
    ids = {"user": request.user_id, "session": request.session_id}
    erasures = {
        experiment.name: forget_unit(redis, experiment.keys, experiment.key_of(own))
        for experiment in experiments
        if (own := ids.get(experiment.definition.unit)) is not None
    }
    found = await asyncio.gather(*erasures.values())
    if not (any(found) or any(ids.values())):
        refuse_lost_ids(dict(request), ["user_id", "session_id"])
        raise InvalidError("Forgetting needs a user_id or a session_id.")
    return {"experiments": sorted(name for name, was in zip(erasures, found, strict=True) if was)}
