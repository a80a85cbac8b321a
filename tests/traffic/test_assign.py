import hashlib
import time
from collections import Counter

import pytest
from scipy.stats import binomtest

from harness.builders import REVENUE, experiment, users
from harness.servers import eventually
from harness.time_travel import prefix_of

PLAIN = ["sticky", "numbers", "forced", "preview", "ordered", "private"]
EXPERIMENTS = {name: experiment() for name in PLAIN} | {
    "payloads": experiment(arms=[{"name": "a", "payload": {"text": "<b>ü</b>", "n": [1, 1.0]}}]),
    "pinned": experiment(arms=[{"name": "a", "share": 0.1}, "b", "c"]),
    "sessions": experiment(unit="session"),
    "requests": experiment(unit="request"),
    "brief": experiment(unit="request", window="1s", metrics=[REVENUE]),
    "s": experiment(unit="session", window="1s"),
    "u": experiment(window="1s"),
    "segments": experiment(segments=["keen", "new"]),
    "ramped": experiment(traffic=0.1, control="b", policy="fixed"),
    "left": experiment(layer={"name": "page", "to": 0.3}),
    "right": experiment(layer={"name": "page", "from": 0.3}),
}


def test_a_user_keeps_one_arm_and_counts_once(service):
    first = service.assign("sticky", "u1")
    assert first == {
        "experiment": "sticky",
        "arm": "a" if hashlib.sha256(b"sticky:u1").digest()[0] < 128 else "b",
        "payload": None,
        "status": "new",
        "probability": 0.5,
        "assignment_id": hashlib.sha256(b"sticky:u1").hexdigest()[32:48],
    }
    assert service.assign("sticky", "u1") == first | {"status": "returning"}
    assert service.report("sticky")["units"] == 1


def test_an_integer_id_is_its_digits(service):
    assert service.assign("numbers", 42)["status"] == "new"
    assert service.assign("numbers", "42")["status"] == "returning"


def test_the_payload_comes_back_as_configured(service):
    payload = service.assign("payloads", "u1")["payload"]
    assert repr(payload) == repr({"text": "<b>ü</b>", "n": [1, 1.0]})


def test_a_forced_arm_changes_no_count_and_no_stored_arm(service, shared_store):
    stored = service.assign("forced", "enrolled")["arm"]
    other = "b" if stored == "a" else "a"
    before = shared_store.contents()
    for user in ("enrolled", "stranger"):
        answer = service.assign("forced", user, force=other)
        assert (answer["arm"], answer["status"]) == (other, "forced")
        assert answer["probability"] is answer["assignment_id"] is None
    assert shared_store.contents() == before
    assert service.assign("forced", "enrolled")["arm"] == stored


def test_a_preview_shows_what_enrolling_would_give(service):
    previews = service.assign_all("preview", users(50), enroll=False)
    assert {(p["status"], p["assignment_id"]) for p in previews.values()} == {("preview", None)}
    assert service.report("preview")["units"] == 0
    for user, answer in service.assign_all("preview", users(50)).items():
        assert (answer["status"], answer["arm"]) == ("new", previews[user]["arm"])
    assert service.assign("preview", "u0", enroll=False)["status"] == "returning"


def test_a_pinned_arm_gets_its_share(service):
    answers = service.assign_all("pinned", users(5000)).values()
    assert {(a["arm"], a["probability"]) for a in answers} == {("a", 0.1), ("b", 0.45), ("c", 0.45)}
    assert service.arms("pinned", "units") == Counter(answer["arm"] for answer in answers)
    assert binomtest(service.arms("pinned", "units")["a"], 5000, 0.1).pvalue > 0.001


def test_a_session_experiment_goes_by_the_session(service):
    visits = [("u1", "s1"), ("u2", "s1"), ("u1", "s2")]
    statuses = [service.assign("sessions", user, session_id=s)["status"] for user, s in visits]
    assert statuses == ["new", "returning", "new"]


def test_every_request_is_a_unit_of_its_own(service):
    answers = [service.assign("requests", "same-user") for _ in range(20)]
    assert len({answer["assignment_id"] for answer in answers}) == 20
    assert service.report("requests")["units"] == 20
    receipt = service.reward("requests", assignment_id=answers[0]["assignment_id"])
    assert receipt == {"status": "recorded", "arms": {"requests": answers[0]["arm"]}}


def test_request_units_expire_and_their_counts_stay(service, shared_store):
    generations, recorded = set(), []

    def stored():
        return shared_store.client.keys(prefix_of(shared_store, "brief") + "[ue][01]:*")

    def buy_in_both_generations():
        unit, started = service.assign("brief")["assignment_id"], time.monotonic()
        time.sleep(0.2)
        status = service.reward("brief", assignment_id=unit, value=2, event_id=1)["status"]
        if status == "recorded":
            recorded.append(unit)
        else:  # only a busy machine outlasts the window, and then this goes on for longer
            assert time.monotonic() - started > 0.5
        generations.update(key.split(b":")[2] for key in stored())
        return generations == {b"u0", b"u1", b"e0", b"e1"}

    eventually(buy_in_both_generations)
    units = service.report("brief")["units"]
    eventually(lambda: not stored())
    again = service.reward("brief", assignment_id=recorded[-1], value=2, event_id=2)
    assert again["status"] == "unassigned"
    assert service.report("brief")["units"] == units >= len(recorded)
    assert sum(service.arms("brief", "total").values()) == 2 * len(recorded)


def test_sessions_are_kept_for_a_day_at_least_and_users_for_good(service, shared_store):
    store = shared_store
    service.assign("s", session_id="s1")
    service.assign("u", "u1")
    (session,) = store.client.keys(prefix_of(store, "s") + "u[01]:*")
    (user,) = store.client.keys(prefix_of(store, "u") + "u:*")
    assert 86_390 < store.client.ttl(session) <= 2 * 86_401
    assert store.client.ttl(user) == -1


def test_segments_are_recorded_at_enrolment_only(service):
    service.assign("segments", "u1", segments=["keen", "keen", "not-declared"])
    service.assign("segments", "u2", segments=["keen", "new"])
    service.assign("segments", "u3")
    service.assign("segments", "u3", segments=["new"])
    service.reward_all("segments", ["u1", "u3"])
    for segment, units, conversions in (("keen", 2, 1), ("new", 1, 0)):
        assert service.report("segments", segment=segment)["units"] == units
        assert sum(service.arms("segments", "conversions", segment=segment).values()) == conversions


def test_units_outside_the_traffic_see_the_control_and_are_not_counted(service):
    answers = service.assign_all("ramped", users(10_000)).values()
    seen = Counter((answer["status"], answer["arm"]) for answer in answers)
    assert set(seen) == {("excluded", "b"), ("new", "a"), ("new", "b")}
    entered = service.report("ramped")["units"]
    assert entered == 10_000 - seen["excluded", "b"]
    assert binomtest(entered, 10_000, 0.1).pvalue > 0.001
    assert binomtest(seen["new", "a"], entered).pvalue > 0.001


def test_experiments_in_one_layer_divide_the_units(service):
    left, right = (
        {user for user, a in service.assign_all(name, users(2000)).items() if a["status"] == "new"}
        for name in ("left", "right")
    )
    assert left ^ right == set(users(2000))
    assert binomtest(len(left), 2000, 0.3).pvalue > 0.001


def test_a_batch_answers_in_order_and_a_bad_item_fails_alone(service):
    good = {"experiment": "ordered", "user_id": "u1"}
    items = [good, {"experiment": "nope", "user_id": "u1"}, 7, good | {"x": 1}, good]
    answers = service.batch("/assign", items)
    assert [answer.get("status") or answer for answer in answers] == [
        "new",
        {"detail": "There is no experiment 'nope'."},
        {"detail": "The request must be a JSON object."},
        {"detail": "The request has an unknown field, 'x'."},
        "returning",
    ]
    assert service.post("/assign/batch", {"items": []}) == {"items": []}


@pytest.mark.parametrize("user", ["person@mail.example", "line\r\nbreak\0", "{tag}:*", "🙂" * 256])
def test_any_text_is_an_id_and_redis_never_holds_it(service, shared_store, user):
    statuses = [service.assign("private", user)["status"] for _ in range(2)]
    assert statuses == ["new", "returning"]
    hashes = shared_store.client.keys("*}:u:*")
    assert hashes
    for key in hashes[:500]:
        assert {(len(k), len(v)) for k, v in shared_store.client.hgetall(key).items()} == {(8, 13)}
    assert not any(user.encode() in key for key in shared_store.client.scan_iter(count=9999))
