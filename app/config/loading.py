"""From a file to a valid config, or to every reason why it is not one."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Generic

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .document import Document
from .errors import ConfigError, Location, Problem, as_cause
from .fields import Problems, Section
from .model import Config, Experiment, PolicyT
from .parts import Arm, Layer, Metric, PolicySettings, Prior

MAX_CONFIG_BYTES = 5 * 1024 * 1024

PARTS: dict[str, type[Section]] = {"arms": Arm, "metrics": Metric, "prior": Prior, "layer": Layer}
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


@dataclass(frozen=True)
class LoadedConfig(Generic[PolicyT]):
    config: Config[PolicyT]
    source: str
    content: bytes
    document: Document

    def refuse(self, problems: Problems) -> None:
        """Raise for problems that show only against the running config, with their lines."""
        if located := [self.document.problem(place, cause) for place, cause in problems]:
            raise ConfigError(self.source, located)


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
    if len(content) > MAX_CONFIG_BYTES:
        raise ConfigError(source, [Problem(f"is over the limit of {MAX_CONFIG_BYTES >> 20} MB")])
    document = Document(content)
    if not document.readable:
        raise ConfigError(source, document.problems)
    if document.data is None:
        raise ConfigError(source, [Problem("is empty; a config starts with 'experiments:'")])
    try:
        config = model.model_validate(document.data)
    except ValidationError as invalid:
        found = [document.problem(_place(error), cause_of(error)) for error in invalid.errors()]
        raise ConfigError(source, document.problems + found) from None
    if document.problems:
        raise ConfigError(source, document.problems)
    return LoadedConfig(config, source, content, document)


def _place(error: ErrorDetails) -> Location:
    place = tuple(step for step in error["loc"] if step != "[key]")
    if place[2:3] == ("policy",) and error["type"] != "rule":
        return place[:3] + place[4:]  # pydantic adds the policy's name as a step
    return place


def cause_of(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        typed, known = str(error["loc"][-1]), _keys_beside(error["loc"])
        if nearest := get_close_matches(typed.lower(), known, n=1):
            return f"is not a known key; did you mean '{nearest[0]}'?"
        return f"is not a known key; the keys here are {', '.join(known)}"
    if template := CAUSES.get(error["type"]):
        return template.format(**error.get("ctx", {}))
    return as_cause(error["msg"])


def _keys_beside(place: Location) -> list[str]:
    """The keys of the mapping that `place` is in."""
    parents = [step for step in place[:-1] if isinstance(step, str)]
    section: type[Section]
    match parents:
        case []:
            section = Config
        case ["experiments", _]:
            section = Experiment
        case [*_, "policy", name] if policy := _policy_named(name, PolicySettings):
            section = policy
        case _:
            section = PARTS[parents[-1]]
    return [field.alias or name for name, field in section.model_fields.items()]


def _policy_named(name: str, base: type[PolicySettings]) -> type[PolicySettings] | None:
    if base.model_fields["name"].default == name:
        return base
    return next(filter(None, (_policy_named(name, each) for each in base.__subclasses__())), None)
