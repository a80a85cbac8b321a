"""The dashboard, the API's docs and the browser client. They hold no data, so they are open.

Pages link to each other by relative addresses, so that they work behind a path prefix.
"""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles

STATIC = Path(__file__).parents[1] / "web"

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
FOR_OUR_PAGES = {
    "content-security-policy": CONTENT_SECURITY_POLICY,
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
# Browsers fetch a module from another origin under CORS.
FOR_ANY_PAGE = {"access-control-allow-origin": "*", "cache-control": "public, max-age=3600"}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = StaticFiles(directory=STATIC)
    # /docs takes tokens, so its scripts must not come from a CDN.
    swagger_ui = StaticFiles(packages=[("fastapi_offline", "static")])

    async def serve(request: Request, path: str, headers: dict[str, str]) -> Response:
        response = await files.get_response(path, request.scope)
        response.headers.update(headers)
        return response

    @router.get("/")
    async def dashboard(request: Request) -> Response:
        return await serve(request, "index.html", FOR_OUR_PAGES)

    @router.get("/static/{name}")
    async def static(request: Request, name: str) -> Response:
        return await serve(request, name, FOR_OUR_PAGES)

    @router.get("/client.js")
    async def client(request: Request) -> Response:
        return await serve(request, "client.js", FOR_ANY_PAGE)

    @router.get("/client.d.ts")
    async def client_types(request: Request) -> Response:
        plain_text = {"content-type": "text/plain; charset=utf-8"}
        return await serve(request, "client.d.ts", FOR_ANY_PAGE | plain_text)

    @router.get("/docs")
    async def docs() -> Response:
        return get_swagger_ui_html(
            title="banditd's API",
            openapi_url="openapi.json",
            swagger_js_url="docs/swagger-ui-bundle.js",
            swagger_css_url="docs/swagger-ui.css",
            swagger_favicon_url="static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @router.get("/docs/{name}")
    async def docs_file(request: Request, name: str) -> Response:
        return await swagger_ui.get_response(name, request.scope)

    return router
