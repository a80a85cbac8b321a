"""YAML as a tree that knows the line of every value, and its size with aliases written out.

An alias shares its anchor's node, so a small file that stands for an enormous one is refused before
anything is expanded. The tree is built from the parser's events because PyYAML's own composer holds
the interpreter's lock for a whole file, and would stall every request.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from .errors import Location, Problem

MAX_DEPTH = 32
MAX_ENTRIES = 10_000  # of one list or mapping; more than the largest payload can hold
MAX_VALUES = 2_000_000  # both with aliases written out
MAX_EXPANDED_BYTES = 32 * 1024 * 1024

TOO_MANY_ENTRIES = f"has over {MAX_ENTRIES:,} entries in a row, which no part of a config can hold"
SURROGATE_PAIR = re.compile(rb"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}")
NOT_RAW_IN_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbf[\xbe\xbf]")


@dataclass(slots=True)
class Scalar:
    line: int
    text: str
    quoted: bool


@dataclass(slots=True, eq=False)
class Sequence:
    line: int
    items: list["Node"]
    size: int = 0  # about its bytes, with aliases written out


@dataclass(slots=True, eq=False)
class Mapping:
    """With `<<: *defaults` merged in."""

    line: int
    keys: dict[str, Scalar]
    values: dict[str, "Node"]
    size: int = 0


Node = Scalar | Sequence | Mapping


@dataclass(frozen=True)
class Anchored:
    node: Node | None  # until it is complete, so that it cannot contain itself
    values: int = 0
    size: int = 0
    height: int = 0


class Composer:
    def __init__(self, content: bytes) -> None:
        self.repeated_keys: list[Problem] = []
        self.line = 1  # of the last value that was read
        self._next_event = yaml.CBaseLoader(_json_as_yaml(content)).get_event
        self._anchors: dict[str, Anchored] = {}
        self._values = self._size = self._deepest = 0

    def compose(self) -> Node | None:
        """The root; None for a file with no value in it. Raises a YAMLError."""
        self._next_event()
        if isinstance(self._next_event(), yaml.StreamEndEvent):
            return None
        root = self._node(self._next_event(), ())
        self._next_event()
        if not isinstance(after := self._next_event(), yaml.StreamEndEvent):
            raise _error(after, "a second document starts here, but a config is a single document")
        return root

    def _node(self, event: Any, place: Location) -> Node:
        if (line := event.start_mark.line + 1) != self.line:
            self.line = line  # the values of one line share one number in memory
        if event.anchor is None:
            return self._written_out(event, place)
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event, len(place))
        self._anchors[event.anchor] = Anchored(None)
        values, size, deepest, self._deepest = self._values, self._size, self._deepest, 0
        node = self._written_out(event, place)
        self._anchors[event.anchor] = Anchored(
            node, self._values - values, self._size - size, self._deepest - len(place)
        )
        self._deepest = max(deepest, self._deepest)
        return node

    def _aliased(self, event: Any, depth: int) -> Node:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise _error(event, "found undefined alias; quote text that starts with *")
        if anchored.node is None:
            raise _error(event, f"contains itself, so it is nested more than {MAX_DEPTH} levels")
        self._count(event, anchored.values, anchored.size, depth + anchored.height)
        return anchored.node

    def _written_out(self, event: Any, place: Location) -> Node:
        if event.tag not in (None, "!"):
            raise _error(event, "YAML tags (!...) are not supported; quotes make a value text")
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value.encode()) + 1, len(place))
            return Scalar(self.line, event.value, bool(event.style))
        before = self._size
        self._count(event, 1, 1, len(place))
        is_sequence = isinstance(event, yaml.SequenceStartEvent)
        node = self._sequence(place) if is_sequence else self._mapping(place)
        node.size = self._size - before
        return node

    def _sequence(self, place: Location) -> Sequence:
        node = Sequence(self.line, [])
        while not isinstance(event := self._next_event(), yaml.SequenceEndEvent):
            node.items.append(self._node(event, (*place, len(node.items))))
            if len(node.items) > MAX_ENTRIES:
                raise _error(event, TOO_MANY_ENTRIES)
        return node

    def _mapping(self, place: Location) -> Mapping:
        node = Mapping(self.line, {}, {})
        sources: list[Mapping] = []
        while not isinstance(event := self._next_event(), yaml.MappingEndEvent):
            key = self._node(event, (*place, ""))
            if not isinstance(key, Scalar):
                raise _error(event, "a key must be text")
            value = self._node(self._next_event(), (*place, key.text))
            if key.text == "<<" and not key.quoted:
                for source in value.items if isinstance(value, Sequence) else [value]:
                    if not isinstance(source, Mapping):
                        raise _error(event, "only a mapping can be merged with <<")
                    sources.append(source)
            elif first := node.keys.get(key.text):
                cause = f"is given twice, first on line {first.line}"
                self.repeated_keys.append(Problem(cause, (*place, key.text), key.line))
            else:
                node.keys[key.text], node.values[key.text] = key, value
            if max(len(node.keys), len(self.repeated_keys)) > MAX_ENTRIES:
                raise _error(event, TOO_MANY_ENTRIES)
        return _merged(node, sources) if sources else node

    def _count(self, event: Any, values: int, size: int, depth: int) -> None:
        self._values += values
        self._size += size
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise _error(event, f"is nested more than {MAX_DEPTH} levels deep")
        if self._values > MAX_VALUES:
            limit = f"{MAX_VALUES:,} values"
        elif self._size > MAX_EXPANDED_BYTES:
            limit = f"{MAX_EXPANDED_BYTES >> 20} MB"
        else:
            return
        raise _error(event, f"has more than the limit of {limit}, with its aliases written out")


def _merged(own: Mapping, sources: list[Mapping]) -> Mapping:
    """A mapping's own keys win, and then those of its earlier sources."""
    merged = Mapping(own.line, {}, {})
    for each in (*reversed(sources), own):
        merged.keys |= each.keys
        merged.values |= each.values
    return merged


def _json_as_yaml(content: bytes) -> bytes:
    """JSON may escape an emoji as a pair of surrogates, and have raw characters which YAML
    forbids or takes for line breaks.
    """
    if not content.lstrip().startswith(b"{"):
        return content
    content = NOT_RAW_IN_YAML.sub(lambda raw: b"\\u%04x" % ord(raw[0].decode()), content)
    return SURROGATE_PAIR.sub(lambda pair: json.loads(b'"%s"' % pair[0]).encode(), content)


def _error(event: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)
