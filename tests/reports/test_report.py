import csv
import io
import json
import subprocess
import time

import numpy as np
import pytest
from pytest import approx

from banditd.reports.spreadsheet import as_text
from banditd.stats.table import DAY
from harness.builders import REVENUE, experiment, users, visit
from harness.servers import BANDITD, TOKENS, bearer, clean_environment, eventually
from harness.time_travel import pass_time

HUNDRED = [f"arm{number}" for number in range(100)]
CORNERS = ["no-data", "one-unit", "no-conversions", "all-conversions", "equal-values", "hundred"]
EXPERIMENTS = {name: experiment(metrics=["click", REVENUE]) for name in CORNERS} | {
    "hundred": experiment(arms=HUNDRED, metrics=["click", REVENUE]),
    "clear": experiment(arms=["a", {"name": "b", "label": "=1+1"}, "c"], policy="fixed"),
    "patient": experiment(policy="fixed", min_duration="7d"),
    "lower": experiment(policy="fixed", metrics=[{"name": "leave", "better": "lower"}]),
    "stale": experiment(policy="fixed"),
    "model": experiment(arms=["none", "random", "model"], policy="fixed", segments=["eligible"]),
    "leaky": experiment(policy="fixed", segments=["flag"]),
    "novelty": experiment(policy="fixed", segments=["new-visitor"]),
    "slow": experiment(window="16s"),
    "switchback": experiment(unit="cluster", switch_every="2s", policy="fixed", metrics=[REVENUE]),
}


def lift_of(service, name, arm, **params):
    return service.arms(name, "lift", **params)[arm]


def test_a_winner_is_named_once_its_units_are_mature(service, shared_store):
    assert service.report("clear")["verdict"]["reason"] == "No units have entered yet."
    visit(service, "clear", users(9000), {"a": 0.1, "b": 0.2, "c": 0.05})
    young = service.report("clear")
    assert (young["verdict"]["state"], young["pending_units"]) == ("collecting", 9000)
    assert "window of 1d" in young["verdict"]["reason"]
    assert young["arms"][1]["lift"] is None

    pass_time(shared_store, "clear", DAY)
    report = service.report("clear")
    a, b, _ = report["arms"]
    assert b["lift"]["low"] < b["lift"]["estimate"] == approx(1, abs=0.01)
    assert report["verdict"] == {
        "state": "winner",
        "arm": "b",
        "reason": f"b beats every other arm, by at least {int(100 * b['lift']['low'])}%.",
    }
    assert (a["lift"], report["pending_units"]) == (None, 0)
    assert (b["beats"], b["expected_loss"]) == (approx({"a": 1, "c": 1}), approx(0, abs=1e-6))
    assert a["expected_loss"] == approx(0.1, abs=0.001)
    assert report["checks"]["sample_ratio"] == {"p_value": approx(1, abs=0.9), "alarm": False}
    assert lift_of(service, "clear", "a", baseline="b")["estimate"] == approx(-0.5, abs=0.01)

    response = service.http.get("/experiments/clear/report?format=csv", headers=bearer("analyst"))
    row = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))[1]
    assert (row["label"], row["verdict"], float(row["lift"])) == (
        "'=1+1",
        "winner",
        b["lift"]["estimate"],
    )

    command = [BANDITD, "report", "clear", "--url", service.url]
    environment = clean_environment(BANDITD_ANALYST_TOKEN=TOKENS["analyst"])
    assert report["verdict"]["reason"] in subprocess.check_output(
        command, env=environment, text=True
    )
    assert json.loads(subprocess.check_output([*command, "--json"], env=environment)) == report


def test_min_duration_holds_a_verdict_back(service, shared_store):
    visit(service, "patient", users(4000), {"a": 0.1, "b": 0.3})
    pass_time(shared_store, "patient", 6 * DAY)
    verdict = service.report("patient")["verdict"]
    assert (verdict["state"], verdict["arm"]) == ("collecting", None)
    assert "min_duration, 7d" in verdict["reason"]
    pass_time(shared_store, "patient", DAY)
    assert service.report("patient")["verdict"]["state"] == "winner"


def test_the_lower_arm_wins_when_lower_is_better(service, shared_store):
    visit(service, "lower", users(4000), {"a": 0.3, "b": 0.1})
    pass_time(shared_store, "lower", DAY)
    assert service.report("lower")["verdict"]["arm"] == "b"
    assert service.arms("lower", "expected_loss") == approx({"a": 0.2, "b": 0}, abs=0.002)
    assert lift_of(service, "lower", "b")["high"] < 0


def test_a_winner_that_recent_periods_contradict_says_so(service, shared_store):
    visit(service, "stale", users(8000, "early"), {"a": 0.1, "b": 0.4})
    pass_time(shared_store, "stale", DAY)
    visit(service, "stale", users(4200, "late"), {"a": 0.25, "b": 0.1})
    pass_time(shared_store, "stale", DAY)
    assert service.report("stale")["verdict"]["reason"].endswith("lately, a did better.")


def test_a_sale_under_uneven_weights_does_not_fool_the_report(serve, store):
    def split(a, b):
        return {"e": experiment(policy={"name": "fixed", "weights": {"a": a, "b": b}})}

    service = serve(split(9, 1))
    visit(service, "e", users(10_000, "sale"), {"a": 0.4, "b": 0.5})
    service.reconfigure(split(1, 9))
    visit(service, "e", users(10_000, "after"), {"a": 0.08, "b": 0.1})
    pass_time(store, "e", DAY)
    a, b = (report := service.report("e"))["arms"]
    assert a["observed_rate"] > 2 * b["observed_rate"]
    assert (a["rate"], b["rate"]) == approx((0.24, 0.3), rel=0.02)
    assert (report["verdict"]["state"], report["verdict"]["arm"]) == ("winner", "b")
    assert report["gain_over_even_split"] == approx(0, abs=15)

    service.reconfigure({"e": experiment()})
    assert service.arms("e", "weight")["b"] > 0.9


def test_a_best_arm_that_converts_slowly_fools_neither_weights_nor_report(service):
    arms = {user: a["arm"] for user, a in service.assign_all("slow", users(4000)).items()}
    fast, slow = ([user for user in arms if arms[user] == arm] for arm in "ab")
    service.reward_all("slow", fast[:400] + slow[:20])
    time.sleep(4)
    service.reward_all("slow", slow[20:220])
    report = service.report("slow")  # a is still far ahead
    assert report["checks"]["speeds_differ"]
    assert report["arms"][0]["probability_best"] is None
    eventually(lambda: service.arms("slow", "weight") == {"a": 0.5, "b": 0.5})
    service.reward_all("slow", slow[220:700])
    eventually(lambda: service.report("slow")["verdict"]["arm"] == "b")
    service.assign_all("slow", users(200, "later"))
    eventually(lambda: service.arms("slow", "weight")["b"] > 0.9)


def test_a_useless_model_that_serves_only_keen_users_is_not_credited(service, shared_store):
    """Any carousel lifts clicks by a fifth. The model adds nothing, and keen users click anyway."""
    keen = {"none": 0.3, "random": 0.36, "model": 0.36}
    served = visit(service, "model", users(18_000, "keen"), keen, segments=["eligible"])
    visit(service, "model", users(18_000, "other"), {"none": 0.05, "random": 0.06, "model": 0.05})
    pass_time(shared_store, "model", DAY)

    assert sum(answer["arm"] == "model" for answer in served.values()) > 5000
    naive_lift = keen["model"] / service.arms("model", "observed_rate")["random"] - 1
    assert naive_lift > 0.6  # those whom the model served, against all who saw random items
    worth = lift_of(service, "model", "model", segment="eligible", baseline="random")
    assert worth["low"] < 0 < worth["high"] < 0.1
    placebo = lift_of(service, "model", "random", segment="eligible")
    assert placebo["low"] > 0
    assert service.report("model", segment="eligible")["exploratory"]


def test_a_segment_that_depends_on_the_arm_raises_the_alarm(service, shared_store):
    previews = service.assign_all("leaky", users(4000), enroll=False)
    flagged = [user for n, (user, p) in enumerate(previews.items()) if p["arm"] == "b" or n % 2]
    visit(service, "leaky", flagged, {"a": 0.1, "b": 0.4}, segments=["flag"])
    service.assign_all("leaky", users(4000))
    pass_time(shared_store, "leaky", DAY)
    assert not service.report("leaky")["checks"]["sample_ratio"]["alarm"]
    report = service.report("leaky", segment="flag")
    assert report["checks"]["sample_ratio"]["alarm"]
    assert report["verdict"]["state"] == "collecting"
    assert "the segment depends on the arm" in report["verdict"]["reason"]


def test_novelty_fades_by_day_and_new_visitors_never_feel_it(service, shared_store):
    for day, regulars_on_b in enumerate([0.4, 0.3, 0.2]):
        visit(service, "novelty", users(3000, f"old{day}"), {"a": 0.2, "b": regulars_on_b})
        visit(
            service,
            "novelty",
            users(3000, f"new{day}"),
            {"a": 0.2, "b": 0.2},
            segments=["new-visitor"],
        )
        pass_time(shared_store, "novelty", DAY)
    history = service.get("/experiments/novelty/history")
    assert [day["lift"]["b"]["estimate"] for day in history["days"]] == approx(
        [0.5, 0.25, 0], abs=0.03
    )
    assert sum(sum(period["units"].values()) for period in history["periods"]) == 18_000
    assert lift_of(service, "novelty", "b")["low"] > 0
    assert lift_of(service, "novelty", "b", segment="new-visitor")["estimate"] == approx(
        0, abs=0.01
    )


def test_a_switchback_draws_each_cluster_anew_in_each_slot(service):
    def order(event, **unit):
        return service.reward("switchback", value=5, event_id=event, **unit)["status"]

    first = service.assign("switchback", "anyone", cluster_id="paris")
    eventually(lambda: order(f"probe-{time.time()}", cluster_id="paris") == "unassigned")
    second = service.assign("switchback", cluster_id="paris")
    assert (second["status"], second["assignment_id"] == first["assignment_id"]) == ("new", False)
    assert (
        order("late-order", cluster_id="paris", assignment_id=first["assignment_id"]) == "recorded"
    )
    assert service.report("switchback")["units"] == 2


@pytest.mark.parametrize("name", CORNERS)
def test_corner_cases_give_nulls_and_never_a_winner(service, shared_store, name):
    people = users({"no-data": 0, "one-unit": 1}.get(name, 300))
    service.assign_all(name, people)
    if name != "no-conversions":
        service.reward_all(name, people)
        service.reward_all(name, people, metric="revenue", value=0.1, event_id="e")
    pass_time(shared_store, name, DAY)
    for metric in ("click", "revenue"):
        report = service.report(name, metric=metric)
        assert report["verdict"]["state"] != "winner"
        chances = [arm["probability_best"] for arm in report["arms"] if arm["units"]]
        if len(people) > 1 and name != "no-conversions":
            assert np.sum(chances) == approx(1)
        else:
            assert set(chances) <= {None}
        assert service.get(f"/experiments/{name}/history", metric=metric)["periods"]


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-x", "@x", " =1", "\tx", "007", "1e3", "1-2", "TRUE", "sep-2"]
)
def test_text_that_a_spreadsheet_would_interpret_is_marked(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["green", "2-col", "v1.2", "market", "Grid view"])
def test_plain_text_is_left_alone(text):
    assert as_text(text) == text
