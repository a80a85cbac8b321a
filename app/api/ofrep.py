"""OpenFeature's remote evaluation protocol (OFREP 0.3): the single-flag route.

The bulk route is left out on purpose. It evaluates every flag whether or not the user sees it,
which would enrol everyone in every experiment.
"""

from collections.abc import Awaitable
from typing import Any, Literal, NotRequired

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.types import Scope
from typing_extensions import TypedDict

from ..errors import InvalidError, MissingIdError, NotFoundError, RefusedError
from ..schemas.examples import example
from ..schemas.traffic import AssignRequest, AssignStatus
from ..worker.worker import Worker
from .access import Caller, Identified
from .client_routes import ASSIGN_REQUEST, UserAgent
from .errors import MEANINGS, STATUSES, UnparsableError, first_cause
from .flag_values import substitutes
from .lean import LeanRoute

PREFIX = "/ofrep/v1/evaluate/flags/"
ATTRIBUTES = AssignRequest.__optional_keys__
UNSET = None, ""  # as SDKs send an attribute that has no value

Reason = Literal["STATIC", "TARGETING_MATCH", "SPLIT", "UNKNOWN"]
REASONS: dict[AssignStatus, Reason] = {
    "forced": "TARGETING_MATCH",
    "paused": "STATIC",  # under DISABLED, some providers drop the value and show their default
    "winner": "STATIC",
    "retired": "STATIC",
    "excluded": "STATIC",
    "degraded": "UNKNOWN",
}


class Context(BaseModel):
    """Attributes named like the fields of /assign have their meaning; others are ignored."""

    model_config = ConfigDict(extra="allow")

    targeting_key: Any = Field(None, alias="targetingKey", description="The unit's id.")


@example(context={"targetingKey": "u1"})
class Evaluation(BaseModel):
    context: Context = Context(targetingKey=None)


@example(
    key="checkout-button",
    value="green",
    variant="green",
    reason="SPLIT",
    metadata={"status": "new"},
)
class Flag(TypedDict):
    key: str
    value: NotRequired[Any]
    variant: str
    reason: Reason
    metadata: dict[str, str | float]


class FlagError(TypedDict):
    key: str
    errorCode: str
    errorDetails: str


ERRORS: dict[type[RefusedError], tuple[int, str]] = {
    UnparsableError: (400, "PARSE_ERROR"),
    MissingIdError: (400, "TARGETING_KEY_MISSING"),
    InvalidError: (400, "INVALID_CONTEXT"),
    NotFoundError: (404, "FLAG_NOT_FOUND"),
}


def ofrep_routes(worker: Worker) -> APIRouter:
    meanings = {400: MEANINGS[422], 422: "The address has a query."}
    meanings |= {n: MEANINGS[n] for n in (401, 403, 404, 413, 503)}
    responses: dict[int | str, Any] = {
        n: {"model": FlagError, "description": text} for n, text in meanings.items()
    }
    router = APIRouter(tags=["client"], responses=responses)

    @router.post(PREFIX + "{key}")
    async def evaluate(
        body: Evaluation, caller: Identified, key: str, user_agent: UserAgent = b""
    ) -> Flag:
        """/assign for OpenFeature SDKs. The value is the arm's payload or name, in one type."""
        given = (body.context.model_extra or {}).items()
        fields = {name: value for name, value in given if name in ATTRIBUTES and value not in UNSET}
        experiment = worker.served.by_name.get(key) or await worker.newcomers.find(key)
        if experiment.id_field and body.context.targeting_key not in UNSET:
            fields.setdefault(experiment.id_field, body.context.targeting_key)
        try:
            request = ASSIGN_REQUEST.validate_python(fields | {"experiment": key})
        except ValidationError as invalid:
            raise first_cause(invalid) from None
        found = await worker.assigner.assign(request, user_agent)
        metadata: dict[str, str | float] = {"status": found["status"]}
        if found["assignment_id"] and found["probability"]:
            metadata |= {
                "assignment_id": found["assignment_id"],
                "probability": found["probability"],
            }
        arm, reason = found["arm"], REASONS.get(found["status"], "SPLIT")
        flag: Flag = {"key": key, "variant": arm, "reason": reason, "metadata": metadata}
        if (value := substitutes(experiment).get(arm, found["payload"])) is not None:
            flag["value"] = value
        return flag

    return router


class OfrepRoute(LeanRoute):
    """It has the key in its path, and the protocol's own errors."""

    PARAMETERS = "body", "caller", "key", "user_agent"

    def call(self, body: Any, caller: Caller, user_agent: bytes, scope: Scope) -> Awaitable[Any]:
        return self._endpoint(body, caller, _key(scope), user_agent)

    def refuse(self, error: RefusedError, scope: Scope) -> tuple[int, Any]:
        status, code = ERRORS.get(type(error)) or (STATUSES[type(error)], "GENERAL")
        return status, FlagError(key=_key(scope), errorCode=code, errorDetails=str(error))


def _key(scope: Scope) -> str:
    return str(scope["path"][len(PREFIX) :])
