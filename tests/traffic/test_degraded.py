"""An outage moves nobody."""

from harness.builders import experiment, users
from harness.servers import eventually

DEGRADED = {"status": "degraded", "probability": None, "assignment_id": None}


def test_without_redis_whoever_may_be_enrolled_keeps_their_arm(serve, store):
    changes = {"closed": {"status": "closed"}, "narrowed": {"traffic": 0.1}, "half": {}}
    before = {name: experiment(policy="fixed", traffic=0.5) for name in changes}
    service = serve(before)
    logins = [{"user_id": f"account-{u}", "previous_id": u} for u in users(200, "anon")]
    visits = [*({"user_id": user} for user in users(100)), *logins]
    visits = [visit | {"experiment": name} for name in changes for visit in visits]
    for name in changes:
        service.assign_all(name, users(100, "anon"))
    first = service.batch("/assign", visits)
    assert not service.reconfigure({name: before[name] | changes[name] for name in changes})
    store.stop()

    answers = service.batch("/assign", visits)
    assert {answer["status"] for answer in answers} == {"degraded"}
    for visit, then, now in zip(visits, first, answers, strict=True):
        if then["assignment_id"] or "previous_id" not in visit:
            assert now == then | DEGRADED
    assert 'degraded_total{experiment="closed"} 300.0' in service.admin("GET", "/metrics").text
    withdrawal = {"experiment": "half", "user_id": "u0", "asked_ago": 1}
    assert service.http.post("/withdraw", json=withdrawal).status_code == 503


def test_a_login_that_could_not_be_stored_says_so(serve, store):
    service = serve({"e": experiment(), "shipped": experiment(winner="b")})
    first = service.assign("e", "anon")
    store.client.config_set("maxmemory", 1)
    assert service.assign("e", "account", previous_id="anon", enroll=False) == first | DEGRADED
    assert service.assign("shipped", "account", previous_id="anon")["status"] == "winner"
    shipped = service.assign("shipped", "account", previous_id="anon", enroll=False)
    assert (shipped["status"], shipped["arm"]) == ("degraded", "b")
    store.client.config_set("maxmemory", 0)
    login = {"previous_id": "anon", "enroll": False}
    eventually(lambda: service.assign("e", "account", **login)["status"] == "returning")
    assert service.assign("e", "account") == first | {"status": "returning"}
