"""Reading an experiment's periods and counts, and opening its next period."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..redis_client.calls import Argument
from ..redis_client.client import RedisClient
from . import layout
from .layout import Keys
from .scripts import Script, mapping_of, seconds_of

READ = Script("read_experiment")
OPEN = Script("open_period")


class Header:
    """The current period and the running totals, at Redis's time `now`."""

    def __init__(self, time: Sequence[bytes], fields: Sequence[bytes]) -> None:
        self.now = seconds_of(time)
        self._fields = mapping_of(fields)
        self.period = self._count("period")  # 0 before the first
        self.revision = self._count("revision")
        self.writes = self._count("writes")
        self.start = float(self._fields.get("start", self.now))
        self.first_unit_at = float(self._fields.get("first_unit_at", self.now))
        self.sample_ratio_alarm = bool(self._count("sample_ratio_alarm"))
        self.in_two_arms = self._count("in_two_arms")
        self.withdrawn = self._count("withdrawn")
        self.units_before = self._count("units_before")
        self.recorded_before = self._count("recorded_before")
        cell_weights = np.frombuffer(self._fields.get(layout.WEIGHTS_FIELD, b""), layout.WEIGHTS)
        self.weights: list[float] = cell_weights["weight"].tolist()

    @property
    def units(self) -> list[int]:
        """By arm, as is `recorded`. Neither ever falls, so this includes withdrawn units."""
        return [self._count(f"units:{arm}") for arm in range(len(self.weights))]

    def recorded(self, metric: int) -> list[int]:
        return [self._count(f"recorded:{metric}:{arm}") for arm in range(len(self.weights))]

    def tally(self, outcome: str, metric: int) -> int:
        """How many rewards had an outcome that lua/reward.lua tallies, such as `late`."""
        return self._count(f"{outcome}:{metric}")

    def capped_amount(self, metric: int, table: int) -> float:
        return float(self._fields.get(f"capped_amount:{metric}:{table}", 0))

    def guard_tripped(self, metric: int) -> bool:
        return bool(self._count(f"guard_tripped:{metric}"))

    def _count(self, field: str) -> int:
        return int(self._fields.get(field, 0))


class Counts:
    """One metric's and one segment's table, in the formats of `layout`.

    The cells are shaped (period, arm). They are unpacked on first use, off the event loop.
    """

    def __init__(
        self, header: Header, strings: Sequence[bytes], metric: int, table: int, arms: int
    ) -> None:
        self.header = header
        self.capped_amount = header.capped_amount(metric, table)
        periods, self._cell_weights, self._units, self._rewards = strings
        self.periods = np.frombuffer(periods, layout.PERIOD)
        self._metric, self._arms = metric, arms
        self._cell_count = len(self._cell_weights) // layout.WEIGHTS.itemsize

    @cached_property
    def cell_weights(self) -> NDArray[Any]:
        return self._grid(self._cell_weights, layout.WEIGHTS)

    @property
    def units(self) -> NDArray[Any]:
        return self._covered(self._grid(self._units, layout.UNITS))

    @property
    def rewards(self) -> NDArray[Any]:
        return self._grid(self._rewards, layout.REWARDS)

    def _covered(self, units: NDArray[Any]) -> NDArray[Any]:
        """A metric covers only the units that entered while it was listed."""
        return np.where(self.cell_weights["metrics"] >> self._metric & 1, units, 0)

    def _grid(self, cells: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Early periods lack the arms added later, and Redis omits unwritten cells at the end."""
        widths = np.diff(self.periods["first_cell"], append=self._cell_count)
        stored = np.arange(self._arms) < widths[:, None]
        raw = np.dtype(
            (np.void, dtype.itemsize)
        )  # copied whole, which is far quicker than by field
        grid = np.zeros(stored.shape, raw)
        grid[stored] = np.frombuffer(cells.ljust(self._cell_count * raw.itemsize, b"\0"), raw)
        return grid.view(dtype)


async def read_header(redis: RedisClient, keys: Keys) -> Header:
    return Header(*await redis.call(READ(header=keys.header)))


async def read_counts(redis: RedisClient, keys: Keys, metric: int, table: int, arms: int) -> Counts:
    """Usable only if the header's revision is the caller's or older, which `arms` then covers."""
    wanted = [
        keys.periods,
        keys.cell_weights,
        keys.unit_tables[table],
        keys.reward_tables(metric)[table],
    ]
    time, fields, *strings = await redis.call(READ(wanted, header=keys.header))
    return Counts(Header(time, fields), strings, metric, table, arms)


@dataclass(frozen=True)
class NextPeriod:
    revision: int
    weights: Sequence[float]
    listed: Sequence[bool]
    diverted: bool  # everyone sees one arm: a pause, a shipped winner, an archived experiment
    primary: int
    metrics: Sequence[int]
    guard_tripped: bool
    sample_ratio_alarm: bool


async def open_period(redis: RedisClient, keys: Keys, after: Header, period: NextPeriod) -> Header:
    """Follow the period of `after` with `period`, unless another worker was first."""
    cell_weights = np.zeros(len(period.weights), layout.WEIGHTS)
    cell_weights["weight"], cell_weights["arm"], cell_weights["listed"] = (
        period.weights,
        range(len(cell_weights)),
        period.listed,
    )
    cell_weights["metrics"] = sum(1 << metric for metric in period.metrics)
    fields: dict[Argument, Argument] = {
        "units_before": sum(after.units),
        "recorded_before": sum(after.recorded(period.primary)),
        f"guard_tripped:{period.primary}": int(period.guard_tripped),
        "sample_ratio_alarm": int(period.sample_ratio_alarm),
    }
    call = OPEN(
        more_arguments=[*chain.from_iterable(fields.items())],
        header=keys.header,
        periods=keys.periods,
        cell_weights=keys.cell_weights,
        after=after.period,
        revision=period.revision,
        diverted=int(period.diverted),
        cells=cell_weights.tobytes(),
    )
    return Header(*await redis.call(call))
