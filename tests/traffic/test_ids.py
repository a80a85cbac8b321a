"""Ids that a program has lost, ids that do not match, and the seed."""

import hashlib

import pytest

from banditd.store.layout import UNIT, hash_key
from banditd.traffic.hashing import unit_key
from harness.builders import REVENUE, experiment, users
from harness.time_travel import keys_of

EXPERIMENTS = {
    "e": experiment(metrics=["click", REVENUE]),
    "seeded": experiment(seed="second-try"),
    "mismatched": experiment(metrics=["order"]),
    "by-session": experiment(metrics=["order"], unit="session"),
    "niche": experiment(metrics=["signup"]),
}
ZERO = "00000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize(
    "lost", ["None", "NaN", "NULL", " null\n", "[object Object]", " ", "<nil>", "nil", ZERO]
)
def test_a_lost_id_is_refused_in_every_field(service, lost):
    visit = {"experiment": "e", "user_id": f"with-{lost}"}
    others = [visit | {field: lost} for field in ("previous_id", "session_id", "cluster_id")]
    order = {"experiment": "e", "user_id": "u", "metric": "revenue", "value": 1}
    answers = [
        *service.batch("/assign", [{"experiment": "e", "user_id": lost}]),
        *service.batch("/withdraw", [{"experiment": "e", "user_id": lost, "asked_ago": 1}]),
        *service.batch("/reward", [{"user_id": lost, "metric": "click"}]),
        *service.batch("/reward", [order | {"event_id": lost}]),
        *service.batch("/reward", [order | {"event_id": 1, "user_id": lost}]),
        *service.batch("/reward", [{"user_id": lost, "session_id": "s", "metric": "click"}]),
        *service.batch("/assign", others),
        *service.batch("/reward", others),
        service.admin("POST", "/forget", json={"user_id": lost}).json(),
        service.admin("POST", "/forget", json={"user_id": lost, "session_id": "s"}).json(),
    ]
    assert all("what a missing id looks like" in answer["detail"] for answer in answers)
    assert service.post("/assign", visit | {"previous_id": None})["status"] == "new"


@pytest.mark.parametrize("user", [0, "00", "nancy", "null@mail.example", "Nils", ZERO[:-1] + "1"])
def test_an_id_that_only_resembles_one_is_a_person(service, user):
    assert service.assign("e", user)["status"] == "new"


def test_a_lost_id_that_an_older_release_enrolled_can_be_forgotten(service, shared_store):
    unit = unit_key("e", "None")
    units = hash_key(keys_of(shared_store, "e").lasting_units, unit)
    shared_store.client.hset(units, unit, bytes(UNIT.itemsize))
    assert service.admin("POST", "/forget", json={"user_id": "None"}).json()["experiments"] == ["e"]
    assert not shared_store.client.hexists(units, unit)


def test_a_seed_goes_into_the_digest(service):
    for user, answer in service.assign_all("seeded", users(20)).items():
        digest = hashlib.sha256(f"seeded:second-try:{user}".encode()).digest()
        assert answer["assignment_id"] == digest[16:24].hex()
        assert answer["arm"] == "ab"[digest[0] >> 7]
    assert service.reward("seeded", "u0")["status"] == "recorded"
    assert "seeded" in service.admin("POST", "/forget", json={"user_id": "u0"}).text


def test_a_webhook_with_other_ids_is_pointed_out(service):
    service.assign_all("mismatched", users(600))
    service.batch("/assign", [{"experiment": "by-session", "session_id": s} for s in users(600)])
    service.reward_all(None, users(60, "customer-"), metric="order")
    for name, field in (("mismatched", "user_id"), ("by-session", "session_id")):
        checks = service.report(name)["checks"]
        assert (checks["matched_rewards"], checks["unmatched_rewards"]) == (0, 60)
        assert f"the same {field}" in checks["id_mismatch"]
    metrics = service.admin("GET", "/metrics").text
    assert 'banditd_unmatched_rewards_total{metric="order"} 60.0' in metrics


def test_buyers_who_are_in_no_experiment_raise_no_hint(service):
    service.reward_all(None, users(1000, "elsewhere-"), metric="signup")
    assert service.report("niche")["checks"]["id_mismatch"] is None
    service.assign_all("niche", users(600))
    service.reward_all(None, users(3), metric="signup")
    checks = service.report("niche")["checks"]
    assert (checks["matched_rewards"], checks["unmatched_rewards"]) == (3, 1000)
    assert checks["id_mismatch"] is None
