import hmac
import json
import signal
from base64 import b64encode

import pytest

from harness.builders import experiment, users, visit
from harness.servers import eventually
from harness.time_travel import pass_time, prefix_of
from harness.webhooks import Receiver

DAY = 86_400
KEY = b"0123456789abcdef01234567"
B_WINS = {"a": 0.1, "b": 0.3}


def guarded(guardrail, better="lower"):
    churn = {"name": "churn", "better": better, "guardrail": guardrail}
    return experiment(arms=["a", "b", "c"], policy="fixed", metrics=["click", churn])


@pytest.fixture
def receiver(stack):
    return stack.enter_context(Receiver())


def notifying(receiver):
    secret = f"whsec_{b64encode(KEY).decode()}"
    return {"BANDITD_NOTIFY_URL": receiver.url, "BANDITD_NOTIFY_SECRET": secret}


def told(service, **params):
    return [(each["type"], each["arm"]) for each in service.get("/events", **params)["events"]]


def test_one_put_runs_ends_ships_tells_and_goes_away_whatever_is_killed(serve, store, receiver):
    first, second = (serve(environment=notifying(receiver)) for _ in range(2))
    end = {"after": "6s", "delete_after": "5s"}
    assert first.edit("PUT", "e", experiment(window="3s", policy="fixed", end=end)).is_success
    prefix = prefix_of(store, "e")
    visit(first, "e", users(1000), B_WINS)
    first.stop(signal.SIGKILL)
    assert second.report("e")["units"] == 1000

    eventually(lambda: second.assign("e", "late", enroll=False)["status"] == "winner")
    report = second.report("e")
    assert (report["status"], report["winner"]) == ("ended", "b")
    assert second.assign("e", "u0")["arm"] == "b"
    eventually(lambda: not store.client.keys(prefix + "*"))
    assert second.edit("GET", "e").status_code == 404
    assert told(second) == [("recommendation", "b"), ("ended", "b")]
    assert eventually(lambda: receiver.events[1:]) == second.get("/events")["events"][1:]
    assert second.get("/impact")["groups"][0]["shipped"] == 1
    for headers, body in receiver.taken:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"


def test_an_end_is_decided_once_and_outlasts_restarts_and_the_same_config(serve, store):
    planned = experiment(policy="fixed", end={"after": "7d"})
    service, other = serve({"e": planned}, workers=2), serve()
    visit(service, "e", users(1000), B_WINS)
    pass_time(store, "e", 8 * DAY)
    for each in (service, other):
        each.report("e")
    eventually(lambda: service.report("e")["status"] == "ended")

    service.stop()
    service.serve()
    assert not service.reconfigure({"e": planned | {"description": "Done"}})
    (listed,) = service.get("/experiments")["experiments"]
    assert listed["recommendation"] == service.report("e")["recommendation"]
    assert (listed["status"], listed["recommendation"]["arm"]) == ("ended", "b")
    assert told(service) == [("recommendation", "b"), ("ended", "b")]
    assert told(service, after=service.get("/events")["events"][0]["id"]) == [("ended", "b")]
    gauge = 'banditd_recommendation{action="ship",experiment="e"} 1.0'
    assert gauge in service.admin("GET", "/metrics").text

    assert "its end shipped" in service.reconfigure({"e": planned | {"arms": ["a", "c"]}})
    service.write_config({"e": planned | {"winner": "a"}})
    eventually(lambda: service.assign("e", "new")["arm"] == "a")
    service.write_config({"e": planned | {"end": {"after": "30d"}}})
    eventually(lambda: service.assign("e", "new")["status"] == "new")


def test_an_end_at_a_set_time_comes_without_any_unit(serve):
    service = serve()
    service.put_config({"e": experiment(end={"at": "2020-01-01T00:00:00+01:00"})})
    assert eventually(lambda: told(service))[-1] == ("ended", "a")
    assert service.put_config(service.get("/config")["experiments"]).json()["changes"] == []


@pytest.mark.parametrize("cure", [guarded(None), guarded("900%"), guarded("10%", "higher")])
def test_a_harmful_arm_is_stopped_until_its_guardrail_is_changed(serve, store, cure):
    service = serve()
    service.edit("PUT", "e", guarded("10%"))
    answers = service.assign_all("e", users(3000))
    on = {arm: [user for user in answers if answers[user]["arm"] == arm] for arm in "abc"}
    service.reward_all("e", on["a"][:50] + on["b"][:300] + on["c"][:50], metric="churn")
    pass_time(store, "e", 2 * DAY)
    eventually(lambda: service.arms("e", "weight") == {"a": 0.5, "b": 0, "c": 0.5})
    assert service.arms("e", "stopped") == {"a": None, "b": "churn", "c": None}
    own = service.assign("e", on["b"][0])
    assert (own["arm"], own["status"]) == ("a", "retired")
    assert (
        'banditd_arm_stopped{arm="b",experiment="e"} 1.0' in service.admin("GET", "/metrics").text
    )

    assert service.edit("PUT", "e", guarded("5%")).is_success
    assert service.assign("e", on["b"][0])["status"] == "retired"
    assert "arms.b: no longer stopped" in service.edit("PUT", "e", cure).json()["changes"]
    assert service.assign("e", on["b"][0]) == answers[on["b"][0]] | {"status": "returning"}
    assert told(service) == [("arm_stopped", "b")]


def test_a_receiver_that_hangs_or_fails_loses_no_event_and_holds_up_no_page(serve, receiver):
    receiver.answering.clear()
    service = serve(environment=notifying(receiver))
    past = experiment(end={"at": "2020-01-01T00:00:00Z"})
    service.put_config({"e": past, "f": past, "live": experiment()})
    eventually(lambda: receiver.attempts)
    assert service.assign("live", "u1")["status"] == "new"
    receiver.status = 500
    receiver.answering.set()
    eventually(lambda: "BANDITD_NOTIFY_URL" in str(service.get("/readyz")["warnings"]))

    receiver.status = 200
    eventually(lambda: [each["type"] for each in receiver.events].count("ended") == 2)
    assert receiver.events == service.get("/events")["events"]
    eventually(lambda: not service.get("/readyz")["warnings"])
    assert "secret-path" not in service.log


def test_old_events_make_room_only_once_they_are_delivered(serve, store):
    events, old = (
        "banditd:{catalog}:events",
        {"time": 0, "type": "from_a_later_release", "experiment": "x"},
    )
    content = json.dumps(old | {"arm": None, "text": "Old."})
    store.client.zadd(events, {f"{id} {content}": id for id in range(1, 10_021)})
    store.client.hset("banditd:{catalog}:delivery", "done", 5)
    service = serve({"e": experiment(end={"at": "2020-01-01T00:00:00Z"})})
    eventually(lambda: told(service, after=10_020))
    assert service.get("/events", limit=1)["events"][0]["id"] == 6


def test_lost_data_is_announced_and_ships_the_control(serve, store):
    service = serve({"e": experiment(policy="fixed", end={"after": "7d", "ship": "leader"})})
    visit(service, "e", users(1000), B_WINS)
    store.client.hset(prefix_of(store, "e") + "head", "writes", 0)
    assert service.report("e")["recommendation"]["action"] == "investigate"
    eventually(lambda: told(service))
    pass_time(store, "e", 8 * DAY)
    assert eventually(lambda: service.report("e")["winner"]) == "a"
    assert told(service) == [("alarm", None), ("ended", "a")]
    assert "Redis lost" in service.get("/impact")["left_out"][0]["reason"]


def test_a_period_in_the_future_is_moved_back_and_learning_goes_on(serve, store):
    service = serve({"e": experiment()})
    pass_time(store, "e", -DAY)
    visit(service, "e", users(1000), B_WINS)
    eventually(lambda: service.arms("e", "weight")["b"] > 0.6)
    assert '"event":"clock_went_back"' in service.log


def test_an_experiment_that_nobody_enters_is_cleared_away_after_a_month(serve, store):
    service = serve()
    for name, days in (("abandoned", 31), ("waiting", 29)):
        service.edit("PUT", name, experiment(end={"after": "2d", "delete_after": "1d"}))
        pass_time(store, name, days * DAY)
        service.edit("GET", f"{name}/report")
    eventually(lambda: service.edit("GET", "abandoned").status_code == 404)
    assert service.report("waiting")["status"] == "running"


def test_an_ended_experiment_frees_its_slice_and_says_what_overrides_it(serve):
    service, layer = serve(), {"name": "page"}
    service.edit("PUT", "old", experiment(layer=layer, winner="b", end={"at": "2020-01-01T00:00Z"}))
    (event,) = eventually(lambda: service.get("/events")["events"])
    assert event["text"].startswith("old has ended and would ship a, but is set to show b: ")
    assert service.edit("PUT", "next", experiment(layer=layer)).status_code == 201
    assert service.assign("next", "u1")["status"] == "new"
    assert service.edit("PATCH", "old", {"end": {"at": "2099-01-01T00:00Z"}}).status_code == 422
