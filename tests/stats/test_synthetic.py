import numpy as np
import pytest
from pytest import approx

from banditd.stats.placebos import Placebos
from banditd.stats.simplex import closest_mix
from banditd.stats.synthetic import Panel, fit_counterfactual


@pytest.mark.parametrize("shape", [(20, 8), (8, 60), (40, 400), (300, 250)])
@pytest.mark.parametrize("ridge", [0.01, 300])
def test_no_shift_of_weight_improves_the_mix(shape, ridge):
    rng = np.random.default_rng(1)
    columns, target = rng.normal(size=shape).cumsum(axis=0) / 3, rng.normal(size=shape[0])
    weights = closest_mix(columns, target, ridge)
    assert (weights.min() >= 0, weights.sum()) == (True, approx(1))
    miss = columns @ weights - target
    slopes = columns.T @ (miss - miss.mean()) + ridge * weights
    assert slopes[weights > 0] == approx(slopes.min(), abs=1e-5)
    hint = rng.random(shape[1]) < 0.7
    assert closest_mix(columns, target, ridge, hint) == approx(weights, abs=1e-6)


def test_a_mix_of_diverging_controls_is_found_where_their_mean_misleads():
    trend = np.arange(40.0)
    controls = np.array([slope * trend for slope in (0, 0.01, 0.02, 0.03, 0.04, 0.3)])
    treated = 100 + 0.02 * trend + 5 * (trend >= 30)
    assert fit_counterfactual(Panel(treated, controls, 30)).effect == approx(5, abs=0.01)


@pytest.mark.parametrize(("concurrent", "earlier"), [(19, 0), (39, 0), (100, 0), (10, 33), (0, 25)])
def test_the_p_value_reaches_five_percent_at_the_intervals_edge(concurrent, earlier):
    rng = np.random.default_rng(2)
    sizes = (np.sort(np.abs(rng.standard_t(3, count))) for count in (concurrent, earlier))
    placebos = Placebos(*sizes, misfits=np.ones(concurrent))
    edge = placebos.critical_size
    assert placebos.p_value(edge * 1.000001) <= 0.05 < placebos.p_value(edge * 0.999999)


def test_too_few_placebos_prove_nothing():
    placebos = Placebos(np.arange(1.0, 19), np.array([]), np.ones(18))
    assert placebos.critical_size == np.inf
    assert placebos.p_value(1e9) == 1 / 19
