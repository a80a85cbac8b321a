"""An experiment as one worker serves it: one revision of its record, and the latest period seen."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Literal

from orjson import Fragment
from pydantic_core import to_json

from ..catalog.record import Record
from ..config.parts import Metric
from ..errors import no_such
from ..schemas.traffic import UnitIds
from ..store.periods import Header
from ..store.progress import Progress
from ..store.rewards import Rules
from .hashing import STORAGE_BYTES, Split, digester, layer_position, seeded, traffic_position

ID_FIELDS: Mapping[str, Literal["user_id", "session_id", "cluster_id"]] = {
    "user": "user_id",
    "session": "session_id",
    "cluster": "cluster_id",
}
OPEN_TO_ALL = "running", 1, None

MOST_EVENTS = 1_000  # for one unit and metric; a cluster has no limit
SHORTEST_CLUSTER_MEMORY = 7 * 86_400  # payment providers retry a webhook for days


def _keyed_by(record: Record) -> tuple[object, ...]:
    """What turns a request's ids into a unit's key. It can change until the first unit enters."""
    return record.definition.unit, record.definition.seed, record.definition.switch_every


class LiveMetric:
    """One experiment's metric, with what every reward reads of it at hand."""

    def __init__(self, record: Record, definition: Metric) -> None:
        self.experiment, self.definition = record.name, definition
        self.name = definition.name
        self.is_sum = definition.kind == "sum"
        self.server_only = definition.source == "server"
        self.meaning = definition.rules, _keyed_by(record)
        experiment = record.definition
        cluster_memory = max(SHORTEST_CLUSTER_MEMORY, record.unit_lifetime)
        self.rules = Rules(
            metric=record.metric_index(self.name),
            is_sum=self.is_sum,
            event_max=definition.max or 1,
            unit_max=record.unit_max(definition) or math.inf,
            most_events=math.inf if experiment.unit == "cluster" else MOST_EVENTS,
            window=experiment.window,
            grace=experiment.grace or 0,
            cluster_memory=cluster_memory if experiment.switch_every else 0,
        )


class LiveExperiment:
    def __init__(self, record: Record, now: Callable[[], float], progress: Progress) -> None:
        self.name = record.name
        self.now = now
        self.record, self.progress = record, progress
        self.definition = definition = record.serving
        self.digest_of = digester(seeded(record.name, definition.seed))
        self.keyed_by = _keyed_by(record)
        self.archived = record.archived
        self.keys = record.keys
        self.listed_arms = [arm.name for arm in definition.arms]
        self.payloads = {  # of those, as JSON that answers can include as it is
            arm.name: None if arm.payload is None else Fragment(to_json(arm.payload))
            for arm in definition.arms
        }
        self.control = definition.control_arm.name
        self.shown_to_all = definition.shown_to_all
        self.metrics = {metric.name: LiveMetric(record, metric) for metric in definition.metrics}
        self.id_field = ID_FIELDS.get(definition.unit)
        self.admits_all = (definition.status, definition.traffic, definition.layer) == OPEN_TO_ALL
        self.slot_length = definition.switch_every
        self._primary_metric = self.metrics[definition.primary_metric.name]
        self._segment_bits = {
            name: 1 << record.segments.index(name) for name in definition.segments
        }

        self.period = 0
        # Until Redis has told us the weights, a degraded answer is the control.
        self.split = Split(record.arms, [arm == self.control for arm in record.arms])
        self.review_at = 0.0  # on the monotonic clock: when to see whether the period is over

    def follow(self, header: Header) -> bool:
        """Draw from the header's period, unless that belongs to another revision of the config."""
        if header.revision != self.record.revision:
            return False
        self.period, self.split = header.period, Split(self.record.arms, header.weights)
        return True

    def note_activity(self) -> None:
        self.review_at = min(self.review_at, time.monotonic())

    def unit_id(self, ids: UnitIds, at: float = math.inf) -> str | None:
        """The id that this experiment hashes, if the request has it. A time to come is now."""
        if not (self.id_field and (given := ids.get(self.id_field))):
            return None
        if self.slot_length:
            return f"{given}:{int(min(at, self.now()) // self.slot_length)}"
        return given

    def key_of(self, unit_id: str) -> bytes:
        return self.digest_of(unit_id)[STORAGE_BYTES]

    def admits(self, unit_id: str, digest: bytes) -> bool:
        """Whether this unit may enter, if it is new."""
        definition = self.definition
        return definition.status == "running" and self._within(definition.traffic, unit_id, digest)

    def may_have_admitted(self, unit_id: str, digest: bytes) -> bool:
        return self._within(self.record.widest_traffic, unit_id, digest)

    def _within(self, traffic: float, unit_id: str, digest: bytes) -> bool:
        layer = self.definition.layer
        return (traffic == 1 or traffic_position(digest) < traffic) and (
            layer is None or layer.start <= layer_position(layer.name, unit_id) < layer.end
        )

    def segment_bits(self, names: list[str]) -> int:
        return sum(self._segment_bits.get(name, 0) for name in set(names))

    def metric(self, name: str | None) -> LiveMetric:
        if name is None:
            return self._primary_metric
        if name not in self.metrics:
            raise no_such(self.name, "metric", name, self.metrics)
        return self.metrics[name]
