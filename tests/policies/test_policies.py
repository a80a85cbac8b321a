import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from banditd.policies import Experiment
from banditd.policies.allocation import next_step
from banditd.policies.thompson import Thompson
from harness.builders import REVENUE, experiment, table

BANDITS = [
    {"name": name, "estimator": estimator}
    for name in ("thompson", "epsilon_greedy", "softmax", "ucb1")
    for estimator in ("adjusted", "beta")
]
every_bandit = pytest.mark.parametrize("policy", BANDITS, ids=lambda p: "-".join(p.values()))

CLEAR = {"units": [20_000] * 3, "conversions": [2000, 4000, 3000]}


def weights(data, stopped=(), **keys):
    columns = list("abcde"[: data.units.shape[-1]])
    definition = Experiment(**experiment(**{"arms": columns, **keys}))
    step = next_step(definition, columns, data, False, stopped, definition.end is not None)
    assert not step.policy_failed.any()
    return step.weights


@every_bandit
def test_the_split_is_even_until_there_are_rewards(policy):
    assert weights(table([50, 3, 0], [0, 0, 0]), policy=policy) == approx([1 / 3] * 3)


@every_bandit
def test_the_best_arm_gets_most_and_every_arm_some(policy):
    found = weights(table(**CLEAR), policy=policy)
    assert found[1] > 0.9
    assert found.min() > 0.0199 / 3


@every_bandit
def test_the_lowest_rate_wins_when_lower_is_better(policy):
    assert weights(table(**CLEAR, higher_is_better=False), policy=policy)[0] > 0.9


@every_bandit
def test_a_sum_is_judged_by_its_total_whatever_the_currency(policy):
    def in_currency(unit):
        totals = np.array([4000, 2000, 6000]) * unit
        squares = totals**2 / CLEAR["conversions"] * 2
        data = table(**CLEAR, totals=totals, squares=squares, largest_reward=5 * unit)
        return weights(data, policy=policy, metrics=[REVENUE])

    assert in_currency(1).argmax() == 2
    assert in_currency(1e-6) == approx(in_currency(1e6), abs=1e-6)


@every_bandit
def test_pinned_shares_hold_and_retired_arms_get_nothing(policy):
    data = table([20_000] * 4, [2000, 6000, 3000, 2000])
    found = weights(data, policy=policy, arms=["d", "c", {"name": "a", "share": 0.25}])
    assert found[:2].tolist() == [0.25, 0]
    assert found[2] > 0.65
    assert found.sum() == approx(1)


@every_bandit
def test_a_batch_gives_what_its_tables_give_alone(policy):
    rng = np.random.default_rng(2)
    units = rng.integers(0, 3000, (5, 4, 3))
    conversions = rng.binomial(units, 0.1) * (np.arange(5) > 0)[:, None, None]
    alone = [weights(table(n, c), policy=policy) for n, c in zip(units, conversions, strict=True)]
    assert weights(table(units, conversions), policy=policy) == approx(np.array(alone), abs=1e-4)


@st.composite
def tables(draw):
    shape = draw(st.integers(1, 4)), draw(st.integers(1, 5))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    units = rng.choice([0, 1, 2, 50, 10**9], shape)
    conversions = rng.binomial(units, rng.choice([0, 1e-6, 0.5, 1], shape))
    value = draw(st.sampled_from([None, 1e-9, 7, 1e12]))
    sums = (
        {} if value is None else {"totals": conversions * value, "squares": conversions * value**2}
    )
    return table(units, conversions, higher_is_better=draw(st.booleans()), **sums)


@every_bandit
@settings(max_examples=60)
@given(tables())
def test_weights_are_a_distribution_on_any_counts(policy, data):
    found = weights(data, policy=policy)
    assert found.min() > 0
    assert found.sum() == approx(1)


def test_epsilon_greedy_shares_ties():
    policy = {"name": "epsilon_greedy", "epsilon": 0.3}
    assert weights(table([100] * 3, [9, 9, 2]), policy=policy) == approx([0.45, 0.45, 0.1])


def test_softmax_follows_its_temperature():
    policy = {"name": "softmax", "temperature": 0.1, "estimator": "beta"}
    second = 1 / (1 + np.exp(-1))  # the means are 0.1 and 0.2
    assert weights(table([98, 98], [9, 19]), policy=policy)[1] == approx(0.01 + 0.98 * second)


def test_ucb1_gives_the_shares_of_its_next_pulls():
    units, conversions = np.array([3000, 1000, 6000]), np.array([900, 310, 1980])
    means, pulled = (conversions + 1) / (units + 2), np.zeros(3)
    for _ in range(3000):
        pulled[np.argmax(means + np.sqrt(2 * np.log(13_000) / (units + pulled)))] += 1
    found = weights(table(units, conversions), policy={"name": "ucb1", "estimator": "beta"})
    assert found == approx(0.02 / 3 + 0.98 * pulled / 3000, abs=1e-3)


def test_textbook_thompson_is_the_probability_of_being_best():
    found = weights(table([35, 15], [18, 5]), policy={"name": "thompson", "estimator": "beta"})
    assert found[0] == approx(0.01 + 0.98 * 0.87226098, abs=0.005)


def test_decide_keeps_measuring_a_close_rival_and_earn_does_not():
    data = table([20_000] * 3, [1000, 1090, 500])
    assert weights(data, policy={"name": "thompson", "goal": "earn"})[0] < 0.02
    assert weights(data, control="c") == approx([0.252, 0.741, 0.007], abs=0.005)
    assert weights(data) == approx([0.37, 0.623, 0.007], abs=0.005)


@pytest.mark.parametrize("estimator", ["adjusted", "beta"])
def test_a_prior_counts_until_data_outweighs_it(estimator):
    keys = {
        "arms": ["a", {"name": "b", "prior": {"mean": 0.08, "sd": 0.01}}],
        "prior": {"mean": 0.05, "sd": 0.01},
        "policy": {"name": "thompson", "estimator": estimator},
    }
    assert weights(table([40, 40], [2, 2]), **keys)[1] > 0.9
    assert weights(table([40_000] * 2, [2400, 2000]), **keys)[1] < 0.1


def test_fixed_weights_are_scaled_and_ignore_the_data():
    policy = {"name": "fixed", "weights": {"a": 3, "b": 0, "c": 1}}
    assert weights(table(**CLEAR), policy=policy).tolist() == [0.75, 0, 0.25]
    assert weights(table(**CLEAR), policy="fixed") == approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"policy": "fixed"}, [0.5, 0, 0.5]),
        ({"policy": {"name": "fixed", "weights": {"a": 1, "b": 6, "c": 3}}}, [0.25, 0, 0.75]),
        ({"policy": {"name": "fixed", "weights": {"a": 0, "b": 1, "c": 0}}}, [1, 0, 0]),
        ({"arms": ["a", {"name": "b", "share": 0.5}, {"name": "c", "share": 0.1}]}, [0.9, 0, 0.1]),
        ({"arms": [{"name": "a", "share": 0.2}, "b", {"name": "c", "share": 0.3}]}, [0.7, 0, 0.3]),
        ({}, [0.01, 0, 0.99]),
    ],
)
def test_a_stopped_arm_gets_nothing_whatever_it_was_promised(keys, expected):
    assert weights(table(**CLEAR), stopped=["b"], **keys) == approx(expected)


@every_bandit
def test_a_guardrail_keeps_a_fifth_on_the_control(policy):
    metrics = ["click", {"name": "leave", "better": "lower", "guardrail": 0.1}]
    found = weights(table(**CLEAR), policy=policy, metrics=metrics)
    assert (found[0], found.sum()) == approx((0.2, 1))


def test_a_planned_end_keeps_both_sides_measured_until_one_has_won():
    def under(conversions, **end):
        earn = {"name": "thompson", "goal": "earn"}
        return weights(table([10_000] * 3, conversions), policy=earn, end={"after": "9d", **end})

    assert under([500, 570, 200]) == approx([0.3, 0.69, 0.01], abs=0.01)
    assert under([570, 500, 500]) == approx([0.7, 0.15, 0.15], abs=0.01)
    assert under([500, 800, 200])[0] < 0.01
    assert under([500, 570, 200], ship="leader")[0] < 0.02


def test_improve_measures_the_control_until_it_is_beaten_and_no_other_rival():
    improve = {"name": "thompson", "goal": "improve"}
    control, _, rival = weights(table([20_000] * 3, [1000, 1110, 1000]), policy=improve)
    assert (control > 0.1, rival < 0.01) == (True, True)
    assert weights(table([20_000] * 3, [900, 1110, 1000]), policy=improve)[1] > 0.98


def test_a_policy_that_fails_starts_afresh(monkeypatch):
    monkeypatch.setattr(Thompson, "weigh", lambda self, beliefs: beliefs.means * np.nan)
    step = next_step(Experiment(**experiment(arms=list("abc"))), "abc", table(**CLEAR))
    assert (step.policy_failed, step.weights) == (True, approx([1 / 3] * 3))
