"""The parts of an experiment: its arms, metrics, prior, layer, end and policy."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator
from pydantic_core import to_json

from .fields import Fraction, Name, Positive, Problems, Rate, Seconds, Section, Time, Tolerance

MAX_PAYLOAD_BYTES = 16 * 1024


class Prior(Section):
    """A Beta prior on a conversion rate, given as counts or as mean and sd."""

    alpha: Positive | None = None
    beta: Positive | None = None
    mean: Rate | None = None
    sd: Annotated[Rate, Field(ge=1e-6)] | None = None

    @property
    def counts(self) -> tuple[float, float]:
        match self.alpha, self.beta, self.mean, self.sd:
            case float(alpha), float(beta), None, None:
                return alpha, beta
            case None, None, float(mean), float(sd):
                widest = (mean * (1 - mean)) ** 0.5
                if sd >= widest:
                    raise ValueError(f"a rate with mean {mean:g} needs an sd under {widest:.3g}")
                strength = (widest / sd) ** 2 - 1
                return mean * strength, (1 - mean) * strength
        raise ValueError("give either alpha and beta, or mean and sd")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if min(self.counts) < 0.01:
            raise ValueError(
                "is too vague to compute with: alpha and beta must come to 0.01 or more"
            )
        return self


class Arm(Section):
    name: Name
    label: str | None = None
    payload: JsonValue = None
    share: Fraction | None = None
    prior: Prior | None = None

    @field_validator("payload")
    @classmethod
    def _fits(cls, payload: JsonValue) -> JsonValue:
        if len(to_json(payload)) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"is over the limit of {MAX_PAYLOAD_BYTES // 1024} KB")
        return payload


class Metric(Section):
    name: Name
    kind: Literal["binary", "sum"] = "binary"
    better: Literal["higher", "lower"] = "higher"
    max: Positive | None = None
    unit_max: Positive | None = None
    source: Literal["any", "server"] = "any"
    guardrail: Tolerance | None = None

    @property
    def rules(self) -> tuple[str, str]:
        """What metrics of one name must share, since one reward can credit them all."""
        return self.kind, self.source

    @model_validator(mode="before")
    @classmethod
    def _sums_default_to_the_server(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("kind") == "sum":
            return {"source": "server", **data}
        return data

    @model_validator(mode="after")
    def _only_sums_have_a_max(self) -> Self:
        if self.kind == "sum" and self.max is None:
            raise ValueError("a sum needs max, the most that one reward can count")
        if self.kind == "binary" and (self.max or self.unit_max):
            raise ValueError(f"{'max' if self.max else 'unit_max'} applies only to kind: sum")
        return self

    @model_validator(mode="after")
    def _its_guardrail_can_be_passed(self) -> Self:
        if self.better == "higher" and (self.guardrail or 0) > 1:
            cause = "a metric cannot fall by more than 100%; did you leave out better: lower?"
            self.refuse([(("guardrail",), cause)])
        return self


class Layer(Section):
    """A slice of a layer's units. Slices do not overlap, so their experiments share no unit."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: Name
    start: Fraction = Field(0, alias="from")
    end: Fraction = Field(1, alias="to")

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.start >= self.end:
            raise ValueError("from must be less than to")
        return self


class End(Section):
    """When the experiment decides by itself, and what it then ships."""

    after: Seconds | None = None
    at: Time | None = None
    ship: Literal["proven", "leader"] = "proven"
    delete_after: Seconds | None = None

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if (self.after is None) == (self.at is None):
            raise ValueError("give either after, such as 14d, or at, such as 2030-05-31T18:00:00Z")
        return self


class PolicySettings(Section):
    """What the config must know of a policy. The policies themselves subclass it."""

    name: str
    learns: ClassVar[bool] = True

    def problems(self, unpinned_arms: Collection[str]) -> Problems:
        """Why this policy cannot divide traffic between these arms."""
        yield from ()
