"""Cumulative impact: results grouped so that only comparable ones are pooled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..schemas.impact import Group, Impact, LeftOut, Result, ShrunkenResult
from ..stats.impact import log_ratio, total_effect
from ..stats.intervals import pair_sums, pairwise_ratios
from ..stats.sample_ratio import check_sample_ratio
from ..stats.table import PeriodTable
from .alarms import alarms_of
from .observations import Observations

FEWEST_TO_TRUST = 10
MOST_VALUES_LISTED = 4


def impact_of(results: Iterable[Result], by: str | None) -> Impact:
    """Different metrics are never pooled, nor are one metric's opposite directions."""

    def value(result: Result) -> str:
        return ({"metric": result.metric} | result.tags).get(by or "") or ""

    groups = defaultdict(list)
    for result in results:
        groups[
            (result.metric or "").casefold(), result.better or "", value(result).casefold()
        ].append(result)
    return Impact(
        groups=[_group(value(each[0]) or None, each) for _, each in sorted(groups.items())]
    )


def results_of(observed: Observations) -> list[Result] | LeftOut:
    """Every arm against the control, as a log ratio. Picking the best would hide the losers."""
    if check_sample_ratio(observed.table).alarm:
        return LeftOut(experiment=observed.name, reason="Its units do not match its weights.")
    if alarms := alarms_of(observed):
        return LeftOut(experiment=observed.name, reason=next(iter(alarms.values())))
    control = observed.columns[observed.tested_control or observed.baseline]
    arms = {name: arm for name, arm in observed.columns.items() if arm != control}
    # One that was stopped within its first window, as losers often are, has no comparable periods.
    # Nor has an arm that was shipped that soon.
    for table in (observed.comparable, observed.table):
        measured = _against_control(table, arms, control)
        lacks_shipped = observed.shipped in arms and observed.shipped not in measured
        if measured and not lacks_shipped:
            return [
                Result(
                    experiment=observed.name,
                    arm=name,
                    treatments=len(measured),
                    metric=observed.metric.name,
                    better=observed.metric.better,
                    effect=effect,
                    se=error,
                    shipped=name == observed.shipped,
                    tags=observed.definition.tags,
                )
                for name, (effect, error) in measured.items()
            ]
    reason = (
        "The shipped arm never ran beside the control."
        if measured
        else "It needs rewards, and units on the control and on another arm."
    )
    return LeftOut(experiment=observed.name, reason=reason)


def _against_control(
    table: PeriodTable, arms: dict[str, int], control: int
) -> dict[str, tuple[float, float]]:
    """The log ratio and its standard error, for each arm that had units while the control did."""
    if not (table.totals * table.weights).any():
        return {}
    ratios = pairwise_ratios(pair_sums(table), table.measure)
    measured = {}
    for name, arm in arms.items():
        pair = [arm, control]
        together = (table.weights[:, pair] > 0).all(axis=1)
        units = together @ table.units[:, pair]
        if 0 < (estimate := ratios.estimate[arm, control]) < np.inf:
            measured[name] = np.log(estimate), ratios.information[arm, control] ** -0.5
        elif units.all():  # with no events on one side, which may be the very aim
            events = together @ table.totals[:, pair] / table.typical_reward
            measured[name] = log_ratio(events[0], units[0], events[1], units[1], binary=False)
    return measured


def _group(value: str | None, results: Sequence[Result]) -> Group:
    effects, errors = np.array([(result.effect, result.se) for result in results]).T
    shipped = np.array([result.shipped for result in results])
    says = np.array([1 / result.treatments for result in results])
    total, experiments = total_effect(effects, errors, shipped, says), round(says.sum())
    return Group(
        group=value,
        metric=results[0].metric,
        better=results[0].better,
        experiments=experiments,
        shipped=int(shipped.sum()),
        naive=effects[shipped].sum(),
        estimate=total.estimate,
        low=total.low,
        high=total.high,
        notes=list(_notes(results, experiments)),
        results=[
            ShrunkenResult(**dict(result), shrunken=shrunken)
            for result, shrunken in zip(results, total.shrunken.tolist(), strict=True)
        ],
    )


def _notes(results: Sequence[Result], experiments: int) -> Iterator[str]:
    if experiments < FEWEST_TO_TRUST:
        yield f"With fewer than {FEWEST_TO_TRUST} experiments, the correction is rough."
    if all(result.shipped for result in results):
        yield "All of these were shipped. If losers were left out, the estimate is still too high."
    for tag in sorted({tag for result in results for tag in result.tags}):
        values = sorted({result.tags.get(tag, "").casefold() or "none" for result in results})
        if len(values) > 1:
            listed = ", ".join(values[:MOST_VALUES_LISTED])
            listed += ", ..." if len(values) > MOST_VALUES_LISTED else ""
            yield f"These differ in {tag} ({listed}); if that matters, group by it."
