"""One type for all of a flag's values.

An OpenFeature SDK asks for a type, and shows its default if the value has another, although the
unit is then counted under its arm.
"""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import JsonValue

from ..traffic.experiments import LiveExperiment

_substitutes: WeakKeyDictionary[LiveExperiment, dict[str, Any]] = WeakKeyDictionary()


def substitutes(experiment: LiveExperiment) -> dict[str, Any]:
    """The values of those arms whose payload will not do as it is."""
    if (found := _substitutes.get(experiment)) is None:
        arms = experiment.record.definition.arms  # stopped ones too, so that the type stays
        payloads = {arm.name: arm.payload for arm in arms}
        found = _substitutes[experiment] = _in_one_type(payloads)
    return found


def _in_one_type(payloads: Mapping[str, JsonValue]) -> dict[str, Any]:
    given: dict[str, Any] = {arm: each for arm, each in payloads.items() if each is not None}
    lacking = payloads.keys() - given
    types = set(map(type, given.values()))
    if types <= {str}:
        return {arm: arm for arm in lacking}
    if types <= {dict, list}:  # one type, to OpenFeature
        return {arm: {} if dict in types else [] for arm in lacking}
    if types == {bool}:
        unused = {True, False} - set(given.values())
        return dict.fromkeys(lacking, unused.pop()) if unused else {}
    # No number can stand for "none". An answer with no value tells the SDK to use its default.
    if types <= {int, float}:
        return {arm: float(number) for arm, number in given.items()} if float in types else {}
    return {arm: arm for arm in payloads}
