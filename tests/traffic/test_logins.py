"""One person is one unit."""

from collections import Counter

import pytest
from scipy.stats import binomtest

from banditd.store.layout import hash_key
from banditd.traffic.hashing import layer_position, unit_key
from harness.builders import REVENUE, experiment, users
from harness.time_travel import keys_of

PLAIN = ["shared", "shared-unseen", "chains", "devices", "at-once", "forgotten", "dangling", "old"]
EXPERIMENTS = {name: experiment(policy="fixed", metrics=["click", REVENUE]) for name in PLAIN} | {
    "left": experiment(layer={"name": "page", "to": 0.5}),
    "right": experiment(layer={"name": "page", "from": 0.5}),
}


def forget(service, user):
    return service.admin("POST", "/forget", json={"user_id": user}).json()["experiments"]


def id_in(side, prefix):
    is_left = side == "left"
    return next(u for u in users(99, prefix) if (layer_position("page", u) < 0.5) == is_left)


@pytest.mark.parametrize("name", ["shared", "shared-unseen"])
def test_an_anonymous_id_belongs_to_the_first_account_that_claims_it(service, name):
    if name == "shared":
        service.assign(name, "kiosk")
    answers = service.assign_all(name, users(900), previous_id="kiosk")
    assert len({answer["assignment_id"] for answer in answers.values()}) == 900
    assert service.assign(name, "kiosk")["assignment_id"] == answers["u0"]["assignment_id"]
    assert binomtest(Counter(a["arm"] for a in answers.values())["a"], 900).pvalue > 0.001
    service.reward_all(name, users(50), previous_id="kiosk")
    assert service.report(name)["units"] == 900
    assert sum(service.arms(name, "conversions").values()) == 50


def test_nobody_is_linked_through_the_id_of_another_account(service):
    service.assign("chains", "visitor")
    service.assign("chains", "linked", previous_id="visitor")
    service.assign("chains", "direct", previous_id="never-enrolled")
    for account in ("linked", "direct"):
        assert service.assign("chains", f"after-{account}", previous_id=account)["status"] == "new"


def test_someone_who_saw_two_arms_is_tallied_once(service):
    people, seen = users(40), []
    for device in ("phone", "laptop", "tablet"):
        answers = service.assign_all("devices", [f"{device}-{person}" for person in people])
        seen.append([answer["arm"] for answer in answers.values()])
    for device in ("phone", "laptop", "tablet") * 2:
        logins = [
            {"experiment": "devices", "user_id": person, "previous_id": f"{device}-{person}"}
            for person in people
        ]
        assert [answer["arm"] for answer in service.batch("/assign", logins)] == seen[0]
    in_two_arms = sum(len(set(arms)) > 1 for arms in zip(*seen, strict=True))
    assert service.report("devices")["checks"]["in_two_arms"] == in_two_arms > 0


def test_a_visit_and_its_login_are_one_unit_in_either_order(service):
    for person in users(10):
        visit = {"experiment": "at-once", "user_id": f"anon-{person}"}
        login = {"experiment": "at-once", "user_id": person, "previous_id": visit["user_id"]}
        preview = service.post("/assign", login | {"enroll": False})
        answers = service.batch("/assign", [visit, login] if person < "u5" else [login, visit])
        assert len({answer["assignment_id"] for answer in answers}) == 1
        assert {answer["arm"] for answer in answers} == {preview["arm"]}
    assert service.report("at-once")["units"] == 10


@pytest.mark.parametrize("enrolled_first", [True, False])
@pytest.mark.parametrize("forgotten", ["account", "anon"])
def test_forgetting_either_id_leaves_no_trace_and_the_next_login_links(
    service, shared_store, enrolled_first, forgotten
):
    if enrolled_first:
        service.assign("forgotten", "anon")
    service.assign("forgotten", "account", previous_id="anon")
    service.reward("forgotten", "account", metric="revenue", value=500, event_id="order")
    assert forget(service, forgotten) == ["forgotten"]
    prefix = keys_of(shared_store, "forgotten").header.removesuffix(b"head")
    assert shared_store.client.keys(prefix + b"[uec]:*") == []

    again = service.assign("forgotten", "new-anon")
    login = service.assign("forgotten", "account", previous_id="new-anon")
    assert login == again | {"status": "returning"}
    forget(service, "account")


@pytest.mark.parametrize("comes_with", ["new-device", "same-device", None])
def test_an_alias_that_an_older_release_left_dangling_is_replaced(
    service, shared_store, comes_with
):
    account, gone = f"account-{comes_with}", unit_key("dangling", "same-device")
    key = unit_key("dangling", account)
    aliases = hash_key(keys_of(shared_store, "dangling").lasting_units, key)
    shared_store.client.hset(aliases, key, gone)
    expected = service.assign("dangling", comes_with) if comes_with == "new-device" else None
    answer = service.assign("dangling", account, previous_id=comes_with)
    assert answer["assignment_id"] == (expected["assignment_id"] if expected else key.hex())
    assert service.assign("dangling", account) == answer | {"status": "returning"}
    forget(service, account)


def test_a_link_of_an_older_release_becomes_a_claim(service, shared_store):
    unit = service.assign("old", "anon")["assignment_id"]
    key = unit_key("old", "account")
    aliases = hash_key(keys_of(shared_store, "old").lasting_units, key)
    shared_store.client.hset(aliases, key, bytes.fromhex(unit))
    assert service.assign("old", "account", previous_id="anon")["assignment_id"] == unit
    assert service.assign("old", "other", previous_id="anon")["status"] == "new"


@pytest.mark.parametrize("logs_in_at", ["left", "right"])
def test_a_login_keeps_a_person_in_one_experiment_of_a_layer(service, logs_in_at):
    anonymous, account = id_in("left", f"anon-{logs_in_at}"), id_in("right", logs_in_at)
    first = service.assign("left", anonymous)
    expected = {"left": "returning", "right": "excluded"}
    login = service.assign(logs_in_at, account, previous_id=anonymous)
    assert login["status"] == expected[logs_in_at]
    assert {name: service.assign(name, account)["status"] for name in expected} == expected
    assert service.reward(None, account, metric="conversion")["arms"] == {"left": first["arm"]}


def test_an_account_in_a_layer_keeps_its_anonymous_id_out_of_the_others(service):
    anonymous, account = id_in("left", "browser"), id_in("right", "member")
    for status in ("new", "returning", "returning"):
        assert service.assign("right", account, previous_id=anonymous)["status"] == status
        assert service.assign("left", anonymous)["status"] == "excluded"
    other = id_in("right", "guest")
    assert service.assign("right", other, previous_id=anonymous)["status"] == "new"
