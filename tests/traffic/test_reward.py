import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import pytest
from pytest import approx

from banditd.errors import InvalidError, UnavailableError
from banditd.redis_client.client import RedisSettings
from banditd.worker.worker import Worker
from harness.builders import REVENUE, experiment, users
from harness.servers import eventually
from harness.time_travel import age_unit, pass_time

EXPERIMENTS = {name: experiment() for name in ("once", "zero", "unknown", "batch")} | {
    "shop": experiment(arms=["a"], metrics=["order", REVENUE]),
    "capped": experiment(arms=["a"], metrics=[REVENUE]),
    "tiny": experiment(metrics=[REVENUE]),
    "brief": experiment(window="1h"),
    "second": experiment(metrics=["view", "click"], primary="click"),
    "all-1": experiment(metrics=["signup"]),
    "all-2": experiment(metrics=["other", "signup"]),
    "all-by-session": experiment(metrics=["signup"], unit="session"),
    "all-not-entered": experiment(metrics=["signup"]),
    "priors": experiment(
        arms=["a", {"name": "b", "prior": {"mean": 0.06, "sd": 0.02}}],
        prior={"alpha": 5, "beta": 95},
        metrics=["first", "second"],
    ),
    "empty": experiment(),
    "unused-arm": experiment(
        arms=["a", "b", "c"], policy={"name": "fixed", "weights": {"a": 1, "b": 1, "c": 0}}
    ),
    "lower": experiment(policy="fixed", metrics=[{"name": "leave", "better": "lower"}]),
}


def total(service, name, field, **params):
    return sum(service.arms(name, field, **params).values())


def test_a_conversion_counts_once_for_the_stored_arm(service):
    arm = service.assign("once", "u1")["arm"]
    assert service.reward("once", "u1") == {"status": "recorded", "arms": {"once": arm}}
    assert service.reward("once", "u1") == {"status": "duplicate", "arms": {"once": arm}}
    assert service.arms("once", "conversions") == {"a": 0, "b": 0} | {arm: 1}


def test_a_value_of_zero_changes_nothing(service, shared_store):
    service.assign("zero", "u1")
    before = shared_store.contents()
    service.reward_all("zero", ["u1", "stranger"], value=0)
    assert shared_store.contents() == before
    assert service.reward("zero", "u1", value=1)["status"] == "recorded"


def test_an_unknown_user_changes_no_count_and_is_tallied(service):
    service.assign("unknown", "forced", force="b")
    for user in ("stranger", "forced"):
        assert service.reward("unknown", user) == {"status": "unassigned", "arms": {}}
    report = service.report("unknown")
    assert (report["units"], total(service, "unknown", "conversions")) == (0, 0)
    assert report["checks"]["unassigned_rewards"] == 2


def test_a_sum_counts_each_event_of_a_unit_once(service):
    service.assign_all("shop", ["u1", "u2", "u3"])
    orders = [
        ("u1", "o1", 10),
        ("u1", "o2", 5.5),
        ("u1", "o1", 99),
        ("u2", "o1", 1),
        ("u3", "o", 0),
    ]
    statuses = [
        service.reward("shop", user, metric="revenue", event_id=event, value=value)["status"]
        for user, event, value in orders
    ]
    assert statuses == ["recorded", "recorded", "duplicate", "recorded", "recorded"]
    (arm,) = service.report("shop", metric="revenue")["arms"]
    assert (arm["total"], arm["conversions"], arm["observed_rate"]) == (16.5, 2, 5.5)
    assert arm["alpha"] is arm["beta"] is None
    assert total(service, "shop", "conversions") == 0


def test_a_value_above_the_max_counts_as_the_max(service):
    service.assign("capped", "u1")
    for event, value in (("big", 1e300), ("big", 1e300), ("exact", 100)):
        service.reward("capped", "u1", event_id=event, value=value)
    assert total(service, "capped", "total") == 200
    assert service.report("capped")["checks"]["capped_rewards"] == 1


def test_a_vanishingly_small_value_counts_as_zero(service):
    service.assign("tiny", "u1")
    assert service.reward("tiny", "u1", event_id=1, value=1e-200)["status"] == "recorded"
    assert total(service, "tiny", "conversions") == 0


def test_a_reward_after_the_window_is_late(service, shared_store):
    arms = service.assign_all("brief", ["prompt", "slow"])
    assert service.reward("brief", "prompt")["status"] == "recorded"
    assert service.report("brief")["pending_units"] == 2
    for answer in arms.values():
        age_unit(shared_store, "brief", answer["assignment_id"], 3601)
    pass_time(shared_store, "brief", 3601)
    assert service.reward("brief", "slow") == {
        "status": "late",
        "arms": {"brief": arms["slow"]["arm"]},
    }
    assert service.reward("brief", "prompt")["status"] == "duplicate"
    assert total(service, "brief", "conversions") == 1
    assert service.report("brief")["checks"]["late_rewards"] == 1
    eventually(lambda: service.report("brief")["pending_units"] == 0)


def test_the_metric_defaults_to_the_primary_one(service):
    service.assign("second", "u1")
    service.reward("second", "u1")
    assert total(service, "second", "conversions", metric="click") == 1
    assert total(service, "second", "conversions", metric="view") == 0
    assert not service.report("second")["exploratory"]
    assert service.report("second", metric="view")["exploratory"]


def test_one_reward_credits_all_the_experiments_of_a_user(service):
    ids = {"user_id": "u1", "session_id": "s1"}
    arms = {
        name: service.assign(name, **ids)["arm"] for name in ("all-1", "all-2", "all-by-session")
    }
    service.reward("all-1", **ids)
    assert service.reward(None, metric="signup", **ids) == {"status": "recorded", "arms": arms}
    assert service.reward(None, metric="signup", **ids) == {"status": "duplicate", "arms": arms}
    assert [total(service, name, "conversions", metric="signup") for name in arms] == [1, 1, 1]
    assert service.report("all-not-entered")["checks"]["unassigned_rewards"] == 0
    assert service.reward(None, "u1", metric="in-no-experiment")["status"] == "unassigned"


def test_a_batch_answers_in_order_and_a_bad_item_fails_alone(service):
    service.assign("batch", "u1")
    good = {"experiment": "batch", "user_id": "u1"}
    answers = service.batch("/reward", [good | {"value": -1}, good, good, good | {"user_id": "u2"}])
    assert [answer.get("status") or answer for answer in answers] == [
        {"detail": "'conversion' is a binary metric, so value must be 1 or 0."},
        "recorded",
        "duplicate",
        "unassigned",
    ]


def test_the_beta_counts_start_from_the_priors_of_the_primary_metric(service):
    service.assign_all("priors", users(10))
    service.reward_all("priors", users(4))
    for arm, prior in zip(service.report("priors")["arms"], [(5, 95), (8.4, 131.6)], strict=True):
        assert arm["alpha"] == approx(prior[0] + arm["conversions"])
        assert arm["beta"] == approx(prior[1] + arm["units"] - arm["conversions"])
        assert arm["rate"] == approx(arm["alpha"] / (arm["alpha"] + arm["beta"]))
    assert service.arms("priors", "alpha", metric="second") == {"a": 1, "b": 1}


@pytest.mark.parametrize("field", ["observed_rate", "rate", "probability_best"])
def test_what_cannot_be_computed_yet_is_null(service, field):
    assert service.arms("empty", field) == {"a": None, "b": None}


def test_an_arm_that_nobody_saw_is_not_called_the_best(service):
    service.assign_all("unused-arm", users(200))
    service.reward_all("unused-arm", users(10))
    chances = service.arms("unused-arm", "probability_best")
    assert (chances["a"] + chances["b"], chances["c"]) == (approx(1), None)


def test_the_best_arm_is_the_lowest_when_lower_is_better(service):
    answers = service.assign_all("lower", users(200))
    service.reward_all("lower", [user for user, a in answers.items() if a["arm"] == "a"][:40])
    assert service.arms("lower", "probability_best")["b"] > 0.999


def test_large_batches_to_all_experiments_let_others_pass_and_have_a_limit(serve, store):
    def send(items):
        return service.http.post("/reward/batch", json={"items": items}).status_code

    service = serve({f"e{number}": experiment() for number in range(100)})
    service.assign_all("e99", users(1000))
    service.assign("e99", "browser")
    items = [{"user_id": user, "metric": "conversion"} for user in users(1000)]
    store.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(11) as pool:
        batches = [pool.submit(send, items) for _ in range(11)]
        refused = next(as_completed(batches))
        store.process.send_signal(signal.SIGCONT)
        assert service.reward(None, "browser", metric="conversion")["status"] == "recorded"
        assert sum(batch.done() for batch in batches) < 8
    assert refused.result() == 503
    assert sum(batch.result() == 200 for batch in batches) == 10
    assert total(service, "e99", "conversions") == 1001


def test_a_worker_that_missed_a_change_asks_for_the_request_again(serve, store):
    """It runs in this process and without its loops, so it cannot catch up first."""

    def change(**keys):
        admin.put_config({})
        admin.admin("DELETE", "/experiments/e")
        admin.put_config({"e": experiment(metrics=["new"], **keys)})
        admin.assign("e", "u1")

    async def refused(pending):
        with pytest.raises(UnavailableError, match="has just changed"):
            await pending

    async def ask_with_the_old_config():
        stale = Worker(RedisSettings(store.url, timeout=10, replicas=0), None)
        await stale.serve_changes()
        reward = partial(stale.rewarder.reward, from_server=True)
        user = {"experiment": "e", "user_id": "u1"}
        change()
        await refused(reward(user | {"metric": "old"}))
        with pytest.raises(InvalidError, match="has no metric 'old'"):
            await reward(user | {"metric": "old"})
        assert total(admin, "e", "conversions") == 0
        change(seed="rerun")
        await asyncio.gather(
            refused(reward(user)), refused(stale.assigner.withdraw(user | {"asked_ago": 1}))
        )
        assert (await reward(user))["status"] == "recorded"
        await stale.catalog.redis.close()

    admin = serve()
    admin.put_config({"e": experiment(metrics=["old"])})
    asyncio.run(ask_with_the_old_config())
