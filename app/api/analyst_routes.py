"""Reports and exports, behind the analyst's token."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json

from ..catalog.editing import require_api_owned
from ..reports.spreadsheet import report_csv
from ..schemas.events import Events
from ..schemas.impact import Impact
from ..schemas.reports import History, Report, Summary
from ..worker.worker import Worker
from .access import Identified, require_analyst, require_analyst_or_editor
from .errors import documented

CSV: dict[str, Any] = {"content": {"text/csv": {"schema": {"type": "string"}}}}
TEXT: dict[str, Any] = {"content": {"text/plain": {"schema": {"type": "string"}}}}
NO_EDITORS = [Depends(require_analyst)]

Metric = Annotated[str | None, Query(description="By default, the primary one.")]
Segment = Annotated[str | None, Query(description="By default, all units.")]
Baseline = Annotated[
    str | None, Query(description="The arm that lifts are against; by default, the control.")
]


class Experiments(BaseModel):
    experiments: list[Summary]


def analyst_routes(worker: Worker) -> APIRouter:
    reporter = worker.reporter
    router = APIRouter(
        tags=["analyst"],
        dependencies=[Depends(require_analyst_or_editor)],
        responses=documented(401, 403, 422, 503),
    )

    async def readable(name: str, caller: Identified) -> str:
        """An editor reads only the experiments that were made through the API."""
        if not caller.is_analyst:
            await worker.catalog.refresh()
            require_api_owned(worker.catalog.find(name))
        return name

    @router.get("/experiments")
    async def experiments(
        caller: Identified,
        name: Annotated[str | None, Query(description="Only this one.")] = None,
    ) -> Experiments:
        """All experiments, archived ones included, each with its recommendation."""
        found = [e for e in reporter.summaries(name) if caller.is_analyst or e.owner == "api"]
        recommendations = await worker.decider.recommendations(each.name for each in found)
        for each in found:
            each.recommendation = recommendations[each.name]
        return Experiments(experiments=found)

    @router.get(
        "/experiments/{name}/report",
        response_model=Report,
        responses={200: CSV} | documented(404, 409),
    )
    async def report(
        name: Annotated[str, Depends(readable)],
        metric: Metric = None,
        segment: Segment = None,
        baseline: Baseline = None,
        format: Literal["json", "csv"] = "json",
        curves: Annotated[
            bool, Query(description="Add each arm's posterior, for drawing.")
        ] = False,
    ) -> Response:
        """Each arm's counts and estimates, and the verdict. It is safe to read at any time."""
        found = await reporter.report(name, metric, segment, baseline, with_curves=curves)
        if format == "csv":
            return Response(report_csv(found), headers=_download(f"{name}-report.csv"))
        return Response(to_json(found), media_type="application/json")

    @router.get(
        "/experiments/{name}/history", response_model=History, responses=documented(404, 409)
    )
    async def history(
        name: Annotated[str, Depends(readable)],
        metric: Metric = None,
        segment: Segment = None,
        baseline: Baseline = None,
    ) -> Response:
        """Weights and counts period by period, and lift by the day of enrolment."""
        found = await reporter.history(name, metric, segment, baseline)
        return Response(to_json(found), media_type="application/json")

    @router.get(
        "/experiments/{name}/units",
        dependencies=NO_EDITORS,
        response_class=Response,
        responses={200: CSV} | documented(404),
    )
    async def units(name: str) -> Response:
        """A row for each stored unit: digest, arm, time, probability, segments and rewards."""
        chunks = reporter.export(name)
        body = _starting_with(await anext(chunks), chunks)
        return StreamingResponse(body, headers=_download(f"{name}-units.csv"))

    @router.get("/events", dependencies=NO_EDITORS)
    async def events(
        after: Annotated[int, Query(ge=0, le=2**53, description="The last id that you have.")] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1_000,
    ) -> Events:
        """Recommendations, stopped arms, alarms and ends, oldest first."""
        return Events(events=await worker.events(after, limit))

    @router.get("/impact", dependencies=NO_EDITORS)
    async def impact(
        by: Annotated[str | None, Query(description="A tag to group by.")] = None,
    ) -> Impact:
        """The total effect of shipped winners, in log ratios, corrected for the winner's curse."""
        return await reporter.impact(by)

    @router.get("/metrics", dependencies=NO_EDITORS, response_class=Response, responses={200: TEXT})
    async def metrics() -> Response:
        """For Prometheus: this instance's workers, and every experiment's totals."""
        return Response(
            await worker.metrics(), media_type="text/plain; version=0.0.4; charset=utf-8"
        )

    return router


def _download(file_name: str) -> dict[str, str]:
    return {
        "content-type": "text/csv; charset=utf-8",
        "content-disposition": f'attachment; filename="{file_name}"',
    }


async def _starting_with(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for chunk in rest:
        yield chunk
