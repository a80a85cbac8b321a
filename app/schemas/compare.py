"""The shapes of `banditd compare`. On the ratio scale, an effect of 0.05 is +5%."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

Scale: TypeAlias = Literal["ratio", "difference"]


class Effect(BaseModel):
    effect: float
    low: float | None = Field(description="Of the 95% interval; null where it has no bound.")
    high: float | None
    p_value: float
    start: str = Field(description="The first treated time.")
    end: str


class PlaceboInTime(Effect):
    passed: bool | None = Field(description="Null if the placebos are too few for it to fail.")


class FitQuality(BaseModel):
    """How closely the counterfactual follows the treated series before the change."""

    grade: Literal["good", "weak", "poor"]
    misfit: float = Field(description="The standard deviation of their gap, on the scale.")
    typical_misfit: float | None = Field(description="The median over the controls' own fits.")
    explained: float = Field(description="The share of the treated series' variance.")


class Point(BaseModel):
    time: str
    actual: float
    counterfactual: float


class Comparison(Effect):
    verdict: Literal["rose", "fell", "no_clear_effect", "unreliable"]
    warnings: list[str]
    treated: list[str]
    scale: Scale
    cumulative: float = Field(
        description="Actual less counterfactual, over treated units and times."
    )
    times_before: int
    times_after: int
    controls: int
    placebos: int
    fit: FitQuality
    placebo_in_time: PlaceboInTime | None
    weights: dict[str, float] = Field(description="Of the controls that have any, largest first.")
    series: list[Point]


class Rehearsal(BaseModel):
    length: int = Field(description="In times of the file.")
    detectable_effect: float | None = Field(description="Found in 4 tests of 5; null if none is.")
    placebo_in_time: PlaceboInTime


class Match(BaseModel):
    unit: str
    misfit: float = Field(description="The standard deviation of its gap to the treated series.")
    correlation: float | None


class Forecast(BaseModel):
    """What a test could show. The figures at the top level are for the longest one."""

    detectable_effect: float | None
    lengths: list[Rehearsal]
    matches: list[Match]
    warnings: list[str]
    treated: list[str]
    scale: Scale
    controls: int
    fit: FitQuality
    weights: dict[str, float]
    series: list[Point]
