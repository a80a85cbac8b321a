import numpy as np
import pytest
from pytest import approx

from banditd.analysis.conclusions import conclude
from banditd.stats import adjusted, pooled
from banditd.stats.exposure import comparable
from banditd.stats.intervals import pair_sums, pairwise_ratios, ratios_of
from banditd.stats.sample_ratio import check_sample_ratio
from harness.builders import look, table


def verdict(data, **keys):
    found = conclude(look(data, **keys)).verdicts
    return (
        ("winner" if found.winner else "good_enough", int(found.arm)) if found.good_enough else None
    )


def test_a_winner_beats_every_live_arm():
    data = table([20_000] * 3, [1000, 1400, 1390])
    assert verdict(data) is None
    assert verdict(data, live=[True, True, False]) == ("winner", 1)
    assert verdict(data, live=[True, True, False], weighted=[False, True, False]) is None


def test_the_lowest_wins_when_lower_is_better():
    assert verdict(table([20_000] * 3, [1000, 1400, 1390], higher_is_better=False)) == ("winner", 0)


def test_of_several_that_are_good_enough_the_control_is_named_or_else_the_leader():
    assert verdict(table([10**6] * 3, [50_000, 50_200, 50_100])) == ("good_enough", 0)
    assert verdict(table([10**6] * 3, [40_000, 50_200, 50_100])) == ("good_enough", 1)


def test_the_margin_says_what_is_good_enough():
    data = table([10**5] * 2, [5000, 5000])
    assert (verdict(data), verdict(data, margin="10%")) == (None, ("good_enough", 0))


def test_a_published_test_with_no_winner():
    data = table([147_202, 147_276], [17_723, 17_514])
    assert pooled.estimate(data, None).means == approx([0.120399, 0.118920], abs=6e-6)
    assert verdict(data) == ("good_enough", 0)


@pytest.mark.parametrize(("units", "values"), [(1, [100, 101]), (3, [7, 7]), (5, [100, 110])])
def test_a_few_nearly_equal_values_prove_nothing(units, values):
    values = np.array(values)
    assert (
        verdict(table([units] * 2, [units] * 2, totals=units * values, squares=units * values**2))
        is None
    )


def test_dense_values_have_the_power_of_their_own_spread():
    """A 2% lift on values that vary by 10% is 10 standard errors; uncentred, it would be 1."""
    means = np.array([100, 102])
    data = table([5000] * 2, [5000] * 2, totals=5000 * means, squares=5000 * (means**2 + 100))
    assert verdict(data) == ("winner", 1)


def test_one_row_of_ratios_agrees_with_all_pairs():
    rng = np.random.default_rng(1)
    weights = rng.dirichlet([1] * 4, 6) * (rng.random((6, 4)) > 0.2)
    units = rng.binomial(5000, weights)
    data = table(units, rng.binomial(units, 0.1), weights)
    assert ratios_of(2, data).low == approx(pairwise_ratios(pair_sums(data), data.measure).low[2])


@pytest.mark.parametrize("binary", [True, False])
def test_intervals_cover_at_all_looks_together_under_moving_weights_and_drift(binary):
    rng, runs, looks, lift = np.random.default_rng(2), 1000, 100, 1.2
    share = rng.uniform(0.1, 0.9, looks)
    weights = np.stack([share, 1 - share], axis=1)
    units = rng.multinomial(300, weights, (runs, looks))
    conversions = rng.binomial(units, rng.uniform(0.02, 0.1, (looks, 1)) * [1, lift])
    values = rng.lognormal(0, 1, (*units.shape, conversions.max()))
    values *= np.arange(conversions.max()) < conversions[..., None]
    sums = {} if binary else {"totals": values.sum(-1), "squares": (values**2).sum(-1)}
    data = table(units, conversions, weights, **sums)
    so_far = np.cumsum([pair_sums(data.during(slice(t, t + 1))) for t in range(looks)], axis=0)
    ratios = pairwise_ratios(np.moveaxis(so_far, 0, 2), data.measure)
    covered = (ratios.low[..., 1, 0] <= lift) & (lift <= ratios.high[..., 1, 0])
    assert 0.95 <= covered.all(axis=0).mean() < 0.999


def test_periods_that_saw_other_arms_for_a_tenth_of_their_window_are_left_out():
    data = table([[9, 9]] * 5, [[1, 1]] * 5, ages=[100, 75, 60, 57, 0])
    paused_for_three_hours = np.array([[0, 0], [0, 0], [0, 0], [1, 1], [0, 0]], bool)
    assert comparable(data, paused_for_three_hours, 0).weights[:, 0].tolist() == [0.5, 0, 0, 0]
    retired_at_last = np.array([[0, 0], [0, 0], [0, 0], [0, 0], [0, 1]], bool)
    assert comparable(data, retired_at_last, 0).weights.tolist() == [[0.5, 0.5], *[[0.5, 0]] * 3]


def test_beats_and_expected_loss_agree_with_random_draws():
    data = table([2000, 3000, 1000], [100, 165, 48])
    draws = np.random.default_rng(3).beta([101, 166, 49], [1901, 2836, 953], (400_000, 3))
    for beliefs, tolerance in (
        (pooled.estimate(data, None), 0.01),
        (adjusted.for_reporting(data), 0.1),
    ):
        losses = (draws.max(axis=1, keepdims=True) - draws).mean(axis=0)
        assert beliefs.posterior.expected_loss() == approx(losses, rel=tolerance)
        assert beliefs.posterior.beats()[1, 0] == approx(
            np.mean(draws[:, 1] > draws[:, 0]), rel=tolerance
        )


def test_the_sample_ratio_check_follows_moving_weights_and_catches_a_loss():
    rng = np.random.default_rng(4)
    weights = rng.dirichlet([8, 1, 1], 50)
    samples = rng.multinomial(1000, weights, (200, 50))
    assert not any(check_sample_ratio(table(n, 0 * n, weights)).alarm for n in samples)
    thinned = rng.binomial(samples, [0.85, 1, 1])
    assert all(check_sample_ratio(table(n, 0 * n, weights)).alarm for n in thinned)
