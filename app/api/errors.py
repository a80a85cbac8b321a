"""Every error as `{"detail": "one sentence naming the cause"}`."""

from collections.abc import Mapping
from typing import Any, NotRequired

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from ..config.errors import ConfigError, as_cause, path_of
from ..errors import (
    ConflictError,
    InvalidError,
    MissingIdError,
    NotFoundError,
    RefusedError,
    StoreError,
    UnavailableError,
    VersionMismatchError,
    quoted,
)
from ..schemas.examples import example


@example(detail="There is no experiment 'chekout'.")
class Error(TypedDict):
    detail: str


class RefusedConfig(TypedDict):
    detail: str
    errors: NotRequired[list[str]]


class UnauthenticatedError(RefusedError):
    pass


class ForbiddenError(RefusedError):
    pass


class UnparsableError(InvalidError):
    pass


class QueryError(InvalidError):
    pass


class TooLargeError(RefusedError):
    pass


STATUSES: Mapping[type[RefusedError], int] = {
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    TooLargeError: 413,
    InvalidError: 422,
    MissingIdError: 422,
    UnparsableError: 422,
    QueryError: 422,
    ConflictError: 409,
    VersionMismatchError: 412,
    UnavailableError: 503,
}
HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
MEANINGS = {
    401: "The token is missing or wrong.",
    403: "The token's role is too weak, or the page's origin is not listed.",
    404: "There is no such experiment or version.",
    409: "It is not allowed in the present state.",
    412: "The config is no longer at the version in If-Match.",
    413: "The body is over a limit.",
    422: "The request is not valid.",
    503: "Redis is not available or the worker is overloaded; it is safe to retry.",
}
CAUSES = {
    "json_invalid": "is not valid JSON: {error}",
    "model_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "missing": "is required",
    "string_type": "must be a string",
    "string_unicode": "must be valid Unicode",
    "bool_type": "must be true or false",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "list_type": "must be an array",
    "value_error": "{error}",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": MEANINGS[status]} for status in statuses}


def first_cause(invalid: ValidationError) -> RefusedError:
    """An unknown field goes first, since a misspelt field is also a missing one."""
    errors = invalid.errors(include_url=False, include_input=False)
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    if error["type"] == "extra_forbidden":
        return InvalidError(f"The request has an unknown field, {quoted(str(error['loc'][-1]))}.")
    if error["type"] == "too_long":
        return TooLargeError(
            f"The batch is over the limit of {error['ctx']['max_length']:,} items."
        )
    field = path_of(error["loc"])
    template = CAUSES.get(error["type"])
    cause = template.format(**error.get("ctx", {})) if template else f"is wrong: {error['msg']}"
    kind = UnparsableError if error["type"] == "json_invalid" else InvalidError
    return kind(f"{field or 'The request'} {cause}.")


async def _refused(_: Request, error: RefusedError) -> JSONResponse:
    status = STATUSES[type(error)]
    return JSONResponse(Error(detail=str(error)), status, HEADERS.get(status))


async def _store_failed(request: Request, _: StoreError) -> JSONResponse:
    return await _refused(request, UnavailableError())


async def _invalid_parameter(request: Request, invalid: RequestValidationError) -> JSONResponse:
    error = invalid.errors()[0]
    cause = as_cause(error["msg"])
    return await _refused(request, InvalidError(f"{error['loc'][-1]} {cause}."))


async def _invalid_config(_: Request, error: ConfigError) -> JSONResponse:
    more = f" (and {len(error.lines) - 1} more)" if len(error.lines) > 1 else ""
    detail = f"{error.lines[0]}{more}".rstrip("?") + "."
    return JSONResponse(RefusedConfig(detail=detail, errors=error.lines), 422)


async def _no_such_route(request: Request, error: HTTPException) -> JSONResponse:
    path = quoted(request.scope["path"])
    cause = (
        f"{path} does not take {request.method}"
        if error.status_code == 405
        else f"There is no route {path}"
    )
    detail = f"{cause}; see /docs."
    return JSONResponse(Error(detail=detail), error.status_code, error.headers)


HANDLERS: dict[int | type[Exception], Any] = {
    RefusedError: _refused,
    StoreError: _store_failed,
    RequestValidationError: _invalid_parameter,
    ConfigError: _invalid_config,
    HTTPException: _no_such_route,
}
