"""The ASGI application."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from importlib.metadata import version
from time import perf_counter

from fastapi import Depends, FastAPI
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..worker.worker import Worker
from . import ofrep
from .access import Access
from .admin_routes import admin_routes
from .analyst_routes import analyst_routes
from .client_routes import MAX_BODY_BYTES, body_limit, client_routes
from .errors import HANDLERS
from .experiment_routes import experiment_routes
from .health_routes import health_routes
from .lean import Admission, LeanRoute
from .origins import Origins
from .pages import page_routes
from .queries import refuse_unknown_parameters

DESCRIPTION = """
Call **/assign** when a user is about to see an experiment, and show the `arm` that it returns.
Call **/reward** when that user converts. Bodies are JSON whatever the `Content-Type`, and every
error is `{"detail": "one sentence naming the cause"}`.

The client routes are open unless `BANDITD_CLIENT_TOKEN` is set. The others need a bearer token.
Web pages can import the module at `/client.js`, once their origin is in `BANDITD_CORS_ORIGINS`.
"""


def create_application(worker: Worker, access: Access, origins: Sequence[str]) -> ASGIApp:
    api = FastAPI(
        title="banditd",
        summary="Sticky assignments, and traffic that moves to the better arm.",
        description=DESCRIPTION,
        version=version("banditd"),
        lifespan=lambda _: worker.running(),
        exception_handlers=HANDLERS,
        dependencies=[Depends(refuse_unknown_parameters)],
        servers=[{"url": "."}],  # relative, so that /docs works behind a path prefix
        docs_url=None,  # among the pages
        redoc_url=None,
        redirect_slashes=False,
    )
    api.state.access = access
    client, flags = client_routes(worker), ofrep.ofrep_routes(worker)
    others = (
        analyst_routes(worker),
        experiment_routes(worker),
        admin_routes(worker),
        health_routes(worker),
        page_routes(),
    )
    for router in (client, flags, *others):
        api.include_router(router)

    admission = Admission(access, Origins(origins), worker.measurements)
    lean_routes = {
        route.path: LeanRoute(route, admission, body_limit(route.path)).serve
        for route in client.routes
        if isinstance(route, APIRoute)
    }
    (flag,) = flags.routes
    assert isinstance(flag, APIRoute)
    serve_flag = ofrep.OfrepRoute(flag, admission, MAX_BODY_BYTES).serve

    async def serve_with_fastapi(scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")  # never the caller's own text
                worker.measurements.requests[route, message["status"]].append(
                    perf_counter() - started
                )
            await send(message)

        with suppress(ClientDisconnect):
            await api(scope, receive, send_and_count)

    def application(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        handler = None
        if scope.get("method") in ("POST", "OPTIONS"):
            path = scope["path"]
            handler = lean_routes.get(path) or (
                serve_flag if path.startswith(ofrep.PREFIX) else None
            )
        return (handler or serve_with_fastapi)(scope, receive, send)

    return application
