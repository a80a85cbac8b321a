"""Probes, open to all."""

from fastapi import APIRouter, Response

from ..schemas.health import Health
from ..worker.worker import Worker


def health_routes(worker: Worker) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    async def healthz() -> dict[str, bool]:
        """The process lives."""
        return {"alive": True}

    @router.get("/readyz", responses={503: {"model": Health, "description": "Not loaded yet."}})
    async def readyz(response: Response) -> Health:
        """503 until this process has loaded from Redis once, and 200 from then on.

        So a wrong URL fails a rollout, and an outage does not empty the load balancer.
        """
        health = worker.health()
        response.status_code = 200 if health.ready else 503
        return health

    return router
