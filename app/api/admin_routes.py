"""Changing the config document, forgetting people and clearing alarms, behind the admin's token."""

import json
import re
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ValidationError

from ..catalog import versions
from ..catalog.document import parse_document
from ..config.loading import MAX_CONFIG_BYTES
from ..errors import InvalidError
from ..schemas.catalog import Applied, Version
from ..schemas.traffic import Erasure, ForgetRequest
from ..worker.worker import Worker
from .access import require_admin
from .client_routes import MAX_BODY_BYTES
from .errors import RefusedConfig, documented, first_cause
from .raw_bodies import described, read_within

EXAMPLE = {"experiments": {"checkout-button": {"arms": ["control", "green"], "window": "1d"}}}
CONFIG: dict[str, Any] = {
    "application/json": {"schema": {"type": "object"}, "example": EXAMPLE},
    "application/yaml": {"schema": {}},
}


class Versions(BaseModel):
    versions: list[Version]


def admin_routes(worker: Worker) -> APIRouter:
    router = APIRouter(
        tags=["admin"],
        dependencies=[Depends(require_admin)],
        responses=documented(401, 403, 422, 503),
    )

    @router.get(
        "/config", response_class=Response, responses={200: {"content": CONFIG}} | documented(404)
    )
    async def get_config(
        version: Annotated[
            int | None, Query(ge=1, description="By default, the current one.")
        ] = None,
        format: Annotated[
            Literal["json", "yaml"], Query(description="yaml is the text as applied.")
        ] = "json",
    ) -> Response:
        """The config, in a form that PUT takes back. The ETag is its version."""
        await worker.catalog.refresh()
        version = version or worker.catalog.position.version
        content = await versions.text_of(worker.catalog.redis, version)
        if format == "json":
            config = (await parse_document(content, f"version {version}")).loaded.config
            # Escaped to ASCII, because PUT reads YAML, which forbids some characters in the raw.
            content = json.dumps(config.model_dump(exclude_unset=True)).encode()
        return Response(
            content, headers={"etag": f'"{version}"'}, media_type=f"application/{format}"
        )

    @router.put(
        "/config",
        openapi_extra=described(CONFIG),
        responses=documented(409, 412, 413) | {422: {"model": RefusedConfig}},
    )
    async def put_config(
        request: Request,
        dry_run: Annotated[bool, Query(description="Only say what would change.")] = False,
        source: Annotated[
            str, Query(max_length=256, description="For errors and the history.")
        ] = "config",
        going_back: Annotated[
            bool, Query(description="It is an earlier version, which may move the control.")
        ] = False,
        if_match: Annotated[str | None, Header(description="Apply only over this version.")] = None,
    ) -> Applied:
        """Replace the whole config, in YAML or JSON, at once. What it leaves out is archived."""
        content = await read_within(request, MAX_CONFIG_BYTES)
        return await worker.put_config(content, source, dry_run, _version_in(if_match), going_back)

    @router.get("/config/history")
    async def config_history() -> Versions:
        """The last 100 versions, newest first, each with what it changed."""
        return Versions(versions=await versions.history(worker.catalog.redis))

    @router.post(
        "/forget",
        openapi_extra=described(
            {"application/json": {"schema": ForgetRequest.model_json_schema()}}
        ),
        responses=documented(413),
    )
    async def forget(request: Request) -> Erasure:
        """Erase a person's records from every experiment. Totals stay."""
        content = await read_within(request, MAX_BODY_BYTES)
        try:
            ids = ForgetRequest.model_validate_json(content)
        except ValidationError as invalid:
            raise first_cause(invalid) from None
        return await worker.forget(ids)

    @router.delete("/data-loss", responses=documented(404, 409))
    async def clear_data_loss(
        experiment: Annotated[str | None, Query(description="By default, all.")] = None,
    ) -> dict[str, list[str]]:
        """Accept that Redis has lost data, so that reports and /readyz stop saying so."""
        return {"cleared": await worker.losses.clear(experiment)}

    return router


def _version_in(if_match: str | None) -> int | None:
    if if_match in (None, "*"):
        return None
    if not (match := re.fullmatch(r'(?:W/)?"?([0-9]{1,12})"?', if_match or "")):
        raise InvalidError("If-Match must be a version, as in the ETag of GET /config.")
    return int(match[1])
