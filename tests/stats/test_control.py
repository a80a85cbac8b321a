import numpy as np
import pytest

from banditd.analysis.conclusions import conclude
from banditd.stats.control import better_at_end, harmful
from harness.builders import look, table

END = {"at_end": True, "end": {"after": "9d"}}


def action(data, **keys):
    found = conclude(look(data, **keys))
    return "abcdefghij"[found.arm] if found.ship else "keep" if found.keep_control else "wait"


def test_an_arm_ships_without_beating_every_other_and_of_several_the_leader_does():
    data = table([20_000] * 3, [1000, 1390, 1400])
    assert not conclude(look(data)).verdicts.winner
    assert (action(data), action(data, live=[True, True, False])) == ("c", "b")
    assert action(data, control="c") == "wait"
    assert action(table([20_000] * 3, [1400, 1000, 1390], higher_is_better=False)) == "b"


def test_many_arms_need_more_proof_each():
    assert action(table([20_000] * 2, [1000, 1150])) == "b"
    assert action(table([20_000] * 10, [1000, 1150, *[1000] * 8])) == "wait"


def test_the_control_is_kept_once_no_arm_can_beat_it_by_the_margin():
    data = table([10**5] * 3, [5000, 5000, 4000])
    assert (action(data), action(data, margin="10%")) == ("wait", "keep")
    assert action(data, live=[True, False, True]) == "keep"
    assert action(data, margin="10%", min_duration="1d") == "wait"


def test_only_an_end_that_was_planned_gets_the_sharper_test():
    data = table([13_500] * 2, [405, 470])
    assert action(data, end_is_planned=True, **END) == "b"
    assert action(data, **END) == "wait"
    assert action(data, end_is_planned=True, end=END["end"]) == "wait"


def test_an_end_that_ships_the_leader_needs_no_proof_but_a_tie_keeps_the_control():
    def shipped(conversions, **keys):
        end = {"after": "9d", "ship": "leader"}
        return conclude(look(table([1000] * 3, conversions), at_end=True, end=end, **keys)).arm

    assert (shipped([50, 52, 55]), shipped([50, 52, 55], live=[True, True, False])) == (2, 1)
    assert (shipped([50, 50, 40], control="b"), shipped([0, 0, 0], control="c")) == (1, 2)


def test_under_a_sample_ratio_alarm_nothing_is_claimed():
    found = conclude(look(table([20_000, 15_000], [1000, 1500]), **END))
    assert found.sample_ratio
    assert not any([found.ship, found.verdicts.winner, found.arm])


@pytest.mark.parametrize("spread", [None, 0.1, 1.5], ids=["binary", "dense", "skewed"])
def test_the_test_at_the_end_keeps_its_level_when_the_weights_chase_luck(spread):
    rng, runs, periods = np.random.default_rng(5), 4000, 30
    weights, units, conversions, totals, squares = np.zeros((5, runs, periods, 2))
    for period in range(periods):
        rates = totals.sum(axis=1) / (1 + units.sum(axis=1))
        share = np.where(rates[:, 1] > rates[:, 0], 0.9, 0.1)
        weights[:, period] = np.stack([1 - share, share], axis=1)
        units[:, period] = entered = rng.multinomial(rng.choice([5, 40, 300]), weights[:, period])
        conversions[:, period] = paid = rng.binomial(entered, rng.uniform(0.03, 0.1))
        values = rng.lognormal(0, spread or 0, (runs, 2, paid.max()))
        values *= np.arange(paid.max()) < paid[..., None]
        totals[:, period], squares[:, period] = values.sum(axis=-1), (values**2).sum(axis=-1)
    sums = {} if spread is None else {"totals": totals, "squares": squares}
    false = better_at_end(table(units, conversions, weights, **sums), control=0).mean(axis=0)
    assert false[0] == 0
    assert 0.003 < false[1] < 0.04


def test_harm_is_what_the_interval_shows_beyond_the_guardrail():
    data = table([20_000] * 4, [200, 600, 260, 100], higher_is_better=False)
    assert harmful(data, 0, tolerated=0.1, guardrails=1).tolist() == [0, 1, 0, 0]
    assert not harmful(data, 0, tolerated=2.5, guardrails=1).any()
    higher = table([20_000] * 4, [200, 600, 260, 100])
    assert harmful(higher, 0, tolerated=0.1, guardrails=1).tolist() == [0, 0, 0, 1]
