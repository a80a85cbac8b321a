import json

from prometheus_client.parser import text_string_to_metric_families

from banditd.worker.experiment_series import MOST_SERIES_BY_ARM
from harness.builders import experiment, users
from harness.servers import eventually

WIDE = experiment(arms=users(100, "arm"), metrics=users(8, "m"), policy="fixed")  # 1,000 series
FITTING = MOST_SERIES_BY_ARM // 1_000 - 1  # beside a small one


def scrape(service):
    families = text_string_to_metric_families(service.admin("GET", "/metrics").text)
    return [sample for family in families for sample in family.samples]


def of(samples, metric, name):
    return {
        (each.labels.get("arm"), each.labels.get("metric")): each.value
        for each in samples
        if each.name == f"banditd_{metric}" and each.labels["experiment"] == name
    }


def test_experiments_that_do_not_fit_have_their_arms_added_up(serve):
    service = serve()
    wide = {f"wide{number:02}": WIDE for number in range(FITTING + 3)}
    for config in (wide | {"gone": WIDE}, wide | {"z-small": experiment(arms=["a"])}):
        service.admin("PUT", "/config", content=json.dumps({"experiments": config}))
    last = list(wide)[-1]
    for name in ("z-small", "wide00", last):
        service.assign_all(name, users(30))
    service.reward_all(last, users(7), metric="m3")
    eventually(lambda: len(scrape(service)) > FITTING * 1_000)

    samples = scrape(service)
    assert len(samples) < MOST_SERIES_BY_ARM
    assert of(samples, "assignments_total", "z-small") == {("a", None): 30}
    assert len(of(samples, "weight", "wide00")) == 100
    assert of(samples, "assignments_total", last) == {(None, None): 30}
    assert of(samples, "rewards_total", last)[None, "m3"] == 7
    assert of(samples, "sample_ratio_alarm", last) == {(None, None): 0}
    assert not any(each.labels.get("experiment") == "gone" for each in samples)
    assert [each.value for each in samples if each.name.endswith("_abridged")] == [4]


def test_rewards_that_reach_nobody_are_counted_under_the_configs_names_only(serve):
    service = serve({"e": experiment(metrics=["click"])})
    for metric in ("click", "click", "clikc"):
        service.http.post("/reward", json={"user_id": "stranger", "metric": metric})
    unmatched = (each for each in scrape(service) if "unmatched_rewards" in each.name)
    assert {each.labels["metric"]: each.value for each in unmatched} == {"click": 2, "": 1}
