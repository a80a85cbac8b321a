"""What banditd is measured against: the floor of its stack, and the obvious way to write it."""

import os

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis
from starlette.types import Receive, Scope, Send

from loadtests.rig import ARMS


async def empty(scope: Scope, receive: Receive, send: Send) -> None:
    """Reads the request, and answers `{}`."""
    await receive()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})


class Visit(BaseModel):
    experiment: str
    user_id: str


class Answer(BaseModel):
    arm: str | None
    status: str


def plain() -> FastAPI:
    """Ordinary FastAPI routes, a Redis call for each step, and a Beta draw for each new user."""
    api = FastAPI()
    redis = Redis.from_url(os.environ["REDIS_URL"], decode_responses=True)
    rng = np.random.default_rng()

    @api.post("/assign")
    async def assign(visit: Visit) -> Answer:
        key = f"{visit.experiment}:user:{visit.user_id}"
        if arm := await redis.get(key):
            return Answer(arm=arm, status="returning")
        counts = await redis.hgetall(f"{visit.experiment}:counts")
        units, wins = (
            np.array([int(counts.get(f"{kind}:{arm}", 0)) for arm in ARMS])
            for kind in ("units", "conversions")
        )
        arm = ARMS[rng.beta(1 + wins, 1 + units - wins).argmax()]
        if not await redis.set(key, arm, nx=True):
            return Answer(arm=await redis.get(key), status="returning")
        await redis.hincrby(f"{visit.experiment}:counts", f"units:{arm}")
        return Answer(arm=arm, status="new")

    @api.post("/reward")
    async def reward(visit: Visit) -> Answer:
        arm = await redis.get(f"{visit.experiment}:user:{visit.user_id}")
        if arm is None:
            return Answer(arm=None, status="unassigned")
        if not await redis.sadd(f"{visit.experiment}:converted", visit.user_id):
            return Answer(arm=arm, status="duplicate")
        await redis.hincrby(f"{visit.experiment}:counts", f"conversions:{arm}")
        return Answer(arm=arm, status="recorded")

    return api
