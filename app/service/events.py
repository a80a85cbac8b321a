"""Fields for log records, so that events can be searched and alerted on."""


def about(event: str, experiment: str | None = None) -> dict[str, str]:
    return {"event": event} | ({"experiment": experiment} if experiment else {})
