"""What callers send to /assign, /reward and /forget, and what they get back."""

import re
from typing import Annotated, Any, Literal, Required

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, with_config
from typing_extensions import TypedDict

from .examples import example

MAX_ID_LENGTH = 256

# What a client sends when it has lost the id. Accepting these would merge many people into one.
NON_IDS = frozenset({"", "null", "undefined"})


def _check_id(value: object) -> str:
    if type(value) is int:
        value = str(value)
    elif type(value) is not str:
        raise ValueError("must be a string or an integer")
    if value in NON_IDS:
        raise ValueError(f'is "{value}", which is what a missing id looks like')
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_ID_LENGTH} characters")
    return value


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


def _meaning(text: str) -> Any:
    return Field(description=text)


# Requests are dicts, because pydantic builds one in two thirds of the time that a model takes.
class UnitIds(TypedDict, total=False):
    """The experiment's `unit` picks the id that it needs."""

    user_id: Id | None
    session_id: Id | None
    cluster_id: Id | None
    previous_id: Annotated[Id | None, _meaning("The anonymous id that the user had before login.")]


@example(experiment="checkout-button", user_id="u1")
@with_config(STRICT)
class AssignRequest(UnitIds, total=False):
    experiment: Required[str]
    segments: Annotated[
        list[str] | None,
        _meaning("Recorded at enrolment only. Those that the config lacks are ignored."),
    ]
    enroll: Annotated[bool, _meaning("True by default. If false, a new unit is not stored.")]
    force: Annotated[str | None, _meaning("An arm to show, without storing or counting.")]
    user_agent: Annotated[
        str | None, _meaning("The visitor's, if a back end calls. Crawlers are not counted.")
    ]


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
@with_config(STRICT)
class RewardRequest(UnitIds, total=False):
    experiment: Annotated[
        str | None,
        _meaning("Without it, all the unit's experiments with this metric are credited."),
    ]
    assignment_id: Annotated[str, AfterValidator(_check_assignment_id)] | None
    metric: Annotated[str | None, _meaning("By default, the experiment's primary metric.")]
    value: Annotated[float | None, Field(ge=0), _meaning("Required for a sum; otherwise 1 or 0.")]
    event_id: Annotated[Id | None, _meaning("Required for a sum: each event counts once.")]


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
