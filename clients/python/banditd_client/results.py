"""What the calls give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

Json = dict[str, Any]

AssignStatus = Literal[
    "new", "returning", "forced", "paused", "winner", "retired", "excluded", "degraded", "preview",
    "remembered", "default",
]  # fmt: skip
RewardStatus = Literal[
    "recorded", "duplicate", "late", "early", "unassigned", "queued", "refused", "lost"
]


@dataclass(frozen=True, slots=True)
class Assignment:
    """Show `arm`, whatever the status.

    The status is the service's, or `remembered` (the last arm) or `default` (your own).
    """

    experiment: str
    arm: str
    status: AssignStatus
    payload: Any = None
    levels: Mapping[str, str] | None = None
    probability: float | None = None
    assignment_id: str | None = None
    unit: Literal["user", "session", "request", "cluster"] = "user"

    @classmethod
    def from_answer(cls, answer: Json) -> Self:
        """Fields that a later service adds are left out."""
        return cls(**{name: answer[name] for name in _ASSIGNMENT_FIELDS if name in answer})


_ASSIGNMENT_FIELDS = [each.name for each in fields(Assignment)]


@dataclass(frozen=True, slots=True)
class Receipt:
    """The status is the service's, or one of these.

    `queued`: not confirmed in time, and being retried in the background.
    `refused`: it can never count, for the reason in `detail`.
    `lost`: not confirmed, and too many others were waiting for it to be kept.
    """

    status: RewardStatus
    arms: Mapping[str, str] = field(default_factory=dict)
    detail: str | None = None
