"""Reading an experiment's periods and counts, and opening its next period."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import layout
from .layout import Keys
from .link import Call, Link, Script, mapping_of, seconds_of

READ = Script("read_experiment")
OPEN = Script("open_period")


class Head:
    """The current period and the running totals, at Redis's time `now`."""

    def __init__(self, time: Sequence[bytes], fields: Sequence[bytes]) -> None:
        self.now = seconds_of(time)
        self._fields = mapping_of(fields)
        self.period = self._count("period")  # 0 before the first
        self.revision = self._count("revision")
        self.start = float(self._fields.get("start", self.now))
        self.first_unit_at = float(self._fields.get("first_unit_at", self.now))
        self.units = self._count("units")
        self.units_before = self._count("units_before")
        self.recorded_before = self._count("recorded_before")
        plan = np.frombuffer(self._fields.get("plan", b""), layout.PLAN)
        self.weights: list[float] = plan["weight"].tolist()

    def tally(self, outcome: str, metric: int) -> int:
        """How many rewards were `recorded`, `capped`, `late` or `unassigned`."""
        return self._count(f"{outcome}:{metric}")

    def first_covered_cell(self, metric: int) -> float:
        """A metric covers the units that were enrolled since it was first listed."""
        return float(self._fields.get(f"since:{metric}", "inf"))

    def _count(self, field: str) -> int:
        return int(self._fields.get(field, 0))


@dataclass(frozen=True)
class Counts:
    """One metric's and one segment's table, in the formats of `layout`."""

    head: Head
    periods: NDArray[Any]
    plan: NDArray[Any]  # these three are shaped (period, arm)
    units: NDArray[Any]
    rewards: NDArray[Any]


async def read_head(link: Link, keys: Keys) -> Head:
    return Head(*await link.call(Call(READ, [keys.head])))


async def read_counts(link: Link, keys: Keys, metric: int, table: int, arms: int) -> Counts:
    """At least `arms` columns wide; wider if a newer config has added some."""
    strings = [keys.periods, keys.plan, keys.unit_tables[table], keys.reward_tables(metric)[table]]
    time, fields, periods, plan, units, rewards = await link.call(Call(READ, [keys.head, *strings]))
    head = Head(time, fields)
    rows = np.frombuffer(periods, layout.PERIOD)
    cell_count = len(plan) // layout.PLAN.itemsize
    widths = np.diff(rows["first_cell"], append=cell_count)
    stored = np.arange(widths.max(initial=arms)) < widths[:, None]

    def grid(cells: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
        # Redis grows a string only as far as its last written cell.
        result = np.zeros(stored.shape, dtype)
        result[stored] = np.frombuffer(cells.ljust(cell_count * dtype.itemsize, b"\0"), dtype)
        return result

    covered_units = grid(units, layout.UNITS)
    covered_units[rows["first_cell"] < head.first_covered_cell(metric)] = 0
    return Counts(head, rows, grid(plan, layout.PLAN), covered_units, grid(rewards, layout.REWARDS))


@dataclass(frozen=True)
class NextPeriod:
    revision: int
    weights: Sequence[float]
    listed: Sequence[bool]
    diverted: bool  # everyone sees one arm: a pause, a shipped winner, an archived experiment
    primary: int
    metrics: Sequence[int]


async def open_period(link: Link, keys: Keys, after: int, period: NextPeriod) -> Head:
    """Follow period `after` with `period`, unless another worker was first."""
    cells = list(zip(period.weights, range(len(period.weights)), period.listed, strict=True))
    plan = np.array(cells, layout.PLAN).tobytes()
    call = Call(
        OPEN,
        [keys.head, keys.periods, keys.plan],
        [after, period.revision, int(period.diverted), plan, period.primary, *period.metrics],
    )
    return Head(*await link.call(call))
