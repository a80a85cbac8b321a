"""A YAML file as plain data that remembers the line of every value.

Scalars stay text until the model gives them a type, so that arms named `on`, `007` and `1.10`
keep their names. Only payloads have no model: they take YAML 1.2's booleans and numbers.
"""

import json
import math
import re
from typing import Any

import yaml

from .errors import Location, Problem

MAX_DEPTH = 32
MAX_VALUES = 2_000_000  # counted with aliases expanded

UNTAGGED = "untagged"
NULLS = {"", "~", "null", "Null", "NULL"}
BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}
SURROGATE_PAIR = re.compile(rb"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}")
INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class _Loader(yaml.CBaseLoader):
    DEFAULT_SCALAR_TAG = DEFAULT_SEQUENCE_TAG = DEFAULT_MAPPING_TAG = UNTAGGED  # type: ignore[misc]


class Document:
    def __init__(self, content: bytes) -> None:
        self.data: Any = None
        self.readable = False
        self.problems: list[Problem] = []
        self._lines: dict[Location, int] = {}
        self._values = 0
        try:
            root = yaml.compose(_without_surrogates(content), _Loader)
            self.data = root and self._convert(root, ())
            self.readable = True
        except yaml.MarkedYAMLError as error:
            self.problems.append(_syntax_problem(error))
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            self.problems.append(Problem(f"is not UTF-8 text: {error.reason}", line=line))

    def problem(self, place: Location, cause: str) -> Problem:
        """A problem on the line of `place`, or of its nearest parent that the file has."""
        lines = (self._lines.get(place[:depth]) for depth in range(len(place), 0, -1))
        return Problem(cause, place, next(filter(None, lines), None))

    def _convert(self, node: yaml.Node, place: Location) -> Any:
        self._visit(node, len(place))
        if node.tag != UNTAGGED:
            raise _error(node, "YAML tags (!...) are not supported; quotes make a value text")
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*place, i)) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, place, len(place))
            return {key: self._child(*nodes, (*place, key)) for key, nodes in entries.items()}
        assert isinstance(node, yaml.ScalarNode)
        if node.style:  # quoted
            return node.value
        if node.value in NULLS:
            return None
        match place[2:]:  # within an experiment
            case ("arms", _, "payload", *_):
                return _typed(node.value)
            case (
                ("unit" | "status" | "policy",)
                | ("policy", "name" | "goal" | "estimator")
                | ("metrics", _, "kind" | "better" | "source")
            ):
                return node.value.lower()  # our own words, where letter case means nothing
        return node.value

    def _child(self, start: yaml.Node, value: yaml.Node, place: Location) -> Any:
        self._lines[place] = start.start_mark.line + 1
        return self._convert(value, place)

    def _entries(
        self, node: yaml.Node, place: Location, depth: int
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's key and value nodes, with `<<: *defaults` merged in."""
        if not isinstance(node, yaml.MappingNode):
            raise _error(node, "only a mapping can be merged with <<")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._visit(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise _error(key, "a key must be text")
            if key.value == "<<" and not key.style:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(source, place, depth + 1) | merged
            elif key.value in own:
                cause = f"is given twice, first on line {own[key.value][0].start_mark.line + 1}"
                self.problems.append(Problem(cause, (*place, key.value), key.start_mark.line + 1))
            else:
                own[key.value] = key, value
        return merged | own

    def _visit(self, node: yaml.Node, depth: int) -> None:
        """Aliases can make a small file endless or enormous."""
        self._values += 1
        if depth > MAX_DEPTH:
            raise _error(node, f"is nested more than {MAX_DEPTH} levels deep")
        if self._values > MAX_VALUES:
            raise _error(node, f"has more than the limit of {MAX_VALUES:,} values")


def _without_surrogates(content: bytes) -> bytes:
    """JSON may escape an emoji as a pair of surrogates, which YAML does not allow."""
    if not content.lstrip().startswith(b"{"):
        return content
    return SURROGATE_PAIR.sub(lambda pair: json.loads(b'"%s"' % pair[0]).encode(), content)


def _typed(text: str) -> bool | int | float | str:
    if INTEGER.fullmatch(text):
        return int(text)
    if FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return BOOLEANS.get(text, text)


def _error(at: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=at.start_mark)


def _syntax_problem(error: yaml.MarkedYAMLError) -> Problem:
    cause = str(error.problem)
    if "cannot start any token" in cause:
        cause += " (indent with spaces, not tabs; quote text that starts with @, % or `)"
    elif error.context and error.context_mark:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    return Problem(cause, line=error.problem_mark.line + 1 if error.problem_mark else None)
