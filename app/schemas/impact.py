"""The shapes of cumulative impact."""

from pydantic import BaseModel, Field

from .examples import example


class Result(BaseModel):
    """One treatment against its control."""

    experiment: str
    arm: str | None = None
    treatments: int = Field(default=1, description="How many share its control.")
    metric: str | None = None
    better: str | None = None
    effect: float
    se: float
    shipped: bool
    tags: dict[str, str] = Field(default={})


@example(
    experiment="checkout-button", arm="green", effect=0.19, se=0.06, shipped=True, shrunken=0.14
)
class ShrunkenResult(Result):
    shrunken: float


class Group(BaseModel):
    group: str | None = Field(description="Its value of the tag or column; null if there is none.")
    metric: str | None
    better: str | None
    experiments: int
    shipped: int
    naive: float = Field(description="The plain sum of the shipped effects, which overstates.")
    estimate: float
    low: float
    high: float
    notes: list[str]
    results: list[ShrunkenResult]


class LeftOut(BaseModel):
    experiment: str
    reason: str


class Impact(BaseModel):
    groups: list[Group]
    left_out: list[LeftOut] = Field(default=[], description="Finished, but not counted.")
