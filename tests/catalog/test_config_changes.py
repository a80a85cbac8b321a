import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy.stats import binomtest

from harness.builders import REVENUE, experiment, users


def arms_and_statuses(answers):
    return {user: (answer["arm"], answer["status"]) for user, answer in answers.items()}


def test_reordering_adding_retiring_and_restoring_arms_loses_nothing(serve):
    service = serve({"e": experiment(arms=["a", "b", "c"])})
    first = {user: answer["arm"] for user, answer in service.assign_all("e", users(90)).items()}
    units = service.arms("e", "units")

    assert not service.reconfigure({"e": experiment(arms=["d", "c", "a"], control="a")})
    assert arms_and_statuses(service.assign_all("e", users(90))) == {
        user: ("a", "retired") if arm == "b" else (arm, "returning") for user, arm in first.items()
    }
    assert service.arms("e", "weight")["b"] == 0
    service.reward_all("e", users(90))
    assert service.arms("e", "conversions") == service.arms("e", "units") == units | {"d": 0}

    assert not service.reconfigure({"e": experiment(arms=["a", "b", "c"], policy="ucb1")})
    again = arms_and_statuses(service.assign_all("e", users(90)))
    assert again == {user: (arm, "returning") for user, arm in first.items()}


@pytest.mark.parametrize(
    ("keys", "enrolled", "stranger"),
    [
        ({"status": "paused", "winner": "b"}, ("a", "paused"), ("a", "paused")),
        ({"winner": "c", "arms": ["a", "b", "c"]}, ("c", "winner"), ("c", "winner")),
        ({"status": "closed"}, ("b", "returning"), ("a", "excluded")),
        ({"traffic": 0}, ("b", "returning"), ("a", "excluded")),
    ],
)
def test_what_units_see_as_an_experiment_winds_down(serve, keys, enrolled, stranger):
    service = serve({"e": experiment(policy={"name": "fixed", "weights": {"a": 0, "b": 1}})})
    service.assign("e", "enrolled")
    service.reconfigure({"e": experiment(**keys)})
    seen = arms_and_statuses(service.assign_all("e", ["enrolled", "stranger"]))
    assert seen == {"enrolled": enrolled, "stranger": stranger}
    assert service.assign("e", "enrolled", force="a")["status"] == "forced"
    assert service.report("e")["units"] == 1


def test_an_unlisted_experiment_is_archived_and_can_come_back(serve):
    service = serve({"e": experiment()})
    first = service.assign("e", "u1")
    service.reconfigure({})
    assert (
        service.http.post("/assign", json={"experiment": "e", "user_id": "u1"}).status_code == 404
    )
    assert service.reward("e", "u1")["status"] == "recorded"
    assert service.report("e")["status"] == "archived"
    assert [each["status"] for each in service.get("/experiments")["experiments"]] == ["archived"]
    service.reconfigure({"e": experiment()})
    assert service.assign("e", "u1") == first | {"status": "returning"}


def test_a_metric_added_later_covers_only_units_enrolled_since(serve):
    service = serve({"e": experiment()})
    service.assign("e", "early")
    service.reconfigure({"e": experiment(metrics=["conversion", "click"])})
    service.assign("e", "later")
    receipts = service.reward_all("e", ["early", "later"], metric="click")
    assert [receipt["status"] for receipt in receipts] == ["unassigned", "recorded"]
    assert (service.report("e")["units"], service.report("e", metric="click")["units"]) == (2, 1)


def test_a_metric_does_not_cover_units_that_entered_while_it_was_unlisted(serve):
    both = {"e": experiment(metrics=["conversion", "click"])}
    service = serve(both)
    service.assign("e", "before")
    service.reconfigure({"e": experiment()})
    service.assign("e", "meanwhile")
    service.reconfigure(both)
    receipts = service.reward_all("e", ["before", "meanwhile"], metric="click")
    assert [receipt["status"] for receipt in receipts] == ["recorded", "unassigned"]
    assert service.report("e", metric="click")["units"] == 1


def test_changes_that_would_misread_the_data_are_refused_together(serve):
    service = serve({"e": experiment(metrics=["click", "revenue"]), "unused": experiment()})
    first = service.assign("e", "u1")
    risky = experiment(
        arms=["b", "a"],
        metrics=[REVENUE, "click"],
        unit="session",
        window="2d",
        layer={"name": "l"},
    )
    refusal = service.reconfigure({"e": risky, "unused": experiment(window="2d")})
    assert sorted(line.split(": ")[1] for line in refusal.splitlines()) == [
        f"experiments.e.{key}"
        for key in ("control", "layer", "metrics[0].kind", "primary", "unit", "window")
    ]
    assert refusal.splitlines()[0] in service.log
    assert service.assign("e", "u1") == first | {"status": "returning"}


def test_a_ramp_splits_evenly_only_adds_users_and_keeps_them_at_zero(serve):
    def enrolled():
        answers = service.assign_all("e", users(10_000))
        return {user: a["arm"] for user, a in answers.items() if a["status"] != "excluded"}

    service = serve({"e": experiment(traffic=0.1)})
    first = enrolled()
    assert binomtest(len(first), 10_000, 0.1).pvalue > 0.001
    assert binomtest(list(first.values()).count("a"), len(first)).pvalue > 0.001
    service.reconfigure({"e": experiment(traffic=0.5)})
    second = enrolled()
    assert first.items() < second.items()
    service.reconfigure({"e": experiment(traffic=0)})
    assert enrolled() == second


def test_a_worker_with_the_old_config_never_writes_by_it(serve):
    """The old service hears of the change from the store's scripts before its next refresh."""
    old = serve({"e": experiment()})
    everyone_to_c = {"name": "fixed", "weights": {"a": 0, "b": 0, "c": 1}}
    changed = {"e": experiment(arms=["a", "b", "c"], policy=everyone_to_c, segments=["s"])}
    old.process.send_signal(signal.SIGSTOP)
    new = serve(changed)
    new.assign("e", "u1", segments=["s"])
    with ThreadPoolExecutor() as pool:
        receipt = pool.submit(old.reward, "e", "u1")
        answer = pool.submit(old.assign, "e", "u2", segments=["s"])
        time.sleep(0.2)
        old.process.send_signal(signal.SIGCONT)
    assert receipt.result() == {"status": "recorded", "arms": {"e": "c"}}
    assert answer.result()["arm"] == "c"
    assert old.arms("e", "units", segment="s")["c"] == 2
    assert old.arms("e", "conversions", segment="s")["c"] == 1
