"""Experiments' totals for Prometheus, in no more series than it can use.

Every arm of every metric would be a million series at the config's limits. Experiments that do not
fit, the largest ones, have their arms added up, so that sums and alerts by experiment still hold.
"""

import asyncio
from collections.abc import Iterable, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ..catalog.catalog import Catalog
from ..catalog.record import Record
from ..errors import StoreError
from ..policies.allocation import shown_weights
from ..store.periods import Header, read_header

MOST_SERIES_BY_ARM = 25_000
HEADERS_AT_ONCE = 25  # so that neither Redis nor the event loop keeps a request waiting


class ExperimentSeries:
    def __init__(self, records: Iterable[Record]) -> None:
        self.shown: list[Record] = []
        self._by_arm: set[str] = set()
        self._abridged = 0
        room = MOST_SERIES_BY_ARM
        for record in sorted(records, key=lambda each: (not each.active, _size(each), each.name)):
            room -= _size(record)
            if room >= 0:
                self._by_arm.add(record.name)
            else:
                self._abridged += 1
            if room >= 0 or record.active:  # there is no limit to the others
                self.shown.append(record)
        self._units = CounterMetricFamily(
            "banditd_assignments", "Units enrolled.", labels=["experiment", "arm"]
        )
        self._rewards = CounterMetricFamily(
            "banditd_rewards", "Rewards recorded.", labels=["experiment", "metric", "arm"]
        )
        self._weights = GaugeMetricFamily(
            "banditd_weight", "The share of new units.", labels=["experiment", "arm"]
        )
        self._alarms = GaugeMetricFamily(
            "banditd_sample_ratio_alarm",
            "1 if units do not match the weights.",
            labels=["experiment"],
        )

    async def read(self, catalog: Catalog) -> None:
        async def add(record: Record) -> None:
            try:
                header = await read_header(catalog.redis, record.keys)
            except StoreError:  # a shard that is away costs only its own experiments
                return
            self._add(record, header)

        for start in range(0, len(self.shown), HEADERS_AT_ONCE):
            await asyncio.gather(*map(add, self.shown[start : start + HEADERS_AT_ONCE]))

    def families(self) -> list[Metric]:
        abridged = GaugeMetricFamily(
            "banditd_experiments_abridged", "Experiments with no series by arm.", self._abridged
        )
        return [self._units, self._rewards, self._weights, self._alarms, *self._decided(), abridged]

    def _decided(self) -> list[Metric]:
        advice = GaugeMetricFamily(
            "banditd_recommendation", "1 for what is recommended.", labels=["experiment", "action"]
        )
        stopped = GaugeMetricFamily(
            "banditd_arm_stopped", "1 while a guardrail stops it.", labels=["experiment", "arm"]
        )
        for record in self.shown:
            decided = record.decided
            if not record.archived:
                advice.add_metric(
                    [record.name, decided.advice.action if decided.advice else "wait"], 1
                )
            for arm in decided.stopped if record.name in self._by_arm else ():
                stopped.add_metric([record.name, arm], 1)
        return [advice, stopped]

    def _add(self, record: Record, header: Header) -> None:
        name = record.name
        self._alarms.add_metric([name], header.sample_ratio_alarm)
        self._add_arms(self._units, record, [name], header.units)
        for metric in record.definition.metrics:
            recorded = header.recorded(record.metric_index(metric.name))
            self._add_arms(self._rewards, record, [name, metric.name], recorded)
        if name in self._by_arm:
            weights = shown_weights(record.serving, record.arms, header.weights)
            self._add_arms(self._weights, record, [name], weights)

    def _add_arms(
        self,
        family: CounterMetricFamily | GaugeMetricFamily,
        record: Record,
        labels: list[str],
        values: Sequence[float],
    ) -> None:
        if record.name in self._by_arm:
            # The header has more arms than the record while a newer config is on its way.
            for arm, value in zip(record.arms, values, strict=False):
                family.add_metric([*labels, arm], value)
        else:
            family.add_metric(labels, sum(values))


def _size(record: Record) -> int:
    """Each arm's units, weight, and rewards by metric."""
    return len(record.arms) * (2 + len(record.definition.metrics))
