import numpy as np
import pytest
from pytest import approx

from banditd.analysis.compare.forecasting import forecast
from banditd.analysis.compare.measuring import measure
from banditd.analysis.compare.study import UnitSeries
from banditd.errors import InvalidError

START, TIMES = 36, 42


def stores(seed, count=21, times=TIMES):
    """Sales that share a weekly cycle and a drift, and differ in size and noise."""
    rng = np.random.default_rng(seed)
    shared = 0.2 * np.sin(np.arange(times) * 2 * np.pi / 7) + rng.normal(0, 0.02, times).cumsum()
    noise = rng.normal(size=(count, times)) * rng.uniform(0.02, 0.08, (count, 1))
    return np.exp(rng.normal(5, 1, (count, 1)) + rng.uniform(0.8, 1.2, (count, 1)) * shared + noise)


def series(values, treated=1):
    units = [(f"u{n}", each) for n, each in enumerate(values)]
    times = [str(time) for time in range(values.shape[1])]
    return UnitSeries(times, dict(units[:treated]), dict(units[treated:]))


@pytest.mark.parametrize(("controls", "treated"), [(20, 1), (6, 1), (20, 4)])
def test_intervals_hold_a_planted_effect_and_agree_with_the_p_value(controls, treated):
    found = []
    for seed in range(40):
        values = stores(seed, controls + treated)
        values[:treated, START:] *= 1.15
        found.append(measure(series(values, treated), START, "ratio"))
    assert np.mean([each.effect for each in found]) == approx(0.15, abs=0.01)
    assert np.mean([each.low <= 0.15 <= each.high for each in found]) >= 0.9
    assert np.mean([each.verdict == "rose" for each in found]) > 0.6
    assert all((each.p_value <= 0.05) == (each.low > 0 or each.high < 0) for each in found)


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_the_values_unit_changes_nothing(factor):
    for scale, grows in (("ratio", 1), ("difference", factor)):
        one, other = (measure(series(stores(1) * each), START, scale) for each in (1, factor))
        assert (other.effect, other.low, other.p_value) == approx(
            (one.effect * grows, one.low * grows, one.p_value), rel=1e-6
        )


def test_zeros_count_on_the_ratio_scale():
    values = np.random.default_rng(3).poisson(np.full((30, 400), 1.0)).astype(float)
    values[0, 300:] *= 2
    values[1, :300] = 0
    found = measure(series(values), 300, "ratio")
    assert 0 < found.low < 1 < found.high
    assert found.warnings[0] == "Left out for having only zeros before 300: 'u1'."
    assert (found.fit.grade, found.verdict) == ("weak", "rose")
    with pytest.raises(InvalidError, match="'u0' had only zeros"):
        measure(series(values[1:]), 300, "ratio")


def test_a_unit_with_a_trend_of_its_own_is_not_called_an_effect():
    for seed in range(10):
        values = stores(seed)
        values[0] *= np.linspace(1, 2.5, TIMES)
        found = measure(series(values), START, "ratio")
        assert (found.verdict, found.fit.grade) == ("unreliable", "poor")
        assert "The fit is poor" in found.warnings[0]


def test_a_change_that_began_earlier_fails_the_placebo_in_time_and_widens_the_interval():
    values = stores(4)
    plain = measure(series(values), START, "ratio")
    values[0, START - 6 :] *= 1.25
    found = measure(series(values), START, "ratio")
    assert (plain.placebo_in_time.passed, found.placebo_in_time.passed) == (True, False)
    assert found.verdict == "unreliable"
    assert found.low < 0 < found.effect < found.high
    assert found.p_value > 0.05


@pytest.mark.parametrize("controls", [1, 2, 3])
def test_too_few_controls_give_no_interval_until_the_history_makes_up_for_them(controls):
    values = stores(5, controls + 1, times=200)
    values[0, -6:] *= 2
    short = measure(series(values[:, -20:]), 14, "ratio")
    assert (short.low, short.high, short.verdict) == (None, None, "unreliable")
    assert short.p_value > 0.05
    assert "too few for a 95% interval" in short.warnings[0]
    long = measure(series(values), 194, "ratio")
    assert 0 < long.low < 1 < long.high


@pytest.mark.parametrize("scale", ["ratio", "difference"])
def test_values_without_noise_give_the_exact_effect(scale):
    values = np.full((25, TIMES), 10.0)
    assert measure(series(values), START, scale).p_value == 1
    values[0, START:] = 12
    found = measure(series(values), START, scale)
    assert [found.low, found.effect, found.high] == approx([0.2 if scale == "ratio" else 2] * 3)


def test_the_detectable_effect_is_found_about_four_times_in_five():
    found = []
    for seed in range(30):
        values = stores(seed)
        planned = forecast(series(values[:, :START]), [TIMES - START], "ratio")
        values[0, START:] *= 1 + planned.detectable_effect
        found.append(measure(series(values), START, "ratio").p_value <= 0.05)
    assert 0.65 < np.mean(found) < 0.95


def test_a_passing_peak_does_not_make_a_plan_promise_more():
    values = 100 + np.random.default_rng(7).normal(0, 5, (21, 60))
    level = forecast(series(values), [6], "ratio").detectable_effect
    values[:, -6:] += 100
    assert forecast(series(values), [6], "ratio").detectable_effect == approx(level, rel=0.2)


def test_the_closest_match_is_the_twin_whatever_its_size():
    values = stores(6)
    values[7] = values[0] * 30
    twin = forecast(series(values), [], "ratio").matches[0]
    assert (twin.unit, twin.misfit, twin.correlation) == ("u7", approx(0), approx(1))
