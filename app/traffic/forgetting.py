"""Forgetting a person."""

import asyncio
from collections.abc import Iterable

from ..errors import InvalidError
from ..redis_client.client import RedisClient
from ..schemas.traffic import Erasure, ForgetRequest
from ..store.erasure import forget_unit
from .experiments import LiveExperiment
from .hashing import unit_key


async def forget(
    redis: RedisClient, experiments: Iterable[LiveExperiment], request: ForgetRequest
) -> Erasure:
    if not (request.user_id or request.session_id):
        raise InvalidError("Forgetting needs a user_id or a session_id.")
    ids = {"user": request.user_id, "session": request.session_id}
    erasures = {
        experiment.name: forget_unit(redis, experiment.keys, unit_key(experiment.name, own))
        for experiment in experiments
        if (own := ids.get(experiment.definition.unit))
    }
    found = await asyncio.gather(*erasures.values())
    return {"experiments": sorted(name for name, was in zip(erasures, found, strict=True) if was)}
