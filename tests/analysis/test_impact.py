import numpy as np
from pytest import approx

from banditd.analysis.impact import impact_of
from banditd.schemas.impact import Result
from banditd.stats.impact import total_effect
from banditd.stats.table import DAY
from harness.builders import experiment, users, visit
from harness.servers import bearer
from harness.time_travel import pass_time


def test_intervals_cover_about_95_percent_where_the_naive_sum_does_not():
    rng, covered, naive_bias = np.random.default_rng(1), [], []
    while len(covered) < 600:
        truths, errors = rng.normal(0.2, 1, 30), rng.uniform(0.7, 1.5, 30)
        effects = rng.normal(truths, errors)
        if (shipped := effects / errors > 1.96).any():
            total = total_effect(effects, errors, shipped)
            covered.append(total.low <= truths[shipped].sum() <= total.high)
            naive_bias.append((effects - truths)[shipped].sum())
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(naive_bias) > 3


def test_an_experiment_with_many_arms_has_one_say():
    def fit(arms):
        many = Result(experiment="many", treatments=arms, effect=5, se=1, shipped=False)
        others = [Result(experiment=str(n), effect=n / 2, se=1, shipped=n == 4) for n in range(5)]
        (group,) = impact_of(others + [many] * arms, by=None).groups
        return group.experiments, group.estimate

    assert fit(20) == approx(fit(1), abs=0.02)


def test_the_service_adds_up_its_own_finished_experiments(serve, store):
    config = {
        name: experiment(policy="fixed", tags={"team": name[0]}) for name in ("won", "lost", "live")
    }
    service = serve(config)
    assert service.get("/impact") == {"groups": [], "left_out": []}
    for name, rate in (("won", 0.26), ("lost", 0.18), ("live", 0.4)):
        visit(service, name, users(4000), {"a": 0.2, "b": rate})
        pass_time(store, name, DAY)
    service.reconfigure({"won": config["won"] | {"winner": "b"}, "live": config["live"]})

    (group,) = service.get("/impact")["groups"]
    assert (group["metric"], group["experiments"], group["shipped"]) == ("conversion", 2, 1)
    assert group["naive"] == approx(np.log(1.3), abs=0.01)
    assert group["low"] < group["estimate"] < group["naive"]
    assert [each["group"] for each in service.get("/impact", by="team")["groups"]] == ["l", "w"]
    assert service.http.get("/impact?by=taem", headers=bearer("analyst")).status_code == 422
    assert service.arms("won", "weight") == {"a": 0, "b": 1}


def test_no_finished_experiment_is_misread_or_silently_dropped(serve, store):
    config = {name: experiment(policy="fixed") for name in ("promoted", "killed-early", "empty")}
    config["lower"] = experiment(
        policy="fixed", metrics=[{"name": "conversion", "better": "lower"}]
    )
    service = serve()
    service.put_config(config)
    for name, rate in (("promoted", 0.3), ("killed-early", 0.1), ("lower", 0.1)):
        visit(service, name, users(2000), {"a": 0.2, "b": rate})
    for name in ("promoted", "lower"):
        pass_time(store, name, DAY)
    service.put_config({name: config[name] | {"winner": "b"} for name in ("promoted", "lower")})
    service.put_config({"promoted": experiment(arms=["b"], control="b")}).raise_for_status()

    impact = service.get("/impact")
    assert [
        [
            (each["experiment"], each["shipped"], round(np.exp(each["effect"]), 1))
            for each in g["results"]
        ]
        for g in impact["groups"]
    ] == [[("killed-early", False, 0.5), ("promoted", True, 1.5)], [("lower", True, 0.5)]]
    assert [each["experiment"] for each in impact["left_out"]] == ["empty"]


def test_an_arm_or_control_with_no_events_still_counts(serve, store):
    rates = {"cured": (0.05, 0), "began": (0, 0.05), "skipped": (0.05, 0.05)}
    churn = experiment(policy="fixed", metrics=[{"name": "conversion", "better": "lower"}])
    service = serve()
    service.put_config(dict.fromkeys(rates, churn))
    for name, (control, arm) in rates.items():
        visit(service, name, users(800), {"a": control, "b": arm})
        pass_time(store, name, DAY)
    untested = churn | {"arms": ["a", "b", "c"], "winner": "c"}
    service.put_config({"cured": churn | {"winner": "b"}, "skipped": untested}).raise_for_status()

    impact = service.get("/impact")
    (group,) = impact["groups"]
    assert (group["shipped"], group["experiments"]) == (1, 2)
    assert impact["left_out"] == [
        {"experiment": "skipped", "reason": "The shipped arm never ran beside the control."}
    ]
    began, cured = group["results"]
    # About 20 events against half of one.
    assert (began["effect"], cured["effect"]) == approx((3.7, -3.7), abs=0.3)
    assert (began["se"], cured["se"]) == approx((1.43, 1.43), abs=0.1)
    assert group["naive"] == cured["effect"] < group["estimate"] < 0
