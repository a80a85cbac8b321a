"""The least traffic that a bandit must leave for a guardrail, and for the test at a planned end."""

import numpy as np

from ..stats.control import alpha_to_ship, over_control
from ..stats.table import Floats, Indexes, PeriodTable, shares
from . import Experiment

CONTROL_UNDER_A_GUARDRAIL = 0.2
EACH_SIDE_BEFORE_AN_END = 0.3  # the control is one side, and all its challengers the other


def with_floors(
    split: Floats,
    arms: Indexes,
    control: int,
    experiment: Experiment,
    table: PeriodTable,
    end_is_planned: bool,
) -> Floats:
    """Raise the shares of `arms` to their floors, at the cost of those that are above theirs."""
    floors = np.zeros(len(arms))
    if experiment.guarded_metrics:
        floors = CONTROL_UNDER_A_GUARDRAIL * (arms == control)
    if end_is_planned and experiment.end and experiment.end.ship == "proven":
        floors = np.maximum(floors, _until_proven(table, arms, control))
    if not floors.any():
        return split
    left = 1 - floors.sum(axis=-1, keepdims=True)
    return np.asarray(floors + left * shares(np.maximum(split - floors, 0)))


def _until_proven(table: PeriodTable, arms: Indexes, control: int) -> Floats:
    """Nothing for an arm that has lost to the control, and nothing once any has beaten it."""
    ratios = over_control(table, control, alpha_to_ship(table.units.shape[-1], end_is_planned=True))
    beaten = ratios.surely_better(table.measure)[..., arms].any(axis=-1, keepdims=True)
    in_the_running = ~ratios.surely_worse(table.measure)[..., arms] & (arms != control)
    return np.asarray(
        EACH_SIDE_BEFORE_AN_END * (shares(in_the_running) + (arms == control)) * ~beaten
    )
