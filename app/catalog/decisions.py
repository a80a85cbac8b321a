"""What has been decided about an experiment, which outlasts any one definition of it."""

from typing import Literal, Self

from pydantic import BaseModel

from ..policies import Experiment

FinalAction = Literal["investigate", "ship", "keep_control"]


class Stop(BaseModel, frozen=True):
    metric: str
    guardrail: float  # as it was then


class Ending(BaseModel, frozen=True):
    at: float  # the time of the data that it was decided on
    stored_at: float
    action: FinalAction
    arm: str  # the one that is shipped
    reason: str
    settled: bool = False  # no reward can count any more


class Advice(BaseModel, frozen=True):
    """A recommendation, as it was when its action or arm last changed."""

    action: FinalAction
    arm: str | None = None
    reason: str


class Decisions(BaseModel, frozen=True):
    stopped: dict[str, Stop] = {}  # by arm
    ended: Ending | None = None
    end_is_planned: bool = False  # `end` was set before the first unit, and has not changed since
    advice: Advice | None = None  # None while it is to wait
    announced: Advice | None = None  # the last there was
    alarms: list[str] = []  # those that stand, and so have been announced
    # For cumulative impact, which must not change when a shipped winner is made the control.
    shipped: str | None = None
    tested_control: str | None = None

    def winner(self, definition: Experiment) -> str | None:
        return definition.winner or (self.ended.arm if self.ended else None)

    def redefined(self, old: Experiment, new: Experiment) -> Self:
        """A stop ends if its guardrail no longer means as much. A new end is decided anew."""
        before, after = ({each.name: each for each in d.metrics} for d in (old, new))

        def still_holds(stop: Stop) -> bool:
            metric = after.get(stop.metric)
            if metric is None or metric.guardrail is None or metric.guardrail > stop.guardrail:
                return False
            same_control = old.control_arm.name == new.control_arm.name
            return same_control and metric.better == before[stop.metric].better

        stopped = {arm: stop for arm, stop in self.stopped.items() if still_holds(stop)}
        ended = None if new.end and moves_end(old, new) else self.ended
        return self.model_copy(update={"stopped": stopped, "ended": ended}).under(new)

    def under(self, definition: Experiment) -> Self:
        control = definition.control_arm.name
        promoted = control == self.shipped != self.tested_control
        shipped = self.winner(definition) or (control if promoted else None)
        tested_control = (shipped and self.tested_control) or control
        return self.model_copy(update={"shipped": shipped, "tested_control": tested_control})


def moves_end(old: Experiment, new: Experiment) -> bool:
    before, after = ((each.end.after, each.end.at) if each.end else None for each in (old, new))
    return before != after
