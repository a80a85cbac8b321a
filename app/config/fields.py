"""Value types that the config's models share, and how a model reports its problems."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError, core_schema

from .errors import Location

Problems = Iterator[tuple[Location, str]]

NAME = "[A-Za-z0-9._-]{1,64}"
SECONDS_PER = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
MAX_DURATION_DAYS = 3_650
PERCENTAGE = r"^([0-9]*\.?[0-9]+) ?%$"


class Section(BaseModel):
    """A mapping in the config. A key that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def refuse(self, problems: Iterable[tuple[Location, str]]) -> None:
        """Fail validation with all the problems at once, each at its own place."""
        errors = [
            InitErrorDetails(
                type=PydanticCustomError("rule", "{cause}", {"cause": cause}), loc=place, input=None
            )
            for place, cause in problems
        ]
        if errors:
            raise ValidationError.from_exception_data(type(self).__name__, errors)


class NameOrMapping:
    """An annotation that lets `green` stand for `{name: green}`."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: {"name": value} if isinstance(value, str) else value, handler(source)
        )

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        mapping = handler(schema)
        names = mapping.get("discriminator", {}).get("mapping")
        return {
            "anyOf": [{"enum": list(names)} if names else {"type": ["string", "number"]}, mapping]
        }


def format_duration(seconds: int) -> str:
    return next(
        f"{seconds // size}{unit}" for unit, size in SECONDS_PER.items() if seconds % size == 0
    )


def parse_duration(value: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,12}) ?([dhms])", str(value), re.IGNORECASE)
    if not match:
        raise ValueError("must be a whole number with a unit, such as 30s, 15m, 6h or 7d")
    seconds = int(match[1]) * SECONDS_PER[match[2].lower()]
    if not 0 < seconds <= MAX_DURATION_DAYS * SECONDS_PER["d"]:
        raise ValueError(f"must be between 1s and {MAX_DURATION_DAYS}d")
    return seconds


def parse_percentage(value: Any) -> Any:
    """`10%` as 0.1. Anything else is left to be read as a number."""
    if not (isinstance(value, str) and "%" in value):
        return value
    if match := re.match(PERCENTAGE, value.strip()):
        return float(f"{match[1]}e-2")  # dividing would make 1.1% differ from 0.011
    raise ValueError("must be a fraction such as 0.025, or a percentage such as 2.5%")


def _parse_fraction(value: Any) -> Any:
    number = parse_percentage(value)
    if number is not value and number > 1:
        raise ValueError("must be 100% or less")
    return number


def _parse_tolerance(value: Any) -> Any:
    """More than 100% needs its sign, because a bare 10 was surely meant as 10%."""
    number = parse_percentage(value)
    if number is value and (match := re.match(PERCENTAGE, f"{value}%")) and float(match[1]) > 1:
        raise ValueError(f"must be a fraction up to 1, or a percentage such as {value}%")
    return number


def _parse_time(value: Any) -> datetime:
    try:
        time = datetime.fromisoformat(str(value).upper())
    except ValueError:
        raise ValueError("must be an ISO 8601 time, such as 2030-05-31T18:00:00Z") from None
    if time.tzinfo is None:
        raise ValueError("needs a time and its zone, as in 2030-05-31T18:00:00Z or ...+02:00")
    return time


def _number_or_percentage(**limits: float) -> WithJsonSchema:
    number, text = {"type": "number", **limits}, {"type": "string", "pattern": PERCENTAGE}
    return WithJsonSchema({"anyOf": [number, text]})


def _check_name(name: str) -> str:
    # Dots alone are path segments, which no URL can carry.
    if not re.fullmatch(NAME, name) or not name.strip("."):
        raise ValueError("a name is 1 to 64 letters, digits, '.', '_' or '-', and not dots alone")
    return name


Name = Annotated[
    str,
    AfterValidator(_check_name),
    WithJsonSchema({"type": ["string", "number"], "pattern": f"^{NAME}$"}),
]
Seconds = Annotated[
    int,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "pattern": "^[0-9]+ ?[dhmsDHMS]$"}),
    PlainSerializer(format_duration),
]
Grace = Annotated[  # 0s is the same as none
    Seconds | None,
    BeforeValidator(lambda value: None if re.fullmatch(r"0+ ?[dhmsDHMS]?", str(value)) else value),
]
Time = Annotated[
    datetime,
    BeforeValidator(_parse_time),
    PlainSerializer(datetime.isoformat),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Fraction = Annotated[
    float,
    Field(ge=0, le=1),
    BeforeValidator(_parse_fraction),
    _number_or_percentage(minimum=0, maximum=1),
]
Rate = Annotated[
    float,
    Field(gt=0, lt=1),
    BeforeValidator(_parse_fraction),
    _number_or_percentage(exclusiveMinimum=0, exclusiveMaximum=1),
]
Tolerance = Annotated[
    float,
    Field(ge=0, le=10_000),
    BeforeValidator(_parse_tolerance),
    PlainSerializer(lambda share: share if share <= 1 else f"{100 * share:.12g}%"),
    _number_or_percentage(minimum=0, maximum=1),
]
Positive = Annotated[float, Field(ge=1e-6, le=1e12)]
