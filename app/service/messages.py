"""What callers send to /assign, /reward and /forget, and what they get back."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator
from typing_extensions import TypedDict

from .examples import example

MAX_ID_LENGTH = 256

# What a client sends when it has lost the id. Accepting these would merge many people into one.
NON_IDS = frozenset({"", "null", "undefined"})


def _check_id(value: Any) -> str:
    if type(value) is int:
        value = str(value)
    elif type(value) is not str:
        raise ValueError("must be a string or an integer")
    if value in NON_IDS:
        raise ValueError(f'is "{value}", which is what a missing id looks like')
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_ID_LENGTH} characters")
    return str(value)


def _check_assignment_id(value: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{16}", value):
        raise ValueError("must be the 16 hexadecimal digits that /assign gave")
    return value


Id = Annotated[str, PlainValidator(_check_id, json_schema_input_type=str | int)]
AssignStatus = Literal[
    "forced", "paused", "winner", "retired", "returning", "excluded", "degraded", "preview", "new"
]
RewardStatus = Literal["recorded", "duplicate", "late", "unassigned"]


STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class UnitIds(BaseModel):
    """The experiment's `unit` picks the id that it needs."""

    model_config = STRICT

    user_id: Id | None = None
    session_id: Id | None = None
    cluster_id: Id | None = None
    previous_id: Id | None = Field(
        None, description="The anonymous id that `user_id` had before logging in."
    )


@example(experiment="checkout-button", user_id="u1")
class AssignRequest(UnitIds):
    experiment: str
    segments: list[str] | None = Field(
        None, description="Recorded at enrolment only. Those that the config lacks are ignored."
    )
    enroll: bool = Field(True, description="If false, a new unit is not stored or counted.")
    force: str | None = Field(None, description="An arm to show, without storing or counting.")
    user_agent: str | None = Field(
        None, description="The visitor's, if a back end calls. Crawlers are not counted."
    )


@example(
    experiment="checkout-button",
    arm="green",
    payload=None,
    status="new",
    probability=0.5,
    assignment_id="7cd17c3428d7fb50",
)
class Assignment(TypedDict):
    """Show `arm`, whatever the status. Only `new` counts a unit.

    `returning` is the stored arm. `paused`, `excluded` (outside the traffic, closed, or a crawler)
    and `retired` (its arm is gone) show the control. `forced`, `winner` and `preview` store
    nothing. `degraded` is a guess made without Redis: prefer the last arm that you saw.
    `probability` and `assignment_id` are null unless the unit is enrolled.
    """

    experiment: str
    arm: str
    payload: Any
    status: AssignStatus
    probability: float | None
    assignment_id: str | None


@example(experiment="checkout-button", user_id="u1")
class RewardRequest(UnitIds):
    experiment: str | None = Field(
        None, description="Without it, all the unit's experiments with this metric are credited."
    )
    assignment_id: Annotated[str, AfterValidator(_check_assignment_id)] | None = None
    metric: str | None = Field(None, description="By default, the experiment's primary metric.")
    value: float | None = Field(None, ge=0, description="Required for a sum; otherwise 1 or 0.")
    event_id: Id | None = Field(None, description="Required for a sum: each event counts once.")


@example(status="recorded", arms={"checkout-button": "green"})
class Receipt(TypedDict):
    """None of these needs a retry.

    A `duplicate` had counted before, a `late` reward came after the window, and an `unassigned`
    one is for a unit that is not enrolled. `arms` has the unit's arm in each experiment.
    """

    status: RewardStatus
    arms: dict[str, str]


@example(user_id="u1")
class ForgetRequest(BaseModel):
    model_config = STRICT

    user_id: Id | None = None
    session_id: Id | None = None


@example(experiments=["checkout-button"])
class Erasure(TypedDict):
    """The experiments that had a record of them."""

    experiments: list[str]
