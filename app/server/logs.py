"""Logs: one JSON object a line, or plain text on a terminal. Events only, never one per request."""

import logging
import sys
from datetime import UTC, datetime

from pydantic_core import to_json


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": getattr(record, "event", None),
            "experiment": getattr(record, "experiment", None),
            "message": super().format(record).encode(errors="backslashreplace").decode(),
        }
        return to_json({name: value for name, value in fields.items() if value}).decode()


def log_to_stderr(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonFormatter())
    logging.basicConfig(level=level, handlers=[handler])
    logging.getLogger("redis").setLevel(logging.CRITICAL)  # our client logs each outage once
