"""The shapes of what analysts get. What cannot be computed yet is null."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from ..config.parts import End
from ..stats.sample_ratio import SampleRatio
from .examples import example
from .tallies import Tallies


@example(estimate=0.21, low=0.02, high=0.44)
class Lift(TypedDict):
    """Against the baseline, on mature periods. The 95% interval holds at all looks together."""

    estimate: float | None
    low: float
    high: float | None


class Curve(TypedDict):
    """The posterior density of an arm's rate."""

    rates: list[float]
    densities: list[float]


@example(
    name="green",
    label=None,
    retired=False,
    stopped=None,
    weight=0.74,
    units=15000,
    conversions=900,
    total=900,
    alpha=901,
    beta=14101,
    observed_rate=0.06,
    rate=0.0607,
    probability_best=0.998,
    expected_loss=0.00001,
    beats={"control": 0.998},
    lift={"estimate": 0.21, "low": 0.02, "high": 0.44},
    curve=None,
)
class ArmReport(BaseModel):
    name: str
    label: str | None
    retired: bool
    stopped: str | None = Field(description="The metric whose guardrail stopped it.")
    weight: float = Field(description="Its share of new units now.")
    units: int
    conversions: int = Field(description="Units with a reward above 0.")
    total: float = Field(description="The sum of the rewards.")
    alpha: float | None = Field(description="The prior's alpha plus conversions; null for a sum.")
    beta: float | None = Field(description="The prior's beta plus the other units.")
    observed_rate: float | None = Field(description="total / units. Biased once weights move.")
    rate: float | None = Field(description="The estimated reward per unit, free of that bias.")
    probability_best: float | None = Field(description="Not a rule for when to stop.")
    expected_loss: float | None = Field(description="The expected gap to the best arm's rate.")
    beats: dict[str, float | None] = Field(description="Its chance of beating each other arm.")
    lift: Lift | None
    curve: Curve | None = Field(description="Only with `curves=true`.")


@example(state="winner", arm="green", reason="green beats every other arm, by at least 2%.")
class Verdict(BaseModel):
    state: Literal["collecting", "good_enough", "winner"]
    arm: str | None = None
    reason: str


@example(
    action="ship",
    arm="green",
    reason="green beats the control by at least 2%, and is shown to be the best arm.",
    more_units=None,
    more_days=None,
)
class Recommendation(BaseModel):
    """What to do. It goes by the primary metric on all units, whatever the view."""

    action: Literal["investigate", "ship", "keep_control", "wait"]
    arm: str | None = None
    reason: str
    more_units: int | None = Field(
        None, description="Under `wait`: a rough guess, if there is one."
    )
    more_days: float | None = None


class RateAndLift(TypedDict):
    rate: float | None
    lift: Lift | None


@example(
    name="unsubscribe",
    kind="binary",
    better="lower",
    guardrail=0.1,
    arms={
        "green": {"rate": 0.011, "lift": {"estimate": 0.02, "low": -0.2, "high": 0.3}},
    },
)
class OtherMetric(BaseModel):
    """In the report's segment, and against its baseline."""

    name: str
    kind: str
    better: str
    guardrail: float | None
    arms: dict[str, RateAndLift]


class Checks(Tallies):
    sample_ratio: SampleRatio
    burst: bool = Field(description="The result rests on a burst that the rest contradicts.")
    speeds_differ: bool = Field(description="If so, estimates use only mature periods.")
    data_loss: bool = Field(description="Redis lost counts, and no operator has cleared that.")


class Report(BaseModel):
    experiment: str
    status: str
    winner: str | None = Field(description="The arm that the config, or else its end, has shipped.")
    ends_at: datetime | None = Field(description="Or when it ended. `after` needs a first unit.")
    policy: str
    metric: str
    kind: str
    better: str
    guardrail: float | None
    segment: str | None
    exploratory: bool = Field(description="True for any view but the primary metric on all units.")
    baseline: str
    units: int
    pending_units: int = Field(description="Units of periods in which rewards can still count.")
    arms: list[ArmReport]
    other_metrics: list[OtherMetric]
    recommendation: Recommendation
    verdict: Verdict
    gain_over_even_split: float | None
    checks: Checks


class Summary(BaseModel):
    name: str
    owner: Literal["document", "api"] = Field(description="Where its definition comes from.")
    description: str | None
    status: str
    winner: str | None
    policy: str
    unit: str
    arms: list[str]
    control: str
    primary: str
    metrics: list[str]
    segments: list[str]
    tags: dict[str, str]
    stopped: dict[str, str] = Field(description="The metric that stopped each such arm.")
    end: End | None
    recommendation: Recommendation | None = Field(None, description="As last looked at, if ever.")


@example(
    start="2027-01-02T09:30:00Z",
    merged=1,
    mature=True,
    weights={"a": 0.2, "b": 0.8},
    units={"a": 19, "b": 81},
    conversions={"a": 1, "b": 6},
    totals={"a": 1, "b": 6},
)
class Period(TypedDict):
    """Each mapping is by arm. A reward is counted in the period in which its unit entered."""

    start: datetime
    merged: Annotated[int, Field(description="The periods in this row; over 1 in a long history.")]
    mature: bool
    weights: dict[str, float]
    units: dict[str, int]
    conversions: dict[str, int]
    totals: dict[str, float]


class Day(TypedDict):
    """The units whose periods ended on one date, in UTC."""

    date: date
    merged: Annotated[int, Field(description="The dates in this row; over 1 in a long history.")]
    units: dict[str, int]
    lift: dict[str, Lift | None]


class History(TypedDict):
    experiment: str
    metric: str
    segment: str | None
    baseline: str
    now: datetime
    periods: list[Period]
    days: list[Day]
