"""An experiment's tallies, from its header."""

from ..catalog.record import Record
from ..config.parts import Metric
from ..schemas.tallies import Tallies
from ..store.periods import Counts, Header

# Most buyers are in no experiment, so misses alone show nothing. A hint takes all of these.
FEWEST_MISSES = 50  # of ids that the experiment would admit
FEWEST_UNITS = 500
MISSES_FOR_EACH_HIT = 100
UNITS_FOR_EACH_HIT = 1_000


def tallies_of(record: Record, metric: Metric, counts: Counts) -> Tallies:
    header, index = counts.header, record.metric_index(metric.name)
    capped = max(0, round(counts.capped_amount, 6))
    return Tallies(
        late_rewards=header.tally("late", index),
        early_rewards=header.tally("early", index),
        capped_rewards=header.tally("capped", index),
        capped_share=capped and capped / (capped + counts.rewards["totals"].sum()),
        unassigned_rewards=header.tally("unassigned", index),
        matched_rewards=header.tally("matched", index),
        unmatched_rewards=header.tally("unmatched", index),
        id_mismatch=_id_mismatch(record, header, index, int(counts.units.sum())),
        in_two_arms=header.in_two_arms,
        withdrawn_units=header.withdrawn,
    )


def _id_mismatch(record: Record, header: Header, metric: int, units: int) -> str | None:
    misses = header.tally("unmatched_admitted", metric)
    hits = max(header.tally("matched", metric), sum(header.recorded(metric)))
    enough_misses = misses >= max(FEWEST_MISSES, hits * MISSES_FOR_EACH_HIT)
    if not (enough_misses and units >= max(FEWEST_UNITS, hits * UNITS_FOR_EACH_HIT)):
        return None
    unit = record.definition.unit
    field = "assignment_id" if unit == "request" else f"{unit}_id"
    return (
        f"{misses:,} rewards that named no experiment reached none of its {units:,} units, and "
        f"{hits:,} reached one. Check that rewards carry the same {field} as assignments."
    )
