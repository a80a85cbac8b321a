"""Prometheus metrics: this instance's workers added up, and experiments' totals from Redis."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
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
from ..schemas.health import Health
from .experiment_series import ExperimentSeries
from .measurements import BUCKETS, Histogram, Reading


async def scrape(catalog: Catalog, workers: Sequence[Reading], health: Health) -> bytes:
    experiments = ExperimentSeries(catalog.records.values())
    await experiments.read(catalog)
    return await asyncio.to_thread(Scrape(workers, experiments, health).render)


@dataclass(frozen=True)
class Scrape:
    workers: Sequence[Reading]
    experiments: ExperimentSeries
    health: Health

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._mishaps()
        yield from self._health()
        yield from self.experiments.families()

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
        yield from (requests, latency)

    def _mishaps(self) -> Iterator[Metric]:
        """Each starts at 0, or Prometheus would not see its first rise."""
        records = self.experiments.shown
        metrics = {metric.name for record in records for metric in record.definition.metrics}
        metrics.add("")  # for rewards whose metric no experiment has
        for name, meaning, label, values in (
            ("degraded", "Degraded answers.", "experiment", [record.name for record in records]),
            ("unmatched_rewards", "Rewards that reached no unit.", "metric", sorted(metrics)),
            ("dropped_connections", "Connections that were cut off.", "reason", None),
        ):
            counts: Counter[str] = Counter()
            for worker in self.workers:
                counts.update(getattr(worker, name))
            family = CounterMetricFamily(f"banditd_{name}", meaning, labels=[label])
            for value in counts if values is None else values:
                family.add_metric([value], counts[value])
            yield family

    def _health(self) -> Iterator[Metric]:
        round_trips = _merged([each.redis for each in self.workers])
        yield HistogramMetricFamily("banditd_redis_seconds", "Round trips to Redis.", *round_trips)
        alive = [each for each in self.workers if each.alive]
        age = time.time() - min(each.refreshed_at for each in alive)
        for name, meaning, value in (
            ("redis_well", "1 if Redis answers and takes writes.", self.health.redis.well),
            ("waits_for_replicas", "1 if replicas confirm writes.", self.health.waits_for_replicas),
            ("data_loss", "1 until an operator clears a loss of data.", self.health.data_loss),
            ("snapshot_age_seconds", "Since the stalest worker read the config.", age),
            ("config_version", "The config's version.", self.health.config_version),
            (
                "config_error",
                "1 while the config file is refused.",
                any(e.config_error for e in alive),
            ),
        ):
            yield GaugeMetricFamily(f"banditd_{name}", meaning, value)


def _merged(histograms: Sequence[Histogram]) -> tuple[list[tuple[str, float]], float]:
    so_far = np.sum([each.counts for each in histograms], axis=0).cumsum().tolist()
    buckets = list(zip([*map(str, BUCKETS), "+Inf"], so_far, strict=True))
    return buckets, sum(each.seconds for each in histograms)
