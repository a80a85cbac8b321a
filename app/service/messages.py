"""What callers send to /assign, /reward and /forget, and what they get back."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator
from typing_extensions import TypedDict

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


class AssignRequest(UnitIds):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"experiment": "checkout-button", "user_id": "u1"}]}
    )

    experiment: str
    segments: list[str] | None = Field(
        None, description="Recorded at enrolment only. Those that the config lacks are ignored."
    )
    enroll: bool = Field(True, description="If false, a new unit is not stored or counted.")
    force: str | None = Field(None, description="An arm to show, without storing or counting.")
    user_agent: str | None = Field(
        None, description="The visitor's, if a back end calls. Crawlers are not counted."
    )


class Assignment(TypedDict):
    experiment: str
    arm: str
    payload: Any
    status: AssignStatus
    probability: float | None
    assignment_id: str | None


class RewardRequest(UnitIds):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"experiment": "checkout-button", "user_id": "u1"}]}
    )

    experiment: str | None = Field(
        None, description="Without it, all the unit's experiments with this metric are credited."
    )
    assignment_id: Annotated[str, AfterValidator(_check_assignment_id)] | None = None
    metric: str | None = Field(None, description="By default, the experiment's primary metric.")
    value: float | None = Field(None, ge=0, description="Required for a sum; otherwise 1 or 0.")
    event_id: Id | None = Field(None, description="Required for a sum: each event counts once.")


class Receipt(TypedDict):
    status: RewardStatus
    arms: dict[str, str]


class ForgetRequest(BaseModel):
    model_config = STRICT | ConfigDict(json_schema_extra={"examples": [{"user_id": "u1"}]})

    user_id: Id | None = None
    session_id: Id | None = None


class Erasure(TypedDict):
    """The experiments that had a record of them."""

    experiments: list[str]
