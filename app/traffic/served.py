"""The experiments that a worker serves, at hand so that no request has to read the catalog."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import cached_property
from typing import Any, TypeVar

from ..catalog.catalog import Catalog
from ..errors import UnavailableError
from .experiments import LiveExperiment
from .hashing import layer_position

# What to call when Redis is at a period or a revision that an experiment has not seen.
CatchUp = Callable[[LiveExperiment], Coroutine[Any, Any, None]]

AnswerT = TypeVar("AnswerT")


def at_once(answer: AnswerT) -> Awaitable[AnswerT]:
    """An answer that needs no Redis, in the form of one that does."""
    answered = asyncio.get_running_loop().create_future()
    answered.set_result(answer)
    return answered


class ServedExperiments:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.by_name: dict[str, LiveExperiment] = {}
        self.loaded = False

    def find(self, name: str) -> LiveExperiment:
        try:
            return self.by_name[name]
        except KeyError:
            self._require_loaded()
            self._catalog.refuse(name)

    def with_metric(self, metric: str) -> list[LiveExperiment]:
        self._require_loaded()
        return self._by_metric.get(metric, [])

    def layer_member_for(self, layer: str, unit_id: str) -> LiveExperiment | None:
        """The experiment whose slice of the layer has this id."""
        position = layer_position(layer, unit_id)
        slices = self._by_layer.get(layer, [])
        return next((member for start, end, member in slices if start <= position < end), None)

    def replace(self, changed: Iterable[LiveExperiment], removed: Iterable[str]) -> None:
        self.by_name.update((each.name, each) for each in changed)
        for name in removed:
            self.by_name.pop(name, None)
        for index in ("_by_metric", "_by_layer"):
            vars(self).pop(index, None)
        self.loaded = True

    @cached_property
    def _by_metric(self) -> dict[str, list[LiveExperiment]]:
        """An archived experiment is left out if its metric's name has since got another meaning."""
        index: defaultdict[str, list[LiveExperiment]] = defaultdict(list)
        counting = (each for each in self.by_name.values() if not each.record.settled)
        for experiment in sorted(counting, key=lambda e: (e.archived, e.name)):
            for name, metric in experiment.metrics.items():
                first = index[name][0] if index[name] else experiment
                if first.metrics[name].definition.rules == metric.definition.rules:
                    index[name].append(experiment)
        return dict(index)

    @cached_property
    def _by_layer(self) -> dict[str, list[tuple[float, float, LiveExperiment]]]:
        index = defaultdict(list)
        for experiment in self.by_name.values():
            if (layer := experiment.definition.layer) and experiment.record.active:
                index[layer.name].append((layer.start, layer.end, experiment))
        return dict(index)

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError
