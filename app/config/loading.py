"""From a file to a valid config, or to every reason why it is not one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from typing_extensions import TypeAliasType

from .document import Document
from .errors import MOST_PROBLEMS, ConfigError, Location, Problem, as_cause, nearest
from .fields import Problems, Section
from .model import MAX_EXPERIMENTS, Config, Experiment, PolicyT
from .shapes import shape_of

MAX_CONFIG_BYTES = 5 * 1024 * 1024

CAUSES = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "model_attributes_type": "must be a name, or a mapping with a name",
    "union_tag_not_found": "needs a name",
    "union_tag_invalid": "'{tag}' is not one of {expected_tags}",
    "list_type": "must be a list, such as [a, b]",
    "string_type": "must be text",
    "float_type": "must be a number",
    "float_parsing": "must be a number, written like 0.25",
    "too_short": "must not be empty",
    "too_long": "has more than the limit of {max_length:,} entries",
    "value_error": "{error}",
}

SectionT = TypeVar("SectionT", bound=Section, covariant=True)


@dataclass(frozen=True)
class Loaded(Generic[SectionT]):
    config: SectionT
    source: str
    content: bytes
    document: Document

    def refuse(self, problems: Problems) -> None:
        """Raise for problems that show only against the running config, with their lines."""
        if located := [self.document.problem(place, cause) for place, cause in problems]:
            raise ConfigError(self.source, located)


LoadedConfig = TypeAliasType("LoadedConfig", Loaded[Config[PolicyT]], type_params=(PolicyT,))


def load_config(path: Path, model: type[Config[PolicyT]]) -> LoadedConfig[PolicyT]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(str(path), [Problem(f"cannot be read: {error.strerror}")]) from None
    return parse_config(content, str(path), model)


def parse_config(
    content: bytes, source: str, model: type[Config[PolicyT]]
) -> LoadedConfig[PolicyT]:
    reading = Reading(content, source, model, "a config starts with 'experiments:'")
    data = reading.document.data
    if isinstance(data, dict) and isinstance(listed := data.get("experiments"), dict):
        _, experiment_model = get_args(model.model_fields["experiments"].annotation)
        data = data | {"experiments": dict(_one_by_one(listed, experiment_model, reading))}
    return reading.finish(model, data)


def parse_experiment(
    content: bytes, source: str, model: type[Experiment[PolicyT]]
) -> Loaded[Experiment[PolicyT]]:
    """The body of one experiment. The places of its problems start at its own keys."""
    reading = Reading(content, source, model, "an experiment needs 'arms' and a 'window'")
    return reading.finish(model, reading.document.data)


class Reading:
    """A document on its way through validation, and its problems so far."""

    def __init__(self, content: bytes, source: str, model: type[Section], start: str) -> None:
        if len(content) > MAX_CONFIG_BYTES:
            over = Problem(f"is over the limit of {MAX_CONFIG_BYTES >> 20} MB")
            raise ConfigError(source, [over])
        self.document = Document(content, shape_of(model))
        if not self.document.readable:
            raise ConfigError(source, self.document.problems)
        if self.document.data is None:
            raise ConfigError(source, [Problem(f"is empty; {start}")])
        self._content, self._source = content, source
        self._problems = list(self.document.problems)

    def validate(self, model: type[SectionT], data: Any, within: Location = ()) -> SectionT | None:
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False, include_input=False)
        for error in errors:
            self._problems.append(self._located(error, model, within))
            if len(self._problems) > MOST_PROBLEMS:
                self.give_up()
        return None

    def finish(self, model: type[SectionT], data: Any) -> Loaded[SectionT]:
        config = self.validate(model, data)
        if config is None or self._problems:
            raise ConfigError(self._source, self._problems)
        return Loaded(config, self._source, self._content, self.document)

    def give_up(self, *last: Problem) -> None:
        raise ConfigError(self._source, [*self._problems, *last])

    def _located(self, error: ErrorDetails, model: type[Section], within: Location) -> Problem:
        cause = cause_of(error, model)
        if error["type"] == "rule":
            return self.document.problem(within + error["loc"], cause)
        place = within + shape_of(model).follow(error["loc"])[0]
        in_key = error["type"] == "extra_forbidden" or "[key]" in error["loc"]
        if error["type"] != "missing" and (found := self.document.lookalike(place, in_key)):
            cause = cause.partition("; did you mean")[0]
            return Problem(f"{cause}; it {found.cause}", place, found.line)
        return self.document.problem(place, cause)


def _one_by_one(
    listed: dict[str, Any], model: type[Section], reading: Reading
) -> Iterator[tuple[str, Section]]:
    """The valid experiments. Taken together, aliases could make millions of errors of them."""
    if len(listed) > MAX_EXPERIMENTS:
        cause = CAUSES["too_long"].format(max_length=MAX_EXPERIMENTS)
        reading.give_up(reading.document.problem(("experiments",), cause))
    for name, data in listed.items():
        if experiment := reading.validate(model, data, ("experiments", name)):
            yield name, experiment


def cause_of(error: ErrorDetails, model: type[BaseModel]) -> str:
    if error["type"] == "extra_forbidden":
        _, section = shape_of(model).follow(error["loc"][:-1])
        if meant := nearest(str(error["loc"][-1]), section.keys):
            return f"is not a known key; did you mean '{meant}'?"
        return f"is not a known key; the keys here are {', '.join(section.keys)}"
    if template := CAUSES.get(error["type"]):
        return template.format(**error.get("ctx", {}))
    return as_cause(error["msg"])
