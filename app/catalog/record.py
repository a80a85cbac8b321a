"""An experiment in the catalog: its definition, what was decided about it, and who owns it."""

import secrets
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json

from ..config.parts import Metric
from ..errors import no_such
from ..policies import Experiment
from ..store.layout import FORMAT, Keys
from .decisions import Decisions

Owner = Literal["document", "api"]

SHORTEST_SESSION_LIFETIME = 86_400
DEFAULT_UNIT_MAX = 10  # times a metric's max


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(exclude=True)
    definition: Experiment
    decided: Decisions = Decisions()
    owner: Owner = "document"
    archived: bool = False
    # A release that adds what an older one must not ignore raises this, for the records with it.
    format: int = Field(FORMAT, le=FORMAT)
    # The keys of the definition that hold anything which this release does not know, as stored.
    unknown: dict[str, Any] = Field({}, exclude=True)

    # Keys use this and not the name, so that a name can be used again with a clean slate.
    store_id: str = Field(default_factory=lambda: secrets.token_hex(5))
    revision: int = 0  # it rises with every change
    # All that were ever listed. A position in these is an index in the store, so they only grow.
    arms: list[str] = []
    metrics: dict[str, Metric] = {}
    segments: list[str] = []
    widest_traffic: float = 0  # no unit beyond it can be enrolled
    uncapped_metrics: list[str] = []  # they ran before unit_max had a default

    @classmethod
    def read(cls, name: str, stored: bytes) -> Self:
        """Raises ValueError if this release cannot serve it."""
        fields = from_json(stored)
        if not isinstance(fields, dict):
            raise ValueError("not a record")
        fields["name"] = name
        try:
            record = cls.model_validate(fields)
        except ValidationError as invalid:
            record = cls.model_validate(fields, extra="ignore")
            places = (error["loc"] for error in invalid.errors())
            unknown = {str(p[1]): fields[p[0]][p[1]] for p in places if p[0] == "definition"}
            record = record.model_copy(update={"unknown": unknown})
        return record if "format" in fields else record._from_format_1(fields)

    def _from_format_1(self, fields: dict[str, Any]) -> Self:
        return self.changed(
            revision=self.revision,
            decided=Decisions.model_validate(fields).under(self.definition),
            widest_traffic=self.definition.traffic,
            uncapped_metrics=list(self.metrics),
        )

    def stored_form(self) -> bytes:
        fields = self.model_dump(exclude_none=True)
        fields["definition"] |= self.unknown
        return to_json(fields)

    def changed(self, **fields: Any) -> Self:
        """Its next revision. Not model_copy, which would carry the cached properties along."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_validate(kept | {"revision": self.revision + 1} | fields)

    def deciding(self, **decisions: Any) -> Self:
        """A revision costs a period, so it rises only if units are now served otherwise."""
        decided = self.decided.model_copy(update=decisions).under(self.definition)
        same = (decided.stopped, bool(decided.ended)) == (
            self.decided.stopped,
            bool(self.decided.ended),
        )
        return self.changed(decided=decided, revision=self.revision + (not same))

    def defined_as(
        self, definition: Experiment, owner: Owner, unknown: dict[str, Any] | None = None
    ) -> Self:
        return self.changed(
            definition=definition,
            unknown=unknown or {},
            decided=self.decided.redefined(self.definition, definition),
            owner=owner,
            archived=definition.status == "archived",
            arms=list(dict.fromkeys([*self.arms, *(arm.name for arm in definition.arms)])),
            metrics=self.metrics | {metric.name: metric for metric in definition.metrics},
            segments=list(dict.fromkeys([*self.segments, *definition.segments])),
            widest_traffic=max(self.widest_traffic, definition.traffic),
        )

    @cached_property
    def definition_json(self) -> bytes:
        return as_json(self.definition)

    @property
    def fingerprint(self) -> str:
        """Of the definition. It differs for an experiment that was deleted and made again."""
        return sha256(self.store_id.encode() + self.definition_json).hexdigest()[:16]

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.store_id, len(self.segments), self.unit_lifetime)

    @property
    def status(self) -> str:
        if self.archived:
            return "archived"
        paused = self.definition.status == "paused"
        return "ended" if self.decided.ended and not paused else self.definition.status

    @property
    def active(self) -> bool:
        """Only these count towards the limit of experiments."""
        return not (self.archived or self.decided.ended)

    @cached_property
    def claims(self) -> Experiment | None:
        """What others must agree with. At its end, an experiment gives up its slice of a layer."""
        if self.archived:
            return None
        return self.definition.model_copy(update={"layer": None} if self.decided.ended else {})

    @property
    def settled(self) -> bool:
        return self.decided.ended is not None and self.decided.ended.settled

    @property
    def winner(self) -> str | None:
        return self.decided.winner(self.definition)

    @property
    def shown_to_all(self) -> str | None:
        return self.serving.shown_to_all

    @cached_property
    def serving(self) -> Experiment:
        """The definition with the decisions in it: no stopped arms, and the winner of its end."""
        definition, stopped = self.definition, self.decided.stopped.keys() - {self.winner}
        arms = [arm for arm in definition.arms if arm.name not in stopped]
        return definition.model_copy(update={"arms": arms, "winner": self.winner})

    @property
    def unit_lifetime(self) -> int:
        """The least time that a unit is remembered for, in seconds; 0 if for good."""
        definition = self.definition
        if not definition.units_expire:
            return 0
        least = SHORTEST_SESSION_LIFETIME if definition.unit == "session" else 0
        return max(least, definition.window, definition.switch_every or 0) + (definition.grace or 0)

    def metric(self, name: str | None) -> Metric:
        """One that is listed now; by default the primary."""
        if name is None:
            return self.definition.primary_metric
        listed = {metric.name: metric for metric in self.definition.metrics}
        if name not in listed:
            raise no_such(self.name, "metric", name, listed)
        return listed[name]

    def metric_index(self, name: str) -> int:
        return list(self.metrics).index(name)

    def unit_max(self, metric: Metric) -> float | None:
        """The most that one unit's total counts."""
        uncapped = self.definition.unit == "cluster" or metric.name in self.uncapped_metrics
        default = None if uncapped or metric.max is None else DEFAULT_UNIT_MAX * metric.max
        return metric.unit_max or default


def as_json(definition: Experiment) -> bytes:
    """Definitions are compared in this form, because in Python a payload of 1 equals true."""
    return definition.model_dump_json(exclude_none=True).encode()
