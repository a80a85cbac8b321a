"""One experiment's change of definition: what it does, and whether it may be made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from ..config.changes import changes_to_stored_data, silent_moves
from ..config.diff import describe_changes
from ..config.fields import Problems, format_duration
from ..policies import Experiment
from ..redis_client.client import RedisClient
from ..store import layout
from ..store.periods import read_header
from .decisions import moves_end
from .record import Owner, Record


@dataclass(frozen=True)
class Change:
    old: Record | None
    new: Record
    has_units: bool = False

    @classmethod
    def to(
        cls,
        definition: Experiment,
        name: str,
        old: Record | None,
        owner: Owner,
        unknown: dict[str, Any] | None = None,
    ) -> Self:
        base = old or Record(name=name, definition=definition)
        return cls(old, base.defined_as(definition, owner, unknown))

    async def knowing_its_units(self, redis: RedisClient) -> Self:
        """Redis is asked only if that matters, so that a pause does not need the data's shard."""
        old, new = self.old, self.new
        new_end = new.definition.end and (not old or moves_end(old.definition, new.definition))
        has_units = False
        if old and (new_end or any(self._risks_to_data())):
            has_units = any((await read_header(redis, old.keys)).units)
        if new_end:
            new = new.deciding(end_is_planned=not has_units)
        return replace(self, new=new, has_units=has_units)

    @property
    def added_active(self) -> int:
        return self.new.active - (self.old is not None and self.old.active)

    def describe(self) -> list[str]:
        return [*self._differences(), *self._consequences()]

    def _consequences(self) -> Iterator[str]:
        definition = self.new.definition
        needed = max(definition.time_to_mature, definition.min_duration or 0)
        if self.new.active and (end := definition.end) and end.after and end.after < needed:
            yield f"end: nothing can be proven before {format_duration(needed)}; set a later one"

    def _differences(self) -> list[str]:
        old, new = self.old, self.new
        if old is None:
            return [f"added, with arms {', '.join(new.arms)}"]
        lines = ["taken over from the API"] if old.owner != new.owner else []
        if old.archived != new.archived:
            lines.append("archived" if new.archived else "restored")
        lines += describe_changes(old.definition, new.definition)
        restored = (arm for arm in old.decided.stopped if arm not in new.decided.stopped)
        lines += (f"arms.{arm}: no longer stopped" for arm in restored)
        lines += (
            ["runs again, until its new end"] if old.decided.ended and not new.decided.ended else []
        )
        lines += (f"{key}: unknown settings dropped" for key in old.unknown.keys() - new.unknown)
        return lines or ["keys reordered"]

    def problems(self, eviction_policy: str, may_move_control: bool = False) -> Problems:
        old, new = self.old, self.new
        yield from _past_limits(new)
        if old and not may_move_control:
            yield from silent_moves(old.definition, new.definition)
        if new.winner and new.winner not in (arm.name for arm in new.definition.arms):
            yield ("arms",), f"lacks '{new.winner}', which its end shipped; name another winner"
        if self.has_units:
            yield from self._risks_to_data()
        if new.unit_lifetime and not new.archived and eviction_policy != "noeviction":
            yield (
                ("unit",),
                f"these units expire, so a full Redis would evict them under {eviction_policy}; "
                "set its maxmemory-policy to noeviction",
            )

    def _risks_to_data(self) -> Problems:
        if old := self.old:
            yield from changes_to_stored_data(old.definition, self.new.definition, old.metrics)


def _past_limits(record: Record) -> Problems:
    for key, ever_listed, limit in (
        ("arms", record.arms, layout.MAX_STORED_ARMS),
        ("metrics", record.metrics, layout.MAX_STORED_METRICS),
        ("segments", record.segments, layout.MAX_STORED_SEGMENTS),
    ):
        if len(ever_listed) > limit:
            cause = f"would pass the limit of {limit} in an experiment's life; start a new one"
            yield (key,), cause
