"""The experiments that a worker serves, at hand so that no request has to read the catalog."""

from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from functools import cached_property
from typing import Any

from ..catalog.catalog import Catalog
from ..errors import UnavailableError
from .experiments import LiveExperiment

# What to call when Redis is at a period or a revision that an experiment has not seen.
CatchUp = Callable[[LiveExperiment], Coroutine[Any, Any, None]]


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

    def replace(self, changed: Iterable[LiveExperiment], removed: Iterable[str]) -> None:
        self.by_name.update((each.name, each) for each in changed)
        for name in removed:
            self.by_name.pop(name, None)
        vars(self).pop("_by_metric", None)
        self.loaded = True

    @cached_property
    def _by_metric(self) -> dict[str, list[LiveExperiment]]:
        """An archived experiment is left out if its metric's name has since got another meaning."""
        index: defaultdict[str, list[LiveExperiment]] = defaultdict(list)
        for experiment in sorted(self.by_name.values(), key=lambda e: (e.archived, e.name)):
            for name, metric in experiment.metrics.items():
                first = index[name][0] if index[name] else experiment
                if first.metrics[name].definition.rules == metric.definition.rules:
                    index[name].append(experiment)
        return dict(index)

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError
