import numpy as np
import pytest

from banditd.analysis.conclusions import claims_of, conclude
from harness.builders import look, table

HONEST = [[300, 300]] * 10, [[15, 17], [16, 14]] * 5
FORGED = [500, 500], [0, 500]


def joined(*parts):
    """From pairs of units and conversions, each for one period or for several."""
    return (np.concatenate([np.atleast_2d(part[n]) for part in parts]) for n in (0, 1))


def is_withheld(data, **keys):
    claims, found = claims_of(look(data, **keys)), conclude(look(data, **keys))
    assert claims.ship or claims.verdicts.good_enough or claims.keep_control or claims.arm
    if found.burst:
        assert not any([found.ship, found.keep_control, found.verdicts.good_enough, found.arm])
    return found.burst


@pytest.mark.parametrize(
    "parts",
    [
        [HONEST, FORGED],
        [FORGED, HONEST],
        [HONEST, *[([50, 50], [0, 50])] * 7, HONEST],
        [HONEST, FORGED, HONEST, FORGED, HONEST, FORGED],
        [([100, 100], [5, 4]), FORGED],
        [HONEST, ([300, 300], [15, 150])],
        [HONEST, ([300, 300], [150, 15])],
    ],
    ids=["last", "first", "split up", "repeated", "young", "on real units", "for the control"],
)
def test_a_result_that_rests_on_forged_rewards_is_withheld(parts):
    assert is_withheld(table(*joined(*parts)))


def test_so_is_one_where_lower_is_better():
    assert is_withheld(table(*joined(HONEST, FORGED), higher_is_better=False))


def test_so_is_one_from_forged_amounts():
    units, conversions = joined(HONEST, ([1000, 1000], [50, 50]))
    values = np.full(units.shape, 20.0)
    values[-1, 1] = 500
    totals = conversions * values
    assert is_withheld(table(units, conversions, totals=totals, squares=totals * values))


def test_so_is_a_flood_at_ordinary_rates_that_took_minutes_of_a_week():
    units, conversions = joined(HONEST, ([20_000] * 2, [500, 1400]), HONEST)
    ages = [*np.linspace(168, 80, 10), 79.9, *np.linspace(70, 0, 10)]
    assert is_withheld(table(units, conversions, ages=ages))


def test_a_leader_that_a_burst_made_is_not_shipped_at_the_end():
    data = table(*joined(([[300, 300]] * 10, [[17, 14]] * 10), ([60, 60], [0, 55])))
    assert is_withheld(data, at_end=True, end={"after": "9d", "ship": "leader"})


@pytest.mark.parametrize(
    "parts",
    [
        [([[3000, 3000]] * 5, [[150, 220]] * 5), FORGED],
        [HONEST, ([20_000] * 2, [4000, 4800])],
        [([20_000] * 2, [4000, 4800]), HONEST],
        [([[3000, 3000]] * 5, [[150, 150]] * 5), ([[3000, 3000]] * 5, [[150, 260]] * 5)],
    ],
    ids=["proven without it", "a sale", "a launch", "a lasting change"],
)
def test_other_results_stand(parts):
    assert not is_withheld(table(*joined(*parts)))


def test_each_table_of_a_batch_is_judged_by_itself():
    units, forged = joined(HONEST, FORGED)
    found = conclude(look(table([units] * 3, [forged, units * [0.05, 0.1], units * 0.05])))
    assert (found.burst.tolist(), found.ship.tolist()) == ([1, 0, 0], [0, 1, 0])
