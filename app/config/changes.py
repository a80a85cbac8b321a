"""Which changes to an experiment would misread the data that it already has."""

from collections.abc import Mapping

from .fields import Problems
from .model import Experiment
from .parts import Metric, PolicySettings

FIXED_ONCE_ENROLLED = {
    "unit": "its units are stored by that id",
    "switch_every": "its units are stored by time slot",
    "seed": "its units are stored by a hash that includes it",
    "window": "its rewards so far were counted under the old one",
    "layer": "its units could then enter the layer's other experiments",
}


def silent_moves(old: Experiment[PolicySettings], new: Experiment[PolicySettings]) -> Problems:
    """The control and the primary metric default to the first listed, so reordering moves them."""
    for key, spelled_out, before, after in (
        ("control", new.control, old.control_arm.name, new.control_arm.name),
        ("primary", new.primary, old.primary_metric.name, new.primary_metric.name),
    ):
        if spelled_out is None and before != after:
            yield (key,), f"would silently move from '{before}' to '{after}'; spell out {key}"


def changes_to_stored_data(
    old: Experiment[PolicySettings],
    new: Experiment[PolicySettings],
    past_metrics: Mapping[str, Metric],
) -> Problems:
    """Changes that are fine until the experiment has units."""
    for key, reason in FIXED_ONCE_ENROLLED.items():
        if getattr(old, key) != getattr(new, key):
            yield (key,), f"cannot change now that the experiment has units, because {reason}"
    if old.grace != new.grace and old.units_expire:
        yield ("grace",), "cannot change now that the experiment has units, which expire by it"
    for index, metric in enumerate(new.metrics):
        kind = past_metrics.get(metric.name, metric).kind
        if kind != metric.kind:
            yield (
                ("metrics", index, "kind"),
                f"cannot change now that the experiment has units, because '{metric.name}' "
                f"was counted as kind: {kind}; use a new name",
            )
