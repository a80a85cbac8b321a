"""A unit that never saw its arm does not count."""

import pytest

from harness.builders import REVENUE, experiment, users
from harness.time_travel import age_unit

TIP = {"name": "tip", "kind": "sum", "max": 10, "source": "any"}
PLAIN = ["barred", "old", "paid", "login", "batch"]
EXPERIMENTS = {name: experiment(metrics=["click", REVENUE]) for name in PLAIN} | {
    "user": experiment(arms=["a"], metrics=["click", TIP], segments=["keen"]),
    "session": experiment(arms=["a"], metrics=["click", TIP], segments=["keen"], unit="session"),
    "request": experiment(unit="request"),
    "cluster": experiment(unit="cluster", policy="fixed", metrics=[REVENUE]),
}


def withdraw(service, name, user_id=None, asked_ago=1, **ids):
    body = {"experiment": name, "user_id": user_id, "asked_ago": asked_ago, **ids}
    return service.post("/withdraw", body)["status"]


@pytest.mark.parametrize("unit", ["user", "session"])
def test_a_withdrawn_unit_leaves_every_table_with_its_rewards(service, unit):
    for person, tip in (("stays", 3), ("leaves", 50)):
        ids = {f"{unit}_id": person}
        service.assign(unit, segments=["keen"], **ids)
        service.reward(unit, **ids)
        service.reward(unit, metric="tip", value=tip, event_id=1, **ids)
    assert [withdraw(service, unit, **ids) for _ in range(2)] == ["withdrawn"] * 2
    assert service.assign(unit, **ids)["status"] == "excluded"
    assert service.reward(unit, **ids) == {"status": "unassigned", "arms": {}}
    for segment in ({}, {"segment": "keen"}):
        for metric, total in (("click", 1), ("tip", 3)):
            report = service.report(unit, metric=metric, **segment)
            (arm,), checks = report["arms"], report["checks"]
            assert (arm["units"], arm["conversions"], arm["total"]) == (1, 1, total)
            assert (checks["withdrawn_units"], checks["unassigned_rewards"]) == (1, 0)
            assert checks["capped_share"] == 0
    assert service.admin("GET", f"/experiments/{unit}/units").text.count("\n") == 2


def test_an_assignment_that_comes_after_its_withdrawal_enrols_nobody(service):
    assert withdraw(service, "barred", "slow") == "withdrawn"
    assert service.assign("barred", "slow")["status"] == "excluded"
    assert service.reward(None, "slow", metric="click")["status"] == "unassigned"
    report = service.report("barred")
    assert report["units"] == report["checks"]["unmatched_rewards"] == 0
    erased = service.admin("POST", "/forget", json={"user_id": "slow"}).json()
    assert erased == {"experiments": ["barred"]}
    assert service.assign("barred", "slow")["status"] == "new"


@pytest.mark.parametrize(
    ("entered_ago", "asked_ago", "status"),
    [
        (300, 1, "kept"),
        (300, 300, "withdrawn"),
        (0, 200_000, "withdrawn"),
        (90_000, 90_000, "kept"),
    ],
)
def test_only_the_call_that_enrolled_a_unit_can_be_taken_back(
    service, shared_store, entered_ago, asked_ago, status
):
    user = f"{entered_ago}-{asked_ago}"
    age_unit(shared_store, "old", service.assign("old", user)["assignment_id"], entered_ago)
    assert withdraw(service, "old", user, asked_ago) == status
    assert (service.assign("old", user)["status"] == "returning") == (status == "kept")


def test_a_buyer_a_cluster_and_a_request_without_its_id_are_kept(service):
    service.assign("paid", "buyer")
    service.reward("paid", "buyer", metric="revenue", value=5, event_id=1)
    assert withdraw(service, "paid", "buyer") == "kept"
    assert service.assign("cluster", cluster_id="c")["unit"] == "cluster"
    assert withdraw(service, "cluster", cluster_id="c") == "kept"
    unit = service.assign("request")["assignment_id"]
    assert withdraw(service, "request") == "kept"
    assert withdraw(service, "request", assignment_id=unit) == "withdrawn"
    assert [service.report(name)["units"] for name in ("paid", "cluster", "request")] == [1, 1, 0]


def test_a_login_carries_the_bar(service):
    withdraw(service, "login", "anon-1")
    service.assign("login", "account-1", previous_id="anon-1", enroll=False)
    service.assign("login", "anon-2")
    withdraw(service, "login", "account-2", previous_id="anon-2")
    withdraw(service, "login", "account-3", previous_id="anon-3")
    everyone = [f"{kind}-{number}" for kind in ("anon", "account") for number in (1, 2, 3)]
    assert {a["status"] for a in service.assign_all("login", everyone).values()} == {"excluded"}
    assert service.report("login")["units"] == 0
    assert service.assign("login", "second-account", previous_id="anon-1")["status"] == "new"


def test_a_batch_answers_in_order_and_a_bad_item_fails_alone(service):
    service.assign_all("batch", users(1000))
    items = [{"experiment": "batch", "user_id": user, "asked_ago": 60} for user in users(998)]
    *good, unnamed, untimed = service.batch(
        "/withdraw", [*items, items[0] | {"user_id": None}, {"experiment": "batch"}]
    )
    assert good == [{"status": "withdrawn"}] * 998
    assert unnamed == {"detail": "'batch' needs a user_id or an assignment_id."}
    assert untimed == {"detail": "asked_ago is required."}
    assert service.report("batch")["units"] == 2
