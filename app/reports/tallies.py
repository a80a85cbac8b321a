"""An experiment's tallies, from its header."""

from ..catalog.record import Record
from ..config.parts import Metric
from ..schemas.tallies import Tallies
from ..store.periods import Counts


def tallies_of(record: Record, metric: Metric, counts: Counts) -> Tallies:
    header, index = counts.header, record.metric_index(metric.name)
    return Tallies(
        late_rewards=header.tally("late", index),
        capped_rewards=header.tally("capped", index),
        unassigned_rewards=header.tally("unassigned", index),
    )
