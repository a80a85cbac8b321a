"""/assign, /reward and /withdraw, one at a time and in batches."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Header
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from ..errors import NotFoundError, RefusedError, ServerOnlyError, UnavailableError
from ..schemas.traffic import (
    Assignment,
    AssignRequest,
    Receipt,
    RewardRequest,
    Withdrawal,
    WithdrawRequest,
)
from ..worker.worker import Worker
from .access import Caller, Identified, Role
from .errors import Error, documented, first_cause

MAX_BODY_BYTES = 64 * 1024
MAX_BATCH_BYTES = 1024 * 1024
MAX_BATCH_ITEMS = 1_000

ASSIGN_REQUEST = TypeAdapter(AssignRequest)
REWARD_REQUEST = TypeAdapter(RewardRequest)
WITHDRAW_REQUEST = TypeAdapter(WithdrawRequest)

UserAgent = Annotated[bytes, Header(include_in_schema=False)]

RequestT = TypeVar("RequestT")
AnswerT = TypeVar("AnswerT")
SenderT = TypeVar("SenderT")


@dataclass
class SetAside:
    item: Any


class Batch(BaseModel, Generic[RequestT]):
    model_config = ConfigDict(extra="forbid")

    # An item that is not valid is set aside as it came, so that it fails alone.
    items: list[
        Annotated[
            RequestT | SkipJsonSchema[Annotated[Any, AfterValidator(SetAside)]],
            Field(union_mode="left_to_right"),
        ]
    ] = Field(max_length=MAX_BATCH_ITEMS)


class Answers(TypedDict, Generic[AnswerT]):
    items: list[AnswerT | Error]


def body_limit(path: str) -> int:
    return MAX_BATCH_BYTES if path.endswith("/batch") else MAX_BODY_BYTES


def client_routes(worker: Worker) -> APIRouter:
    router = APIRouter(tags=["client"], responses=documented(401, 403, 413, 422, 503))
    retry = worker.newcomers.retry

    def queue_reward(body: RewardRequest, caller: Caller, bulk: bool = False) -> Awaitable[Receipt]:
        try:
            return worker.rewarder.reward(body, caller.is_server, bulk)
        except ServerOnlyError as action:
            raise caller.refusal(Role.SERVER, str(action)) from None

    @router.post("/assign", response_model=Assignment, responses=documented(404))
    def assign(
        body: AssignRequest, caller: Identified, user_agent: UserAgent = b""
    ) -> Awaitable[Assignment]:
        """Give a unit its arm: the stored one, or else a new draw, which is stored and counted."""
        try:
            return worker.assigner.assign(body, user_agent)
        except NotFoundError:
            return retry(worker.assigner.assign, body, user_agent)

    @router.post("/reward", response_model=Receipt, responses=documented(404))
    def reward(
        body: RewardRequest, caller: Identified, user_agent: UserAgent = b""
    ) -> Awaitable[Receipt]:
        """Credit a unit's arm. A 200 means that Redis has it, and a retry never counts twice."""
        try:
            return queue_reward(body, caller)
        except NotFoundError:
            return retry(queue_reward, body, caller)

    @router.post("/withdraw", response_model=Withdrawal, responses=documented(404))
    def withdraw(
        body: WithdrawRequest, caller: Identified, user_agent: UserAgent = b""
    ) -> Awaitable[Withdrawal]:
        """Say that a visitor was not shown the answer to an /assign, so that they do not count."""
        try:
            return worker.assigner.withdraw(body)
        except NotFoundError:
            return retry(worker.assigner.withdraw, body)

    @router.post("/assign/batch")
    async def assign_batch(
        body: Batch[AssignRequest], caller: Identified, user_agent: UserAgent = b""
    ) -> Answers[Assignment]:
        """Up to 1,000 assignments, answered in order. A bad item gets a `detail`."""
        return await _answer_all(body, ASSIGN_REQUEST, worker.assigner.assign, user_agent, retry)

    @router.post("/reward/batch")
    async def reward_batch(
        body: Batch[RewardRequest], caller: Identified, user_agent: UserAgent = b""
    ) -> Answers[Receipt]:
        """Up to 1,000 rewards, answered in order. A bad item gets a `detail`."""
        bulk = worker.rewarder.is_bulk(body.items)
        queue = partial(queue_reward, bulk=True) if bulk else queue_reward
        return await _answer_all(body, REWARD_REQUEST, queue, caller, retry)

    @router.post("/withdraw/batch")
    async def withdraw_batch(
        body: Batch[WithdrawRequest], caller: Identified, user_agent: UserAgent = b""
    ) -> Answers[Withdrawal]:
        """Up to 1,000 withdrawals, answered in order. A bad item gets a `detail`."""
        return await _answer_all(body, WITHDRAW_REQUEST, withdraw, caller, retry)

    return router


def _refuse(error: RefusedError) -> Awaitable[Any]:
    refused = asyncio.get_running_loop().create_future()
    refused.set_exception(error)
    return refused


async def _answer_all(
    batch: Batch[RequestT],
    adapter: TypeAdapter[RequestT],
    queue: Callable[[RequestT, SenderT], Awaitable[AnswerT]],
    sender: SenderT,
    retry: Callable[..., Awaitable[AnswerT]],
) -> Answers[AnswerT]:
    """All items are queued before any is awaited, so they share their calls to Redis."""
    queued: list[Awaitable[AnswerT]] = []
    for item in batch.items:
        try:
            request = adapter.validate_python(item.item) if type(item) is SetAside else item
            queued.append(queue(request, sender))
        except ValidationError as invalid:
            queued.append(_refuse(first_cause(invalid)))
        except NotFoundError:
            queued.append(retry(queue, request, sender))
        except RefusedError as error:
            queued.append(_refuse(error))
    batch.items.clear()  # memory that is freed now is used again while it is still in the cache

    answers: list[AnswerT | Error] = []
    unavailable = None
    for pending in queued:
        try:
            answers.append(await pending)
        except RefusedError as error:
            unavailable = error if isinstance(error, UnavailableError) else unavailable
            answers.append({"detail": str(error)})
    if unavailable:  # a 200 would tell the caller not to retry
        raise unavailable
    return {"items": answers}
