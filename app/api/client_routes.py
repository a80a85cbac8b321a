"""/assign and /reward, one at a time and in batches."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Header
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from ..service.errors import RefusedError, ServerOnlyError, UnavailableError
from ..service.messages import Assignment, AssignRequest, Receipt, RewardRequest
from ..service.service import Service
from .access import Caller, Identified, Role
from .errors import Error, TooLargeError, documented, first_cause

MAX_BODY_BYTES = 64 * 1024
MAX_BATCH_BYTES = 1024 * 1024
MAX_BATCH_ITEMS = 1_000

UserAgent = Annotated[bytes, Header(include_in_schema=False)]

RequestT = TypeVar("RequestT", bound=BaseModel)
AnswerT = TypeVar("AnswerT")


class Batch(BaseModel, Generic[RequestT]):
    model_config = ConfigDict(extra="forbid")

    # An item that is not valid stays as it came, so that it fails alone.
    items: list[Annotated[RequestT | SkipJsonSchema[Any], Field(union_mode="left_to_right")]]


class Answers(TypedDict, Generic[AnswerT]):
    items: list[AnswerT | Error]


def body_limit(path: str) -> int:
    return MAX_BATCH_BYTES if path.endswith("/batch") else MAX_BODY_BYTES


def client_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["client"], responses=documented(401, 403, 413, 422, 503))

    def queue_reward(request: RewardRequest, caller: Caller) -> Awaitable[Receipt]:
        try:
            return service.rewarder.reward(request, from_server=caller.is_server)
        except ServerOnlyError as action:
            raise caller.refusal(Role.SERVER, str(action)) from None

    @router.post("/assign", responses=documented(404))
    async def assign(
        body: AssignRequest, caller: Identified, user_agent: UserAgent = b""
    ) -> Assignment:
        """Give a unit its arm: the stored one, or else a new draw, which is stored and counted."""
        return await service.assigner.assign(body, user_agent)

    @router.post("/reward", responses=documented(404))
    async def reward(
        body: RewardRequest, caller: Identified, user_agent: UserAgent = b""
    ) -> Receipt:
        """Credit a unit's arm. A 200 means that Redis has it, and a retry never counts twice."""
        return await queue_reward(body, caller)

    @router.post("/assign/batch")
    async def assign_batch(
        body: Batch[AssignRequest], caller: Identified, user_agent: UserAgent = b""
    ) -> Answers[Assignment]:
        """Up to 1,000 assignments, answered in order. A bad item gets a `detail`."""
        return await _answer_all(
            body, AssignRequest, lambda item: service.assigner.assign(item, user_agent)
        )

    @router.post("/reward/batch")
    async def reward_batch(
        body: Batch[RewardRequest], caller: Identified, user_agent: UserAgent = b""
    ) -> Answers[Receipt]:
        """Up to 1,000 rewards, answered in order. A bad item gets a `detail`."""
        return await _answer_all(body, RewardRequest, lambda item: queue_reward(item, caller))

    return router


async def _answer_all(
    batch: Batch[RequestT], model: type[RequestT], queue: Callable[[RequestT], Awaitable[AnswerT]]
) -> Answers[AnswerT]:
    """All items are queued before any is awaited, so they share their calls to Redis."""
    if len(batch.items) > MAX_BATCH_ITEMS:
        raise TooLargeError(f"The batch is over the limit of {MAX_BATCH_ITEMS:,} items.")
    queued: list[Awaitable[AnswerT] | RefusedError] = []
    for item in batch.items:
        try:
            queued.append(queue(item if type(item) is model else model.model_validate(item)))
        except ValidationError as invalid:
            queued.append(first_cause(invalid))
        except RefusedError as error:
            queued.append(error)

    answers: list[AnswerT | Error] = []
    unavailable = None
    for pending in queued:
        try:
            if isinstance(pending, RefusedError):
                raise pending
            answers.append(await pending)
        except RefusedError as error:
            unavailable = error if isinstance(error, UnavailableError) else unavailable
            answers.append({"detail": str(error)})
    if unavailable:  # a 200 would tell the caller not to retry
        raise unavailable
    return {"items": answers}
