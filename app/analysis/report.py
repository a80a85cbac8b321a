"""The report: an experiment's counts, and what they say about each arm."""

from datetime import UTC, datetime

import numpy as np

from ..policies.allocation import shown_weights
from ..schemas.reports import ArmReport, Checks, Curve, OtherMetric, Recommendation, Report
from ..stats import pooled
from ..stats.beliefs import Beliefs
from ..stats.sample_ratio import check_sample_ratio
from ..stats.table import Floats, Indexes, per_arm, per_period, ratio
from .observations import Observations
from .verdict import verdict_of


def build_report(
    observed: Observations,
    recommendation: Recommendation,
    other_metrics: list[OtherMetric],
    with_curves: bool,
) -> Report:
    table = observed.table
    return Report(
        experiment=observed.name,
        status=observed.status,
        winner=observed.definition.winner,
        ends_at=None if observed.ends_at is None else datetime.fromtimestamp(observed.ends_at, UTC),
        policy=observed.definition.policy.name,
        metric=observed.metric.name,
        kind=observed.metric.kind,
        better=observed.metric.better,
        guardrail=observed.metric.guardrail,
        segment=observed.segment,
        exploratory=observed.exploratory,
        baseline=observed.baseline,
        units=int(table.units.sum()),
        pending_units=int(table.units[~table.mature].sum()),
        arms=_arm_reports(observed, with_curves),
        other_metrics=other_metrics,
        recommendation=recommendation,
        verdict=verdict_of(observed),
        gain_over_even_split=_gain_over_even_split(observed),
        checks=Checks(
            sample_ratio=check_sample_ratio(table),
            burst=bool(observed.conclusion.burst),
            speeds_differ=observed.speeds_differ,
            data_loss=observed.data_loss,
            **dict(observed.tallies),
        ),
    )


def other_metric_of(observed: Observations) -> OtherMetric:
    metric, rates, lifts = (observed.metric, _rates(observed.beliefs), observed.lifts)
    return OtherMetric(
        name=metric.name,
        kind=metric.kind,
        better=metric.better,
        guardrail=metric.guardrail,
        arms={
            name: {"rate": rates.get(arm), "lift": lifts[name]}
            for name, arm in observed.columns.items()
        },
    )


def _rates(beliefs: Beliefs) -> dict[int, float]:
    """An arm that nobody saw has only its prior, under which it would look very promising."""
    measured = np.flatnonzero(per_arm(beliefs.table.units))
    return _by_column(measured, beliefs.means[measured])


def _arm_reports(observed: Observations, with_curves: bool) -> list[ArmReport]:
    table, beliefs = observed.table, observed.beliefs
    labels = {arm.name: arm.label for arm in observed.definition.arms}
    units, conversions, totals = map(per_arm, (table.units, table.conversions, table.totals))
    alpha, beta = pooled.beta_counts(table, observed.priors)
    weights = shown_weights(observed.definition, observed.arms, observed.weights)
    lifts = observed.lifts

    rates = _rates(beliefs)
    measured = np.array(list(rates), int)
    rivals = measured[observed.live[measured]]
    curves = (
        _curves(beliefs.among(measured)) if with_curves and beliefs.table.all_rewards > 0 else {}
    )
    chances, losses, beats = {}, {}, {}
    if len(rivals) > 1 and beliefs.table.all_rewards > 0:
        posterior = beliefs.posterior.among(rivals)
        chances = _by_column(rivals, posterior.probability_best())
        losses = _by_column(rivals, posterior.expected_loss())
        pairs = beliefs.posterior.among(measured).beats()
        beats = {
            arm: _by_column(measured, row)
            for arm, row in zip(measured.tolist(), pairs, strict=True)
        }

    return [
        ArmReport(
            name=name,
            label=labels.get(name),
            retired=name not in labels,
            stopped=observed.stopped.get(name),
            weight=weights[arm],
            units=int(units[arm]),
            conversions=int(conversions[arm]),
            total=totals[arm],
            alpha=alpha[arm] if table.measure.binary else None,
            beta=beta[arm] if table.measure.binary else None,
            observed_rate=totals[arm] / units[arm] if units[arm] else None,
            rate=rates.get(arm),
            probability_best=chances.get(arm),
            expected_loss=losses.get(arm),
            beats={
                other_name: beats.get(arm, {}).get(other)
                for other_name, other in observed.columns.items()
                if other != arm
            },
            lift=lifts[name],
            curve=curves.get(arm),
        )
        for name, arm in observed.columns.items()
    ]


def _curves(beliefs: Beliefs) -> dict[int, Curve]:
    offsets, densities = beliefs.posterior.curves()
    rates = beliefs.means[:, None] + beliefs.table.measure.sign * offsets
    rising = slice(None, None, int(beliefs.table.measure.sign))
    return {
        int(arm): Curve(rates=own[rising].tolist(), densities=density[rising].tolist())
        for arm, own, density in zip(beliefs.arms, rates, densities, strict=True)
    }


def _by_column(arms: Indexes, figures: Floats) -> dict[int, float]:
    return dict(zip(arms.tolist(), figures.tolist(), strict=True))


def _gain_over_even_split(observed: Observations) -> float | None:
    """Against giving each period's units evenly to its live arms, at the estimated rates."""
    table, beliefs = observed.table, observed.beliefs
    if not beliefs.table.all_rewards > 0:
        return None
    live = observed.listed & (per_arm(beliefs.table.units) > 0)
    even_rates = ratio(per_period(live, beliefs.means), live.sum(axis=-1))
    units = table.units * live
    return table.measure.sign * float(
        per_arm(units) @ beliefs.means - per_period(units) @ even_rates
    )
