import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from banditd.stats import adjusted, pooled
from banditd.stats.beliefs import BetaPriors
from banditd.stats.intervals import pair_sums, pairwise_ratios, ratios_of
from banditd.stats.periods import Growth, period_length
from banditd.stats.posteriors import IndependentBetas, IndependentNormals, JointNormal
from banditd.stats.table import DAY, HOUR
from harness.builders import table

MOVED = table(
    units=[[5000, 5000], [2000, 8000]],
    conversions=[[250, 300], [60, 290]],
    weights=[[0.5, 0.5], [0.2, 0.8]],
    ages=[24, 0],
)


def chances(alpha, beta):
    return IndependentBetas(np.array(alpha, float), np.array(beta, float)).probability_best()


def test_the_adjusted_fit_matches_its_reference_vector():
    assert adjusted.for_learning(MOVED, None).posterior.mean == approx(
        [-0.089372, 0.089372], abs=1e-6
    )


def test_the_confidence_sequence_matches_its_reference_vector():
    ratios = pairwise_ratios(pair_sums(MOVED), MOVED.measure)
    found = ratios.estimate[1, 0], ratios.low[1, 0], ratios.high[1, 0]
    assert found == approx((1.202312, 0.964311, 1.499055), abs=1e-6)
    assert ratios.low[0, 1] == approx(1 / ratios.high[1, 0])


def test_probability_best_matches_exact_values():
    assert chances([19, 6], [18, 11]) == approx([0.87226098, 0.12773902], abs=1e-5)
    assert chances([16, 6, 5], [11, 11, 7]) == approx(
        [0.81565406, 0.04309667, 0.14124927], abs=1e-5
    )


def test_a_prior_adds_to_the_counts():
    priors = BetaPriors(np.full(3, 4.0), np.full(3, 16.0), 0.2)
    data = table([200, 200, 200], [32, 53, 49])
    assert np.array(pooled.beta_counts(data, priors)).tolist() == [[36, 57, 53], [184, 163, 167]]
    a_and_b = pooled.estimate(data, priors).among(np.array([0, 1]))
    assert a_and_b.posterior.probability_best()[1] == approx(0.993, abs=5e-4)


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [
        ([5e5, 2], [95e5, 30]),
        ([0.5, 0.5], [100, 300]),
        ([5e6, 5.004e6], [1e8, 1e8]),
        ([50, 1], [1, 1]),
    ],
)
def test_probability_best_agrees_with_scipy_on_awkward_shapes(alpha, beta):
    first, second = stats.beta(alpha[0], beta[0]), stats.beta(alpha[1], beta[1])
    expected, _ = integrate.quad(lambda quantile: second.cdf(first.ppf(quantile)), 0, 1)
    assert chances(alpha, beta)[0] == approx(expected, abs=1e-4)


def test_a_hundred_equal_arms_are_equally_likely_to_be_best():
    assert chances([51] * 100, [951] * 100) == approx([0.01] * 100)


def test_drawn_and_integrated_probabilities_agree():
    mean, sd = np.array([0.0, 0.1, 0.15, -0.2]), np.array([0.05, 0.1, 0.1, 0.4])
    drawn = JointNormal(mean, np.diag(sd**2), np.exp(mean), sd**-2).probability_best()
    assert drawn == approx(IndependentNormals(mean, sd).probability_best(), abs=0.012)


def test_a_sale_while_the_weights_were_uneven_fools_only_the_pooled_counts():
    """b converts 10% better in both periods, but a had most of the traffic during the sale."""
    data = table(
        units=[[90_000, 10_000], [10_000, 90_000]],
        conversions=[[9000, 1100], [500, 4950]],
        weights=[[0.9, 0.1], [0.1, 0.9]],
    )
    assert pooled.estimate(data, None).means.argmax() == 0
    assert adjusted.for_reporting(data).means == approx([0.075, 0.0825], rel=1e-3)
    assert ratios_of(1, data).estimate[0] == approx(1.1)


def test_learning_forgets_and_reporting_does_not():
    data = table([[10_000] * 2] * 2, [[700, 500], [500, 600]], ages=[30 * 24, 0])
    assert adjusted.for_learning(data, None).means.argmax() == 1
    assert adjusted.for_reporting(data).means.argmax() == 0


def test_a_sum_has_the_standard_error_of_its_mean():
    rewards = np.random.default_rng(1).exponential([[10], [12]], (2, 5000))
    data = table([5000] * 2, [5000] * 2, totals=rewards.sum(1), squares=(rewards**2).sum(1))
    posterior = pooled.estimate(data, None).posterior
    assert posterior.mean == approx(rewards.mean(1), rel=1e-3)
    assert posterior.sd == approx(stats.sem(rewards, axis=1), rel=1e-2)


def test_one_sale_does_not_condemn_the_arm_that_has_none():
    data = table([100, 100], [1, 0], totals=[80, 0], squares=[6400, 0])
    assert pooled.estimate(data, None).posterior.probability_best()[1] > 0.2


def test_only_periods_with_units_show_that_weights_moved():
    weights = [[0.5, 0.5], [0.1, 0.9]]
    assert not table([[9, 9], [0, 0]], [[1, 2], [0, 0]], weights).weights_moved
    assert table([[9, 9], [0, 1]], [[1, 2], [0, 0]], weights).weights_moved


@pytest.mark.parametrize(
    ("units", "rewards", "age", "window", "length"),
    [
        ((0, 0), (0, 0), 0, DAY, np.inf),
        ((0, 20), (0, 0), 0, DAY, 1),
        ((10_000, 10_200), (0, 0), DAY, DAY, 1),
        ((10_000, 10_000), (500, 520), DAY, DAY, 1),
        ((10_000, 10_199), (500, 519), DAY, DAY, HOUR),
        ((10_000, 10_020), (0, 0), 1000 * HOUR, DAY, 2 * HOUR),
        ((10_000, 10_019), (0, 0), DAY, 7 * DAY, DAY),
        ((0, 1), (0, 0), 0, 30, 30),
        ((0, 1), (0, 0), 50_000, 30, 100),
    ],
)
def test_the_length_of_a_period(units, rewards, age, window, length):
    assert period_length(Growth(*units), Growth(*rewards), age, window) == length
