"""Bodies that a route reads itself, within a limit and after the token's check."""

from typing import Any

from fastapi import Request

from .bodies import read_body


def described(content: dict[str, Any]) -> dict[str, Any]:
    """For the OpenAPI schema."""
    return {"requestBody": {"required": True, "content": content}}


async def read_within(request: Request, limit: int) -> bytes:
    return await read_body(request.receive, request.headers.get("content-length"), limit)
