"""Posting events to a webhook: in order, at least once, and by one worker at a time."""

import asyncio
import hmac
import logging
import time
from base64 import b64encode
from dataclasses import dataclass, field

import httpx

from ..log_events import about
from ..redis_client.client import RedisClient
from ..schemas.events import Event
from ..store.events import claim_event, finish_delivery

log = logging.getLogger(__name__)
logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs the URL, which is a secret

TIMEOUT_SECONDS = 10
CLAIM_SECONDS = TIMEOUT_SECONDS + 2
LONGEST_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    key: bytes | None = field(repr=False)

    def headers(self, id: int, body: bytes) -> dict[str, str]:
        """As Standard Webhooks has them."""
        timestamp = int(time.time())
        headers = {
            "content-type": "application/json",
            "webhook-id": str(id),
            "webhook-timestamp": str(timestamp),
        }
        if self.key:
            signature = hmac.digest(self.key, b"%d.%d.%s" % (id, timestamp, body), "sha256")
            headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
        return headers


class Notifier:
    def __init__(self, redis: RedisClient, webhook: Webhook) -> None:
        self._redis, self._webhook = redis, webhook
        self._certificates = httpx.create_ssl_context()  # slow to load, so not while serving
        self._failures = 0

    @property
    def warning(self) -> str | None:
        if not self._failures:
            return None
        return "BANDITD_NOTIFY_URL does not take events; they are kept, and tried again."

    async def deliver_all(self) -> None:
        while True:
            stored, self._failures = await claim_event(self._redis, CLAIM_SECONDS)
            if stored is None:
                return
            failures = pause = 0
            if cause := await self._post(Event.read(*stored)):
                failures = self._failures + 1
                pause = min(2 ** min(self._failures, 10), LONGEST_PAUSE_SECONDS)
                message = "BANDITD_NOTIFY_URL did not take event %d: %s; trying again in %d s"
                log.warning(message, stored.id, cause, pause, extra=about("notify_failed"))
            await finish_delivery(self._redis, stored.id, failures, pause)

    async def _post(self, event: Event) -> str | None:
        """Why it failed, if it did."""
        body = event.model_dump_json().encode()
        headers = self._webhook.headers(event.id, body)
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                httpx.AsyncClient(verify=self._certificates, timeout=None) as http,
                http.stream("POST", self._webhook.url, content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"status {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__
