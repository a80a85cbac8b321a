"""Calling a running service from a command."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from ..config.errors import printable
from .terminal import fail

TIMEOUT_SECONDS = 60


def ask(url: str, role: str, method: str, path: str, having: str, **request: Any) -> dict[str, Any]:
    """The JSON answer. `having` is a field by which to know it for banditd's."""
    return _fields(url, call(url, role, method, path, **request), having)


def call(url: str, role: str, method: str, path: str, **request: Any) -> httpx.Response:
    """A successful response; anything else ends the command with its cause."""
    headers = request.pop("headers", {})
    try:
        if token := _token(url, role):
            headers["authorization"] = f"Bearer {token}".encode()
        response = httpx.request(
            method, url.rstrip("/") + path, headers=headers, timeout=TIMEOUT_SECONDS, **request
        )
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = (
            "a token has a character that a header cannot carry"
            if isinstance(error, httpx.LocalProtocolError)
            else error
        )
        fail(f"No answer from banditd at --url {url}: {cause}")
    if not response.is_success:
        refusal = _fields(url, response, "detail")
        fail(
            "\n".join(printable(str(each)) for each in refusal.get("errors") or [refusal["detail"]])
        )
    return response


def _fields(url: str, response: httpx.Response, having: str) -> dict[str, Any]:
    answer = None
    with suppress(ValueError):
        answer = response.json()
    if not isinstance(answer, dict) or having not in answer:
        fail(f"{url} answered {response.status_code} {response.reason_phrase}; is it banditd?")
    return answer


def _token(url: str, role: str) -> str | None:
    """From the environment; or, only for a service on this machine, the one that it generated."""
    for name in (f"BANDITD_{role}_TOKEN", "BANDITD_ADMIN_TOKEN"):
        if token := os.environ.get(name, "").strip():
            return token
    kept = Path(os.environ.get("BANDITD_DATA_DIR") or ".banditd", "admin-token")
    is_local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    return kept.read_text().strip() if is_local and os.access(kept, os.R_OK) else None
