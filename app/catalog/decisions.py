"""What has been decided about an experiment, which outlasts any one definition of it."""

from typing import Self

from pydantic import BaseModel

from ..policies import Experiment


class Stop(BaseModel, frozen=True):
    metric: str
    guardrail: float  # as it was then


class Ending(BaseModel, frozen=True):
    at: float
    arm: str
    reason: str


class Decisions(BaseModel, frozen=True):
    stopped: dict[str, Stop] = {}  # by arm
    ended: Ending | None = None
    end_is_planned: bool = False  # `end` was set before the first unit, and has not changed since
    # For cumulative impact, which must not change when a shipped winner is made the control.
    shipped: str | None = None
    tested_control: str | None = None

    def winner(self, definition: Experiment) -> str | None:
        return definition.winner or (self.ended.arm if self.ended else None)

    def under(self, definition: Experiment) -> Self:
        control = definition.control_arm.name
        promoted = control == self.shipped != self.tested_control
        shipped = self.winner(definition) or (control if promoted else None)
        tested_control = (shipped and self.tested_control) or control
        return self.model_copy(update={"shipped": shipped, "tested_control": tested_control})
