"""What a worker counts about itself, cheaply, and how workers see each other's counts."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel

BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0


@dataclass(slots=True)
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    seconds: float = 0.0

    def take(self, durations: list[float]) -> None:
        """Count these, and empty the list."""
        if durations:
            buckets = np.searchsorted(BUCKETS, durations)
            self.counts = (np.bincount(buckets, minlength=len(self.counts)) + self.counts).tolist()
            self.seconds += sum(durations)
            durations.clear()


class Reading(BaseModel):
    pid: int
    requests: list[tuple[str, int, Histogram]]
    redis: Histogram
    degraded: dict[str, int]
    unmatched_rewards: dict[str, int]
    dropped_connections: dict[str, int]
    loaded: bool
    refreshed_at: float
    config_error: bool

    @property
    def alive(self) -> bool:
        with suppress(OSError):
            os.kill(self.pid, 0)
            return True
        return False


class Measurements:
    """Each worker leaves its reading in a shared folder. A dead one's stays, so no total falls."""

    def __init__(self, folder: Path | None) -> None:
        # The request path only appends a duration here. `publish` counts them, many at a time.
        self.requests: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self.round_trips: list[float] = []
        self._requests: defaultdict[tuple[str, int], Histogram] = defaultdict(Histogram)
        self._round_trips = Histogram()
        self.degraded: Counter[str] = Counter()  # by experiment
        self.unmatched_rewards: Counter[str] = Counter()  # by metric
        self.dropped_connections: Counter[str] = Counter()  # by reason
        self._file = folder and folder / f"{os.getpid()}-{os.urandom(4).hex()}.json"

    def publish(self, loaded: bool, refreshed_at: float, config_error: bool) -> Reading:
        for key, durations in self.requests.items():
            self._requests[key].take(durations)
        self._round_trips.take(self.round_trips)
        reading = Reading(
            pid=os.getpid(),
            requests=[(*key, histogram) for key, histogram in self._requests.items()],
            redis=self._round_trips,
            degraded=self.degraded,
            unmatched_rewards=self.unmatched_rewards,
            dropped_connections=self.dropped_connections,
            loaded=loaded,
            refreshed_at=refreshed_at,
            config_error=config_error,
        )
        if self._file:
            with suppress(OSError):  # a full disk must not stop the work that is being measured
                draft = self._file.with_suffix(".draft")
                draft.write_text(reading.model_dump_json())
                draft.replace(self._file)
        return reading

    def of_other_workers(self) -> list[Reading]:
        paths = self._file.parent.glob("*.json") if self._file else []
        return [
            Reading.model_validate_json(path.read_bytes()) for path in paths if path != self._file
        ]
