"""A YAML file as plain data for a model, which can say on what line a problem is.

Scalars stay text until the model gives them a type, so that arms named `on`, `007` and `1.10`
keep their names. Only payloads have no model: they take YAML 1.2's booleans and numbers.
"""

import json
import math
import re
from typing import Any

import yaml

from . import lookalikes
from .errors import MOST_PROBLEMS, Location, Problem
from .nodes import Composer, Mapping, Node, Scalar, Sequence
from .parts import MAX_PAYLOAD_BYTES
from .shapes import Shape

NULLS = {"", "~", "null", "Null", "NULL"}
BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}
INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")

SURELY_OVER_A_PAYLOAD = 4 * MAX_PAYLOAD_BYTES  # the model would expand it to measure it exactly
LONGEST_LINE_SEARCHED = 1_000


class Document:
    def __init__(self, content: bytes, shape: Shape) -> None:
        self.data: Any = None
        self.readable = False
        self.problems: list[Problem] = []
        self._root: Node | None = None
        self._converted: dict[tuple[Node, Shape], Any] = {}  # so that aliases share their data
        self._unknown_keys = 0
        self._misread_keys: list[Problem] = []
        composer = Composer(content)
        try:
            self._root = composer.compose()
        except yaml.MarkedYAMLError as error:
            self.problems = [_syntax_problem(error, content, composer.line)]
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            self.problems = [Problem(f"is not UTF-8 text: {error.reason}", line=line)]
        else:
            self.data = self._root and self._convert(self._root, shape, ())
            self._converted.clear()
            self.readable = not self._misread_keys
            self.problems = self._misread_keys or self.problems + composer.repeated_keys

    def problem(self, place: Location, cause: str) -> Problem:
        """A problem on the line of `place`, or of its nearest parent that the file has."""
        start, _ = self._find(place)
        return Problem(cause, place, start.line if start else None)

    def lookalike(self, place: Location, in_key: bool) -> Problem | None:
        """A character that may be why the key or the value at `place` is not understood."""
        start, value = self._find(place)
        text = start if in_key else value
        if isinstance(text, Scalar) and (cause := lookalikes.find(lookalikes.NOT_ASCII, text.text)):
            return Problem(cause, place, text.line)
        return None

    def _find(self, place: Location) -> tuple[Node | None, Node | None]:
        """The key or item that starts `place`, and its value; else those of its nearest parent."""
        start: Node | None = None
        value = self._root
        for step in place:
            if isinstance(value, Mapping) and isinstance(step, str) and step in value.keys:
                start, value = value.keys[step], value.values[step]
            elif isinstance(value, Sequence) and isinstance(step, int) and step < len(value.items):
                start = value = value.items[step]
            else:
                break
        return start, value

    def _convert(self, node: Node, shape: Shape, place: Location) -> Any:
        if isinstance(node, Scalar):
            return _scalar(node, shape)
        if shape.is_any_json and node.size > SURELY_OVER_A_PAYLOAD:
            cause = f"is over the limit of {MAX_PAYLOAD_BYTES >> 10} KB"
            self.problems.append(self.problem(place, cause))
            return None
        if (node, shape) not in self._converted:
            self._converted[node, shape] = (
                self._sequence(node, shape.item(), place)
                if isinstance(node, Sequence)
                else self._mapping(node, shape, place)
            )
        return self._converted[node, shape]

    def _sequence(self, node: Sequence, item: Shape, place: Location) -> list[Any]:
        return [self._convert(each, item, (*place, i)) for i, each in enumerate(node.items)]

    def _mapping(self, node: Mapping, shape: Shape, place: Location) -> dict[str, Any]:
        if shape.tag and isinstance(tag := node.values.get(shape.tag), Scalar):
            shape = shape.variants.get(tag.text.lower(), shape)
        data = {}
        for text, key in node.keys.items():
            if not key.quoted and (cause := lookalikes.find(lookalikes.IN_KEY, text)):
                self._misread_keys.append(Problem(cause, line=key.line))
            if shape.is_closed and text not in shape.keys:
                self._unknown_keys += 1
                if self._unknown_keys > MOST_PROBLEMS:
                    continue
            data[text] = self._convert(node.values[text], shape.value(text), (*place, text))
        return data


def _scalar(node: Scalar, shape: Shape) -> Any:
    if shape.words and node.text.lower() in shape.words:
        return node.text.lower()  # our own words, where letter case means nothing
    if node.quoted:
        return node.text
    if node.text in NULLS:
        return None
    return _typed(node.text) if shape.is_any_json else node.text


def _typed(text: str) -> bool | int | float | str:
    if INTEGER.fullmatch(text):
        return int(text)
    if FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return BOOLEANS.get(text, text)


def _syntax_problem(error: yaml.MarkedYAMLError, content: bytes, last_read: int) -> Problem:
    """YAML notices a look-alike only later, so look back to the last value that it could read."""
    line = error.problem_mark.line + 1 if error.problem_mark else last_read
    if error.context or "not allowed" in str(error.problem):
        lines = content.decode(json.detect_encoding(content), "replace").splitlines(keepends=True)
        for number, text in enumerate(lines[last_read - 1 : line], last_read):
            if cause := lookalikes.find(lookalikes.IN_SYNTAX, text[:LONGEST_LINE_SEARCHED]):
                return Problem(cause, line=number)
    cause = str(error.problem)
    if "cannot start any token" in cause:
        cause += " (indent with spaces, not tabs; quote text that starts with @, % or `)"
    elif error.context and error.context_mark:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    return Problem(cause, line=line)
