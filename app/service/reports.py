"""The report: an experiment's counts, and what they say about each arm."""

import asyncio

import numpy as np
from pydantic import BaseModel, Field

from ..config.parts import Metric
from ..policies.allocation import priors_of
from ..stats import adjusted, pooled
from ..stats.beliefs import BetaPriors
from ..stats.table import PeriodTable, per_arm
from ..store.errors import StoreUnavailableError, StoreUnfitError
from ..store.link import Link
from ..store.periods import Head
from .errors import UnavailableError
from .live import LiveExperiment
from .snapshot import Snapshot
from .tables import read_table


class ArmReport(BaseModel):
    name: str
    label: str | None
    retired: bool
    weight: float = Field(description="Its share of new units now.")
    units: int
    conversions: int = Field(description="Units with a reward above 0.")
    total: float = Field(description="The sum of the rewards.")
    alpha: float | None = Field(description="The prior's alpha plus conversions; null for a sum.")
    beta: float | None = Field(description="The prior's beta plus the other units.")
    observed_rate: float | None = Field(description="total / units. Biased once weights move.")
    rate: float | None = Field(description="The estimated reward per unit, free of that bias.")
    probability_best: float | None = Field(description="Not a rule for when to stop.")


class Checks(BaseModel):
    late_rewards: int
    capped_rewards: int
    unassigned_rewards: int


class Report(BaseModel):
    experiment: str
    status: str
    policy: str
    metric: str
    segment: str | None
    exploratory: bool = Field(description="True for any view but the primary metric on all units.")
    baseline: str
    units: int
    pending_units: int = Field(description="Units of periods in which rewards can still count.")
    arms: list[ArmReport]
    checks: Checks


class Summary(BaseModel):
    name: str
    description: str | None
    status: str
    policy: str
    tags: dict[str, str]


class Reporter:
    def __init__(self, link: Link, snapshot: Snapshot) -> None:
        self._link = link
        self._snapshot = snapshot

    def summaries(self) -> list[Summary]:
        return [
            Summary(
                name=experiment.name,
                description=experiment.definition.description,
                status=experiment.status,
                policy=experiment.definition.policy.name,
                tags=experiment.definition.tags,
            )
            for experiment in self._snapshot.experiments()
        ]

    async def report(self, name: str, metric_name: str | None, segment: str | None) -> Report:
        experiment = self._snapshot.find(name)
        metric = experiment.metric(metric_name)
        if segment is not None and segment not in experiment.definition.segments:
            raise experiment.lacks("segment", segment, experiment.definition.segments)
        try:
            table, head = await read_table(self._link, experiment, metric, segment)
            if head.revision != experiment.entry.revision:
                await self._snapshot.refresh()
                if self._snapshot.find(name) is experiment:
                    raise UnavailableError
                return await self.report(name, metric_name, segment)
        except (StoreUnavailableError, StoreUnfitError):
            raise UnavailableError from None
        return await asyncio.to_thread(_build, experiment, metric, segment, table, head)


def _build(
    experiment: LiveExperiment, metric: Metric, segment: str | None, table: PeriodTable, head: Head
) -> Report:
    definition, entry = experiment.definition, experiment.entry
    exploratory = segment is not None or metric.name != definition.primary_metric.name
    priors = None if exploratory else priors_of(definition, entry.arms)
    index = entry.metric_index(metric.name)
    return Report(
        experiment=experiment.name,
        status=experiment.status,
        policy=definition.policy.name,
        metric=metric.name,
        segment=segment,
        exploratory=exploratory,
        baseline=experiment.control,
        units=int(table.units.sum()),
        pending_units=int(table.units[~table.mature(definition.window)].sum()),
        arms=_arm_reports(experiment, table, priors, head.weights),
        checks=Checks(
            late_rewards=head.tally("late", index),
            capped_rewards=head.tally("capped", index),
            unassigned_rewards=head.tally("unassigned", index),
        ),
    )


def _arm_reports(
    experiment: LiveExperiment, table: PeriodTable, priors: BetaPriors | None, weights: list[float]
) -> list[ArmReport]:
    """The listed arms in the config's order, then the retired ones."""
    columns = {name: column for column, name in enumerate(experiment.entry.arms)}
    labels = {arm.name: arm.label for arm in experiment.definition.arms}
    units, conversions, totals = map(per_arm, (table.units, table.conversions, table.totals))
    alpha, beta = pooled.beta_counts(table, priors)
    rates, chances = _estimates(table, priors, listed=[columns[name] for name in labels])
    return [
        ArmReport(
            name=name,
            label=labels.get(name),
            retired=name not in labels,
            weight=weights[arm],
            units=int(units[arm]),
            conversions=int(conversions[arm]),
            total=totals[arm],
            alpha=alpha[arm] if table.measure.binary else None,
            beta=beta[arm] if table.measure.binary else None,
            observed_rate=totals[arm] / units[arm] if units[arm] else None,
            rate=rates.get(arm),
            probability_best=chances.get(arm),
        )
        for name, arm in (dict.fromkeys(labels, 0) | columns).items()
    ]


def _estimates(
    table: PeriodTable, priors: BetaPriors | None, listed: list[int]
) -> tuple[dict[int, float], dict[int, float]]:
    """Rates and chances of being best, by column, for the arms that have units to judge by."""
    measured = np.flatnonzero(per_arm(table.units))
    estimator = adjusted.for_reporting if table.weights_moved else pooled.estimate
    beliefs = estimator(table, priors)
    rates = dict(zip(measured.tolist(), beliefs.means[measured].tolist(), strict=True))
    rivals = np.intersect1d(measured, listed)
    if len(rivals) < 2 or not table.totals.any():
        return rates, {}
    chances = beliefs.among(rivals).posterior.probability_best()
    return rates, dict(zip(rivals.tolist(), chances.tolist(), strict=True))
