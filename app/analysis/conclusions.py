"""What one look at an experiment concludes. The report, the worker and the simulator all ask here.

A look may be at a batch of tables, and then every answer is one for each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..policies import Experiment
from ..stats import adjusted
from ..stats.bursts import find_bursts
from ..stats.control import alpha_to_ship, better_at_end
from ..stats.intervals import Ratios, pair_sums, pairwise_ratios, ratios_over
from ..stats.sample_ratio import sample_ratio_alarms
from ..stats.table import Flags, Floats, Indexes, PeriodTable, Runs, per_arm
from ..stats.verdicts import Verdicts, judge, leader_of


@dataclass(frozen=True)
class Look:
    definition: Experiment
    arms: Sequence[str]  # the tables' columns
    table: PeriodTable
    comparable: PeriodTable
    sums: Floats  # the `pair_sums` of that
    live: Flags  # (..., arm): listed, and not stopped
    weighted: Flags  # (..., arm)
    age: float  # the seconds since the first unit
    end_is_planned: bool = False
    at_end: bool = False
    data_loss: bool = False

    @cached_property
    def control(self) -> int:
        return self.arms.index(self.definition.control_arm.name)

    @property
    def challengers(self) -> Flags:
        return np.asarray(self.live & (np.arange(len(self.arms)) != self.control))

    @cached_property
    def ratios(self) -> Ratios:
        return pairwise_ratios(self.sums, self.table.measure)

    @property
    def too_soon(self) -> bool:
        return self.age < (self.definition.min_duration or 0)

    @property
    def ships_leader(self) -> bool:
        end = self.definition.end
        return self.at_end and end is not None and end.ship == "leader"

    def of_runs(self, runs: Runs) -> "Look":
        return replace(
            self,
            table=self.table.of_runs(runs),
            comparable=self.comparable.of_runs(runs),
            sums=np.moveaxis(np.moveaxis(self.sums, (0, 1), (-2, -1))[runs], (-2, -1), (0, 1)),
            live=self.live[runs],
            weighted=self.weighted[runs],
        )

    def without(self, periods: Flags) -> "Look":
        """As if nobody had come in these comparable periods."""
        comparable = self.comparable.keeping(~periods)
        return replace(self, comparable=comparable, sums=pair_sums(comparable))


@dataclass(frozen=True)
class Claims:
    """What the intervals say, before any alarm is heeded."""

    verdicts: Verdicts
    better: Flags  # (..., arm): shown to beat the control
    ship: Flags  # one of those, which is `arm`
    keep_control: Flags  # no arm can beat it by more than the margin
    arm: Indexes  # what an end ships


@dataclass(frozen=True)
class Conclusion(Claims):
    """The claims that hold, and the alarms that withheld any others."""

    sample_ratio: Flags
    burst: Flags


def conclude(look: Look) -> Conclusion:
    claims, sample_ratio = claims_of(look), sample_ratio_alarms(look.table)
    burst = np.zeros_like(sample_ratio)
    for run in np.ndindex(burst.shape):
        burst[run] = _rests_on_a_burst(look.of_runs(run) if run else look, claims, run)
    sound = ~(sample_ratio | burst | look.data_loss)
    verdicts = claims.verdicts
    return Conclusion(
        verdicts=Verdicts(verdicts.arm, verdicts.winner & sound, verdicts.good_enough & sound),
        better=claims.better & sound[..., None],
        ship=claims.ship & sound,
        keep_control=claims.keep_control & sound,
        arm=np.where(sound, claims.arm, look.control),
        sample_ratio=sample_ratio,
        burst=burst,
    )


def claims_of(look: Look) -> Claims:
    """Far cheaper than `conclude`, which never claims more."""
    measure, margin, control = look.table.measure, look.definition.negligible_loss, look.control
    challengers, in_time = look.challengers, not look.too_soon
    verdicts = judge(look.ratios, look.live, measure, control, margin)
    may_name = ((look.weighted & look.live).sum(axis=-1) >= 2) & in_time

    alpha = alpha_to_ship(len(look.arms), look.end_is_planned)
    better = ratios_over(control, look.sums, measure, alpha).surely_better(measure)
    if look.at_end and look.end_is_planned:
        better |= better_at_end(look.comparable, control)
    better &= challengers & in_time
    ship = np.asarray(better.any(axis=-1))
    no_gain = look.ratios.surely_worse(measure, -margin)[..., control] & in_time
    arm = np.where(ship, leader_of(better, look.ratios, measure), control)
    if look.ships_leader:
        arm = _best_rate(look)
        ship = np.take_along_axis(better, arm[..., None], axis=-1)[..., 0]
    return Claims(
        verdicts=Verdicts(
            verdicts.arm, verdicts.winner & may_name, verdicts.good_enough & may_name
        ),
        better=better,
        ship=ship,
        keep_control=np.asarray((no_gain & ~better | ~challengers).all(axis=-1)),
        arm=arm,
    )


def _best_rate(look: Look) -> Indexes:
    """The live arm with the best rate, or the control if none is better."""
    table = look.comparable if look.comparable.totals.any() else look.table
    scores = np.where(
        look.live & (per_arm(table.units) > 0), adjusted.for_reporting(table).scores, -np.inf
    )
    level = np.isclose(scores.max(axis=-1), scores[..., look.control], rtol=1e-6, atol=0)
    return np.where(level, look.control, scores.argmax(axis=-1))


def _rests_on_a_burst(look: Look, claims: Claims, run: tuple[int, ...]) -> bool:
    """Whether any claim about one run is lost with the bursts that favour it."""
    bursts = np.zeros(len(look.comparable.starts), bool)
    for arm, rival in set(_claimed_pairs(look, claims, run)):
        bursts |= find_bursts(look.comparable, arm, rival)
    if not bursts.any():
        return False
    rest, verdicts = claims_of(look.without(bursts)), claims.verdicts
    names_the_same = rest.verdicts.good_enough and rest.verdicts.arm == verdicts.arm[run]
    return bool(
        (verdicts.good_enough[run] and not names_the_same)
        or (verdicts.winner[run] and not rest.verdicts.winner)
        or (claims.keep_control[run] and not rest.keep_control)
        or (claims.ship[run] and not rest.ship)
        or claims.arm[run] != rest.arm
    )


def _claimed_pairs(look: Look, claims: Claims, run: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """Each arm that a claim names, with each rival that it is preferred to."""
    live, arm = np.flatnonzero(look.live).tolist(), int(claims.arm[run])
    for named, rivals, is_claimed in (
        (int(claims.verdicts.arm[run]), live, claims.verdicts.good_enough[run]),
        (look.control, live, claims.keep_control[run]),
        (arm, [look.control, *np.flatnonzero(claims.better[run]).tolist()], claims.ship[run]),
        (arm, live, look.ships_leader),
    ):
        yield from ((named, rival) for rival in rivals if is_claimed and rival != named)
