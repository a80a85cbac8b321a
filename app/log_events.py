"""Fields for log records, so that events can be searched and alerted on."""

import logging

log = logging.getLogger(__name__)


def about(event: str, experiment: str | None = None) -> dict[str, str]:
    return {"event": event} | ({"experiment": experiment} if experiment else {})


def log_data_loss(sign: str, experiment: str | None = None) -> None:
    message = "Data loss: %s"
    log.error(message, sign, extra=about("data_loss", experiment))
