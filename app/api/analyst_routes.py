"""Reports, behind the analyst's token."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from ..service.reports import Report, Summary
from ..service.service import Service
from .access import require_analyst
from .errors import documented


class Experiments(BaseModel):
    experiments: list[Summary]


def analyst_routes(service: Service) -> APIRouter:
    router = APIRouter(
        tags=["analyst"],
        dependencies=[Depends(require_analyst)],
        responses=documented(401, 403, 503),
    )

    @router.get("/experiments")
    async def experiments() -> Experiments:
        """All experiments, archived ones included."""
        return Experiments(experiments=service.reporter.summaries())

    @router.get("/experiments/{name}/report", responses=documented(404, 422))
    async def report(name: str, metric: str | None = None, segment: str | None = None) -> Report:
        """Each arm's counts and estimates, with every acknowledged write included."""
        return await service.reporter.report(name, metric, segment)

    return router
