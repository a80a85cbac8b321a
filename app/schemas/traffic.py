"""What callers send to /assign, /reward, /withdraw and /forget, and what they get back."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, with_config
from typing_extensions import TypedDict

from .examples import example
from .ids import Id, IdToErase

LAST_UNIX_SECOND = 253_402_300_799  # of the year 9999


def _check_time(value: object) -> float:
    if isinstance(value, str):
        with suppress(ValueError):
            if (time := datetime.fromisoformat(value.upper())).tzinfo:
                return time.timestamp()
    elif isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        if value > LAST_UNIX_SECOND:
            raise ValueError("is too large for Unix seconds; divide milliseconds by 1,000")
        return float(value)
    raise ValueError("must be Unix seconds, or ISO 8601 with a zone, as in 2027-01-31T09:30:00Z")


def _check_assignment_id(value: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{16}", value):
        raise ValueError("must be the 16 hexadecimal digits that /assign gave")
    return value


AssignmentId = Annotated[str, AfterValidator(_check_assignment_id)]
Time = Annotated[float, PlainValidator(_check_time, json_schema_input_type=str | float)]
AssignStatus = Literal[
    "forced", "paused", "winner", "retired", "returning", "excluded", "degraded", "preview", "new"
]
RewardStatus = Literal["recorded", "duplicate", "late", "early", "unassigned"]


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

    `returning` is the stored arm. `paused`, `excluded` (outside the traffic, closed, withdrawn or
    a crawler) and `retired` (its arm is gone) show the control. `forced`, `winner` and `preview`
    store nothing. `degraded` is a guess made without Redis: prefer the last arm that you saw.
    `probability` and `assignment_id` are null unless the unit is enrolled.
    """

    experiment: str
    arm: str
    payload: Any
    status: AssignStatus
    probability: float | None
    assignment_id: str | None
    unit: NotRequired[Annotated[str, _meaning("The experiment's `unit`, unless that is `user`.")]]


@example(experiment="checkout-button", user_id="u1")
@with_config(STRICT)
class RewardRequest(UnitIds, total=False):
    experiment: Annotated[
        str | None,
        _meaning("Without it, all the unit's experiments with this metric are credited."),
    ]
    assignment_id: AssignmentId | None
    metric: Annotated[str | None, _meaning("By default, the experiment's primary metric.")]
    value: Annotated[
        float | None, _meaning("Required for a sum, and negative for a refund. Otherwise 1 or 0.")
    ]
    event_id: Annotated[Id | None, _meaning("Required for a sum: each event counts once.")]
    at: Annotated[Time | None, _meaning("When it happened: ISO 8601 with a zone, or Unix seconds.")]
    ago: Annotated[float | None, _meaning("In place of `at`: how many seconds ago it happened.")]


@example(status="recorded", arms={"checkout-button": "green"})
class Receipt(TypedDict):
    """None of these needs a retry.

    A `duplicate` had counted before, a `late` reward came after the window, an `early` one happened
    before the unit entered, and an `unassigned` one is for a unit that is not enrolled. `arms` has
    the unit's arm in each experiment.
    """

    status: RewardStatus
    arms: dict[str, str]


@example(experiment="checkout-button", user_id="u1", asked_ago=0.6)
@with_config(STRICT)
class WithdrawRequest(UnitIds, total=False):
    experiment: Required[str]
    assignment_id: AssignmentId | None
    asked_ago: Required[
        Annotated[float, _meaning("Seconds since the /assign whose answer was not shown.")]
    ]


@example(status="withdrawn")
class Withdrawal(TypedDict):
    """A `withdrawn` unit does not count, and is `excluded` from now on.

    One is `kept` if it entered before that call, is a cluster, or has a reward that only a back end
    may send.
    """

    status: Literal["withdrawn", "kept"]


@example(user_id="u1")
class ForgetRequest(BaseModel):
    model_config = STRICT

    user_id: IdToErase | None = None
    session_id: IdToErase | None = None


@example(experiments=["checkout-button"])
class Erasure(TypedDict):
    """The experiments that had a record of them."""

    experiments: list[str]
