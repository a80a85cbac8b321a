"""The ASGI application."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from ..service.errors import InvalidError, RefusedError, StoreError, UnavailableError, quoted
from ..service.service import Service
from .access import Access
from .analyst_routes import analyst_routes
from .client_routes import body_limit, client_routes
from .errors import error_response
from .health_routes import health_routes
from .lean import LeanRoute


def create_application(service: Service, access: Access) -> ASGIApp:
    api = FastAPI(
        title="banditd",
        summary="Sticky assignments, and traffic that moves to the better arm.",
        version=version("banditd"),
        lifespan=lambda _: service.running(),
        exception_handlers={
            RefusedError: _refused,
            StoreError: _store_failed,
            RequestValidationError: _invalid_parameter,
            HTTPException: _no_such_route,
        },
        redoc_url=None,
        redirect_slashes=False,
    )
    api.state.access = access
    client = client_routes(service)
    for router in (client, analyst_routes(service), health_routes(service)):
        api.include_router(router)

    lean_routes = {
        ("POST", route.path): LeanRoute(route.endpoint, access, body_limit(route.path)).serve
        for route in client.routes
        if isinstance(route, APIRoute)
    }

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        handler = lean_routes.get((scope.get("method", ""), scope.get("path", "")), api)
        await handler(scope, receive, send)

    return application


async def _refused(_: Request, error: RefusedError) -> JSONResponse:
    return error_response(error)


async def _store_failed(_: Request, error: StoreError) -> JSONResponse:
    return error_response(UnavailableError())


async def _invalid_parameter(_: Request, invalid: RequestValidationError) -> JSONResponse:
    error = invalid.errors()[0]
    cause = error["msg"].replace("Input should", "must")
    return error_response(InvalidError(f"{error['loc'][-1]} {cause}."))


async def _no_such_route(request: Request, error: HTTPException) -> JSONResponse:
    detail = f"There is no route {request.method} {quoted(request.scope['path'])}; see /docs."
    return JSONResponse({"detail": detail}, error.status_code, error.headers)
