"""Forgetting a person."""

import asyncio
from collections.abc import Iterable

from ..errors import InvalidError
from ..redis_client.client import RedisClient
from ..schemas.ids import check_id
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
    if not any(found):
        _require_real_ids(request)
    return {"experiments": sorted(name for name, was in zip(erasures, found, strict=True) if was)}


def _require_real_ids(request: ForgetRequest) -> None:
    """Or a caller that has lost the id would take the person for erased."""
    if not (given := request.model_dump(exclude_none=True)):
        raise InvalidError("Forgetting needs a user_id or a session_id.")
    for field, value in given.items():
        try:
            check_id(value)
        except ValueError as cause:
            raise InvalidError(f"{field} {cause}.") from None
