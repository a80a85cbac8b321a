"""When a reward happened, refunds, and the limits on a sum."""

import json
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest
from pytest import approx

from banditd.traffic.hashing import unit_key
from harness.builders import REVENUE, experiment
from harness.servers import eventually
from harness.time_travel import age_unit, prefix_of

HOUR = 3600
ONE_ARM = ["whale", "many", "huge", "residue"]
EXPERIMENTS = {name: experiment(arms=["a"], metrics=[REVENUE]) for name in ONE_ARM} | {
    "timed": experiment(window="2h", grace="1d"),
    "tips": experiment(metrics=[{"name": "tip", "kind": "sum", "max": 1e12, "source": "any"}]),
    "city": experiment(unit="cluster", policy="fixed", metrics=[REVENUE]),
    "slots": experiment(
        unit="cluster", switch_every="1s", window="1m", policy="fixed", metrics=[REVENUE]
    ),
}


def pay(service, name, values, user="u", first_event=0, **ids):
    items = [
        {"experiment": name, "user_id": user, "value": value, "event_id": event, **ids}
        for event, value in enumerate(values, first_event)
    ]
    return [answer.get("status") or answer["detail"] for answer in service.batch("/reward", items)]


def counted(service, name):
    arms = service.report(name)["arms"]
    return sum(arm["conversions"] for arm in arms), sum(arm["total"] for arm in arms)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda time: time.timestamp(),
        lambda time: int(time.timestamp()),
        lambda time: time.strftime("%Y-%m-%dT%H:%M:%S.123456789Z"),
        lambda time: time.strftime("%Y-%m-%d %H:%M:%Sz"),
        lambda time: time.astimezone(timezone(timedelta(hours=-9.5))).isoformat(),
    ],
)
def test_the_window_goes_by_when_it_happened(service, shared_store, spelled):
    user, now = f"u{id(spelled)}", datetime.now(UTC)
    age_unit(shared_store, "timed", service.assign("timed", user)["assignment_id"], 5 * HOUR)
    statuses = [
        service.reward("timed", user, at=spelled(now - timedelta(hours=hours)))["status"]
        for hours in (6, 2, -50, 4, 6)
    ]
    assert statuses == ["early", "late", "late", "recorded", "duplicate"]


def test_a_clock_that_is_a_little_behind_or_far_ahead_loses_nothing(service):
    service.assign_all("timed", ["behind", "ahead"])
    assert service.reward("timed", "behind", ago=20)["status"] == "recorded"
    assert service.reward("timed", "ahead", at="2999-01-01T00:00Z")["status"] == "recorded"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *(({"at": at}, "with a zone") for at in ("2027-01-01T10:00", "yesterday", True, -1, [])),
        ({"at": float("nan")}, "with a zone"),
        ({"at": 1_800_000_000_000}, "milliseconds"),
        ({"at": 10**400}, "too large"),
        ({"at": 1, "ago": 1}, "not both"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(service, fields, cause):
    body = json.dumps({"experiment": "timed", "user_id": "u", **fields})
    response = service.http.post("/reward", content=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_one_unit_counts_for_ten_times_the_max_at_most(service):
    service.assign("whale", "u")
    pay(service, "whale", [100] * 39 + [200])
    checks = service.report("whale")["checks"]
    assert counted(service, "whale") == (1, 1000)
    assert (checks["capped_rewards"], checks["capped_share"]) == (30, approx(3100 / 4100))
    pay(service, "whale", [-200] + [-100] * 34, first_event=40)
    assert counted(service, "whale") == (1, 500)
    assert service.report("whale")["checks"]["capped_share"] == 0


def test_a_full_refund_leaves_nothing(service):
    service.assign("residue", "u")
    pay(service, "residue", [0.1, 0.2, -0.3])
    assert counted(service, "residue") == (0, 0)
    service.assign("tips", "u")
    pay(service, "tips", [1e8 / 3, 1 / 3, 7e6 / 9, -1e8 / 3, -7e6 / 9, -1 / 3])
    assert counted(service, "tips") == (0, 0)


def test_a_refund_needs_the_server_token(service):
    refund = {"experiment": "tips", "user_id": "nobody", "event_id": 1, "value": -1}
    assert service.http.post("/reward", json=refund).status_code == 401
    assert service.http.post("/reward", json=refund | {"value": 1}).status_code == 200


def test_huge_values_count_as_the_max(service):
    service.assign("huge", "u")
    assert pay(service, "huge", [1.7e308] * 3 + [-1.7e308]) == ["recorded"] * 4
    assert counted(service, "huge") == (1, 200)
    assert service.report("huge")["checks"]["capped_share"] == approx(1)


def test_a_unit_has_a_thousand_events_and_a_cluster_any_number(service):
    service.assign("many", "u")
    refusal = "This unit has reached the limit of 1,000 events on 'revenue'."
    assert pay(service, "many", [0.5] * 1001) == ["recorded"] * 1000 + [refusal]
    assert pay(service, "many", [1, 1, -1], first_event=999) == ["duplicate", refusal, "recorded"]
    assert counted(service, "many") == (1, 499)
    service.assign("city", cluster_id="c")
    assert set(pay(service, "city", [100] * 1001, cluster_id="c")) == {"recorded"}
    assert counted(service, "city") == (1, 100_100)


def test_a_switchback_counts_an_order_once_in_the_slot_where_it_happened(service, shared_store):
    def enter(cluster):
        """Gives the answer, and a time in its slot."""
        answer, now = service.assign("slots", cluster_id=cluster), int(time.time())
        keys = {unit_key("slots", f"{cluster}:{t}").hex(): t for t in range(now - 60, now + 2)}
        return answer, keys[answer["assignment_id"]]

    (first, then), arms = enter("oslo"), {"a", "b"}
    arms.remove(first["arm"])
    _, later = eventually(lambda: (entered := enter("oslo"))[0]["arm"] in arms and entered)
    order = {"cluster_id": "oslo", "value": 10, "event_id": "order"}
    receipts = [service.reward("slots", **order, at=at) for at in (then, later, None)]
    assert [receipt["status"] for receipt in receipts] == ["recorded", "duplicate", "duplicate"]
    assert {receipt["arms"]["slots"] for receipt in receipts} == {first["arm"]}
    assert service.arms("slots", "total") == {first["arm"]: 10, arms.pop(): 0}

    elsewhere = order | {"cluster_id": "bergen", "at": enter("bergen")[1]}
    assert service.reward("slots", **elsewhere)["status"] == "recorded"
    memories = shared_store.client.keys(prefix_of(shared_store, "slots") + "s[01]:*")
    assert min(map(shared_store.client.ttl, memories)) > 7 * 24 * HOUR - 600
    assert set(pay(service, "slots", [1] * 1000, cluster_id="oslo", at=then)) == {"recorded"}
