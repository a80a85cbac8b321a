"""Every error as `{"detail": "one sentence naming the cause"}`."""

from collections.abc import Mapping
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import ValidationError
from typing_extensions import TypedDict

from ..service.errors import (
    InvalidError,
    RefusedError,
    UnavailableError,
    UnknownExperimentError,
    quoted,
)


class Error(TypedDict):
    detail: str


class UnauthenticatedError(RefusedError):
    pass


class ForbiddenError(RefusedError):
    pass


class TooLargeError(RefusedError):
    pass


STATUSES: Mapping[type[RefusedError], int] = {
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    UnknownExperimentError: 404,
    TooLargeError: 413,
    InvalidError: 422,
    UnavailableError: 503,
}
HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
MEANINGS = {
    401: "The token is missing or wrong.",
    403: "The token's role is too weak.",
    404: "There is no such experiment.",
    413: "The body is over a limit.",
    422: "The request is not valid.",
    503: "Redis is not available; it is safe to retry.",
}
CAUSES = {
    "json_invalid": "is not valid JSON: {error}",
    "model_type": "must be a JSON object",
    "missing": "is required",
    "string_type": "must be a string",
    "string_unicode": "must be valid Unicode",
    "bool_type": "must be true or false",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "greater_than_equal": "must be {ge:g} or more",
    "list_type": "must be an array",
    "value_error": "{error}",
}


def error_response(error: RefusedError) -> JSONResponse:
    status = STATUSES[type(error)]
    return JSONResponse({"detail": str(error)}, status, HEADERS.get(status))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": MEANINGS[status]} for status in statuses}


def first_cause(invalid: ValidationError) -> InvalidError:
    """An unknown field goes first, since a misspelt field is also a missing one."""
    errors = invalid.errors(include_url=False, include_input=False)
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    if error["type"] == "extra_forbidden":
        return InvalidError(f"The request has an unknown field, {quoted(str(error['loc'][-1]))}.")
    field = "".join(f"[{step}]" if isinstance(step, int) else step for step in error["loc"])
    template = CAUSES.get(error["type"])
    cause = template.format(**error.get("ctx", {})) if template else f"is wrong: {error['msg']}"
    return InvalidError(f"{field or 'The request'} {cause}.")
