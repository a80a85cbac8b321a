"""What a change to an experiment does, in lines for people."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from .model import Experiment
from .parts import PolicySettings

LONGEST_VALUE = 80


def describe_changes(old: Experiment[PolicySettings], new: Experiment[PolicySettings]) -> list[str]:
    return list(_changes("", old.model_dump(), new.model_dump()))


def _changes(place: str, old: Any, new: Any) -> Iterator[str]:
    if place in ("arms", "metrics"):
        yield from _named_changes(
            place, *({item["name"]: item for item in each} for each in (old, new))
        )
    elif isinstance(old, dict) and isinstance(new, dict) and old.get("name") == new.get("name"):
        for key in old | new:
            yield from _changes(f"{place}.{key}".lstrip("."), old.get(key), new.get(key))
    elif to_json(old) != to_json(new):
        yield f"{place}: {_show(old)} -> {_show(new)}"


def _named_changes(place: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in old | new:
        if name not in new:
            yield f"{place}.{name}: retired"
        elif name not in old:
            yield f"{place}.{name}: added"
        else:
            yield from _changes(f"{place}.{name}", old[name], new[name])
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield f"{place}: reordered as {', '.join(new)}"


def _show(value: Any) -> str:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each is not None}
    text = "none" if value is None else to_json(value).decode()
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."
