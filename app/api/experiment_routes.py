"""One experiment at a time, behind the editor's token."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from ..catalog.deleting import require_deletable
from ..catalog.editing import (
    Condition,
    Edit,
    patch_experiment,
    put_experiment,
    require_api_owned,
    require_condition,
)
from ..catalog.record import Record
from ..config.loading import MAX_CONFIG_BYTES
from ..schemas.catalog import Saved
from ..worker.worker import Worker
from .access import Identified, require_editor
from .errors import RefusedConfig, documented
from .raw_bodies import described, read_within

DEFINITION: dict[str, Any] = {
    "application/json": {
        "schema": {"type": "object"},
        "example": {"arms": ["control", "green"], "window": "1d"},
    }
}
PATCH = {"application/merge-patch+json": {"schema": {"type": "object"}, "example": {"winner": "b"}}}
REFUSALS = documented(412, 413) | {422: {"model": RefusedConfig}}


async def _condition(
    if_match: Annotated[str | None, Header(description="Only over this ETag.")] = None,
    if_none_match: Annotated[str | None, Header(description="With *, only create.")] = None,
) -> Condition:
    def matches(header: str, record: Record | None) -> bool:
        tags = set(re.findall(r"\w+|\*", header))
        return record is not None and bool(tags & {"*", record.fingerprint})

    return lambda record: (
        (if_match is None or matches(if_match, record)) and not matches(if_none_match or "", record)
    )


Conditional = Annotated[Condition, Depends(_condition)]


def experiment_routes(worker: Worker) -> APIRouter:
    catalog = worker.catalog
    router = APIRouter(
        prefix="/experiments/{name}",
        tags=["editor"],
        dependencies=[Depends(require_editor)],
        responses=documented(401, 403, 404, 409, 422, 503),
    )

    async def find(name: str, caller: Identified) -> Record:
        await catalog.refresh()
        record = catalog.find(name)
        if not caller.is_admin:
            require_api_owned(record)
        return record

    async def answer(edit: Edit, response: Response) -> Saved:
        await worker.serve_changes()
        response.status_code = 201 if edit.created else 200
        response.headers.update(_etag(edit.record))
        return Saved(name=edit.record.name, changes=edit.changes)

    @router.get("", response_class=Response, responses={200: {"content": DEFINITION}})
    async def get_experiment(name: str, caller: Identified) -> Response:
        """Its definition with the defaults filled in, in a form that PUT takes back."""
        record = await find(name, caller)
        return Response(
            record.definition_json, headers=_etag(record), media_type="application/json"
        )

    @router.put(
        "",
        openapi_extra=described(DEFINITION),
        responses=REFUSALS | {201: {"model": Saved, "description": "It was created."}},
    )
    async def put(name: str, condition: Conditional, request: Request, response: Response) -> Saved:
        """Create or replace it. The body is one experiment's config, in JSON or YAML."""
        body = await read_within(request, MAX_CONFIG_BYTES)
        return await answer(await put_experiment(catalog, name, body, condition), response)

    @router.patch("", openapi_extra=described(PATCH), responses=REFUSALS)
    async def patch(
        name: str, condition: Conditional, request: Request, response: Response
    ) -> Saved:
        """Change some of its keys. A null puts a key back to its default."""
        body = await read_within(request, MAX_CONFIG_BYTES)
        return await answer(await patch_experiment(catalog, name, body, condition), response)

    @router.delete("", responses=documented(412))
    async def delete_experiment(
        name: str, caller: Identified, condition: Conditional
    ) -> dict[str, str]:
        """Erase an archived experiment's data. Only its effect is kept, for /impact."""
        record = await find(name, caller)
        require_condition(record, condition)
        require_deletable(record)
        await worker.delete(record)
        return {"deleted": name}

    return router


def _etag(record: Record) -> dict[str, str]:
    return {"etag": f'"{record.fingerprint}"'}
