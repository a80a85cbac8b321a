"""An experiment as one worker serves it: one revision of its entry, and the latest period seen."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..config.parts import Metric
from ..store.periods import Head
from .entries import Entry
from .errors import InvalidError, quoted
from .events import log_data_loss
from .hashing import Wheel, layer_position, traffic_position, unit_key
from .messages import UnitIds


class Progress(NamedTuple):
    now: float
    writes: int


class LiveExperiment:
    def __init__(self, name: str, stored_form: bytes) -> None:
        self.name = name
        self.stored_form = stored_form
        self.entry = entry = Entry.model_validate_json(stored_form)
        self.definition = definition = entry.definition
        self.archived = entry.archived
        self.keys = entry.keys()
        self.payloads = {arm.name: arm.payload for arm in definition.arms}  # of the listed arms
        self.control = definition.control_arm.name
        self.shown_to_all = self.control if definition.status == "paused" else definition.winner
        self.metrics = {metric.name: metric for metric in definition.metrics}
        self.id_field = None if definition.unit == "request" else f"{definition.unit}_id"
        self._segment_bits = {name: 1 << entry.segments.index(name) for name in definition.segments}

        self.period = 0
        self._latest = Progress(now=0, writes=0)
        # Until Redis has told us the weights, a degraded answer is the control.
        self.wheel = Wheel(entry.arms, [arm == self.control for arm in entry.arms])
        self.review_at = 0.0  # on the monotonic clock: when to see whether the period is over

    @property
    def status(self) -> str:
        return "archived" if self.archived else self.definition.status

    def follow(self, head: Head) -> bool:
        """Draw from the head's period, unless that belongs to another revision of the config."""
        if head.revision != self.entry.revision:
            return False
        if head.now >= self._latest.now:
            if head.writes < self._latest.writes:
                log_data_loss(
                    f"{self.name} lacks {self._latest.writes - head.writes:,} counted writes",
                    self.name,
                )
            self._latest = Progress(head.now, head.writes)
        self.period, self.wheel = head.period, Wheel(self.entry.arms, head.weights)
        return True

    def shown_weights(self, head: Head) -> list[float]:
        """What new units get now: the period's weights, unless everyone sees one arm."""
        if self.shown_to_all:
            return [float(arm == self.shown_to_all) for arm in self.entry.arms]
        return head.weights

    def note_activity(self) -> None:
        self.review_at = 0.0

    def unit_id(self, ids: UnitIds, now: Callable[[], float]) -> str | None:
        """The id that this experiment hashes, if the request has it."""
        given: str | None = getattr(ids, self.id_field) if self.id_field else None
        if given and (slot_length := self.definition.switch_every):
            return f"{given}:{int(now() // slot_length)}"
        return given

    def logins(self, requests: Iterable[UnitIds]) -> list[tuple[bytes, bytes]]:
        """The keys of users who have logged in, each with that of their earlier, anonymous id."""
        return [
            (unit_key(self.name, each.user_id), unit_key(self.name, each.previous_id))
            for each in requests
            if each.previous_id and each.user_id and self.definition.unit == "user"
        ]

    def admits(self, unit_id: str, digest: bytes) -> bool:
        """Whether this unit may enter, if it is new."""
        definition, layer = self.definition, self.definition.layer
        return (
            definition.status == "running"
            and (definition.traffic == 1 or traffic_position(digest) < definition.traffic)
            and (layer is None or layer.start <= layer_position(layer.name, unit_id) < layer.end)
        )

    def segment_bits(self, names: list[str]) -> int:
        return sum(self._segment_bits.get(name, 0) for name in set(names))

    def metric(self, name: str | None) -> Metric:
        if name is None:
            return self.definition.primary_metric
        if name not in self.metrics:
            raise self.lacks("metric", name, self.metrics)
        return self.metrics[name]

    def lacks(self, noun: str, name: str, choices: Iterable[str]) -> InvalidError:
        known = ", ".join(choices) or "none"
        return InvalidError(f"'{self.name}' has no {noun} {quoted(name)}; it has {known}.")
