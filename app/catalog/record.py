"""An experiment's entry in the catalog: its config, and the indexes that its data is stored by."""

import secrets

from pydantic import BaseModel, ConfigDict, Field

from ..config.parts import Metric
from ..policies import Experiment
from ..store.layout import Keys

SHORTEST_SESSION_LIFETIME = 86_400


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    definition: Experiment
    archived: bool = False
    # Keys use this and not the name, so that a name can be used again with a clean slate.
    store_id: str = Field(default_factory=lambda: secrets.token_hex(5))
    revision: int = 0  # the catalog's version when this entry last changed
    # All that were ever listed. A position in these is an index in the store, so they only grow.
    arms: list[str] = []
    metrics: dict[str, Metric] = {}
    segments: list[str] = []
    # For cumulative impact, which must not change when a shipped winner is made the control.
    shipped: str | None = None
    tested_control: str | None = None

    def listing(self, definition: Experiment) -> "Record":
        """This entry once the config lists `definition`."""
        control = definition.control_arm.name
        shipped = definition.winner or (control if control == self.shipped else None)
        return self.model_copy(
            update={
                "shipped": shipped,
                "tested_control": (shipped and self.tested_control) or control,
                "definition": definition,
                "archived": False,
                "arms": list(dict.fromkeys([*self.arms, *(arm.name for arm in definition.arms)])),
                "metrics": self.metrics | {metric.name: metric for metric in definition.metrics},
                "segments": list(dict.fromkeys([*self.segments, *definition.segments])),
            }
        )

    def metric_index(self, name: str) -> int:
        return list(self.metrics).index(name)

    def keys(self) -> Keys:
        return Keys(self.store_id, len(self.segments), unit_lifetime(self.definition))

    def stored_form(self) -> bytes:
        return self.model_dump_json().encode()


def unit_lifetime(experiment: Experiment) -> int:
    """The least time that a unit is remembered for, in seconds; 0 if for good."""
    if experiment.unit == "session":
        return max(experiment.window, SHORTEST_SESSION_LIFETIME)
    if experiment.unit == "request" or experiment.switch_every:
        return max(experiment.window, experiment.switch_every or 0)
    return 0
