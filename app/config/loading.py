"""From a file to a valid config, or to every reason why it is not one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .document import Document
from .errors import ConfigError, Location, Problem
from .fields import Problems
from .model import Config, PolicyT

MAX_CONFIG_BYTES = 5 * 1024 * 1024

CAUSES = {
    "missing": "is required",
    "extra_forbidden": "is not a known key",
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
    return LoadedConfig(config, source, document)


def _place(error: ErrorDetails) -> Location:
    place = tuple(step for step in error["loc"] if step != "[key]")
    if place[2:3] == ("policy",) and error["type"] != "rule":
        return place[:3] + place[4:]  # pydantic adds the policy's name as a step
    return place


def cause_of(error: ErrorDetails) -> str:
    if template := CAUSES.get(error["type"]):
        return template.format(**error.get("ctx", {}))
    return error["msg"].replace("Input should", "must")
