"""Prometheus metrics: this instance's workers added up, and experiments' totals from Redis."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ..catalog.catalog import Catalog
from ..catalog.record import Record
from ..errors import StoreError
from ..policies.allocation import shown_weights
from ..schemas.health import Health
from ..store.periods import Header, read_header
from .measurements import BUCKETS, Histogram, Reading


async def scrape(catalog: Catalog, workers: Sequence[Reading], health: Health) -> bytes:
    async def with_header(record: Record) -> tuple[Record, Header | None]:
        with suppress(StoreError):
            return record, await read_header(catalog.redis, record.keys)
        return record, None

    experiments = await asyncio.gather(*map(with_header, catalog.records.values()))
    return await asyncio.to_thread(Scrape(workers, experiments, health).render)


@dataclass(frozen=True)
class Scrape:
    workers: Sequence[Reading]
    experiments: Sequence[tuple[Record, Header | None]]  # None if its Redis is away
    health: Health

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._health()
        yield from self._experiments()

    def _requests(self) -> Iterator[Metric]:
        counts: Counter[tuple[str, str]] = Counter()
        by_route = defaultdict(list)
        for route, status, histogram in (row for each in self.workers for row in each.requests):
            counts[route, str(status)] += sum(histogram.counts)
            by_route[route].append(histogram)
        requests = CounterMetricFamily("banditd_requests", "Requests.", labels=["route", "status"])
        for labels, count in counts.items():
            requests.add_metric(labels, count)
        latency = HistogramMetricFamily(
            "banditd_request_seconds", "Time to answer.", labels=["route"]
        )
        for route, histograms in by_route.items():
            latency.add_metric([route], *_merged(histograms))
        degraded = CounterMetricFamily(
            "banditd_degraded", "Degraded answers.", labels=["experiment"]
        )
        for record, _ in self.experiments:
            name = record.name
            degraded.add_metric([name], sum(each.degraded.get(name, 0) for each in self.workers))
        yield from (requests, latency, degraded)

    def _health(self) -> Iterator[Metric]:
        round_trips = _merged([each.redis for each in self.workers])
        yield HistogramMetricFamily("banditd_redis_seconds", "Round trips to Redis.", *round_trips)
        alive = [each for each in self.workers if each.alive]
        age = time.time() - min(each.refreshed_at for each in alive)
        for name, meaning, value in (
            ("redis_well", "1 if Redis answers and takes writes.", self.health.redis.well),
            ("snapshot_age_seconds", "Since the stalest worker read the config.", age),
            ("config_version", "The config's version.", self.health.config_version),
            (
                "config_error",
                "1 while the config file is refused.",
                any(e.config_error for e in alive),
            ),
        ):
            yield GaugeMetricFamily(f"banditd_{name}", meaning, value)

    def _experiments(self) -> Iterator[Metric]:
        by_arm = ["experiment", "arm"]
        units = CounterMetricFamily("banditd_assignments", "Units enrolled.", labels=by_arm)
        rewards = CounterMetricFamily(
            "banditd_rewards", "Rewards recorded.", labels=[*by_arm, "metric"]
        )
        weights = GaugeMetricFamily("banditd_weight", "The share of new units.", labels=by_arm)
        alarms = GaugeMetricFamily(
            "banditd_sample_ratio_alarm",
            "1 if units do not match the weights.",
            labels=["experiment"],
        )
        for record, header in self.experiments:
            if header is None:
                continue
            name = record.name
            alarms.add_metric([name], header.sample_ratio_alarm)
            series: list[tuple[CounterMetricFamily | GaugeMetricFamily, list[str], Sequence[float]]]
            series = [
                (units, [], header.units),
                (weights, [], shown_weights(record.definition, record.arms, header.weights)),
            ]
            series += [
                (rewards, [m.name], header.recorded(record.metric_index(m.name)))
                for m in record.definition.metrics
            ]
            for family, more_labels, values in series:
                # The head has more arms than the entry while a newer config is on its way.
                for arm, value in zip(record.arms, values, strict=False):
                    family.add_metric([name, arm, *more_labels], value)
        yield from (units, rewards, weights, alarms)


def _merged(histograms: Sequence[Histogram]) -> tuple[list[tuple[str, float]], float]:
    so_far = np.sum([each.counts for each in histograms], axis=0).cumsum().tolist()
    buckets = list(zip([*map(str, BUCKETS), "+Inf"], so_far, strict=True))
    return buckets, sum(each.seconds for each in histograms)
