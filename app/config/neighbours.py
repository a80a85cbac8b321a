"""What experiments that run side by side must agree on: shared metrics, and shared layers."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, TypeAlias

from .fields import Problems
from .parts import Metric, PolicySettings

if TYPE_CHECKING:
    from .model import Experiment

AnyExperiment: TypeAlias = "Experiment[PolicySettings]"


class Neighbours:
    """Experiments by metric and by layer, so that checking one does not look at all the others."""

    def __init__(self) -> None:
        self._metrics: defaultdict[str, dict[str, Metric]] = defaultdict(dict)
        self._layers: defaultdict[str, dict[str, AnyExperiment]] = defaultdict(dict)

    def add(self, name: str, experiment: AnyExperiment) -> None:
        for metric in experiment.metrics:
            self._metrics[metric.name][name] = metric
        if experiment.layer:
            self._layers[experiment.layer.name][name] = experiment

    def remove(self, name: str, experiment: AnyExperiment) -> None:
        for metric in experiment.metrics:
            _discard(self._metrics, metric.name, name)
        if experiment.layer:
            _discard(self._layers, experiment.layer.name, name)

    def clashes(self, name: str, experiment: AnyExperiment) -> Problems:
        """With any but its own earlier self."""
        for index, metric in enumerate(experiment.metrics):
            uses = self._metrics.get(metric.name, {}).items()
            other_name, other = next((use for use in uses if use[0] != name), (name, metric))
            if metric.rules != other.rules:
                yield (
                    ("metrics", index),
                    f"'{metric.name}' must have kind: {other.kind} and source: {other.source} "
                    f"as in '{other_name}', because one reward can credit both",
                )
        if cause := self._layer_clash(name, experiment):
            yield ("layer",), cause

    def _layer_clash(self, name: str, experiment: AnyExperiment) -> str | None:
        if (ours := experiment.layer) is None:
            return None
        for other_name, other in self._layers.get(ours.name, {}).items():
            if other_name == name or (theirs := other.layer) is None:
                continue
            if (experiment.unit, experiment.switch_every) != (other.unit, other.switch_every):
                return f"shares its layer with '{other_name}', which has another unit"
            if ours.start < theirs.end and theirs.start < ours.end:
                return f"overlaps the slice of '{other_name}', {theirs.start:g} to {theirs.end:g}"
        return None


def _discard(index: dict[str, dict[str, Any]], key: str, name: str) -> None:
    del index[key][name]
    if not index[key]:
        del index[key]
