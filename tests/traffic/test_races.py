import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from harness.builders import REVENUE, experiment, users
from harness.servers import Banditd

NUMBERS = count()


@pytest.fixture(scope="module")
def fleet(shared_store):
    """The kernel picks a worker for each connection; two services make certain that both race."""
    folder, url = shared_store.folder, shared_store.url
    with Banditd(folder, redis_url=url, workers=2) as pair, Banditd(folder, redis_url=url) as lone:
        yield {"one service with two workers": [pair.serve()], "two services": [pair, lone.serve()]}
        assert "Traceback" not in pair.log + lone.log


@pytest.fixture(params=["one service with two workers", "two services"])
def services(request, fleet):
    return fleet[request.param]


@pytest.fixture
def name(services):
    """Of a new experiment."""
    name = f"race-{next(NUMBERS)}"
    services[0].edit("PUT", name, experiment(metrics=["click", REVENUE])).raise_for_status()
    return name


def race(services, action, racers=50):
    start = threading.Barrier(racers)

    def run(number):
        start.wait()
        return action(services[number % len(services)], number)

    with ThreadPoolExecutor(racers) as pool:
        return list(pool.map(run, range(racers)))


def statuses(answers):
    return Counter(answer["status"] for answer in answers)


def test_racing_visits_and_rewards_count_once(services, name):
    for user in users(5):
        visits = race(services, lambda s, _, user=user: s.assign(name, user))
        assert statuses(visits) == {"new": 1, "returning": 49}
        assert len({(visit["arm"], visit["assignment_id"]) for visit in visits}) == 1
        for fields in ({}, {"metric": "revenue", "value": 3, "event_id": "order"}):
            receipts = race(services, lambda s, _, u=user, f=fields: s.reward(name, u, **f))
            assert statuses(receipts) == {"recorded": 1, "duplicate": 49}
    assert services[0].report(name)["units"] == 5
    assert sum(services[0].arms(name, "conversions").values()) == 5
    assert sum(services[0].arms(name, "total", metric="revenue").values()) == 15


def test_of_racing_accounts_one_gets_the_anonymous_id(services, name):
    kiosk = services[0].assign(name, "kiosk")["assignment_id"]
    logins = race(services, lambda s, number: s.assign(name, f"u{number}", previous_id="kiosk"))
    assert statuses(logins) == {"returning": 1, "new": 49}
    assert [login["assignment_id"] for login in logins].count(kiosk) == 1
    assert services[0].report(name)["units"] == 50


def test_nobody_changes_arm_and_the_counts_add_up_while_the_weights_move(services, name):
    def visit_until_the_weights_have_moved(service, racer):
        seen, highest = {}, 0
        while highest < 0.7:
            assert len(seen) < 200_000, "the weights never moved"
            answers = service.assign_all(name, users(20, f"{racer}-{len(seen)}-"))
            seen |= answers
            highest = max(answer["probability"] for answer in answers.values())
            service.reward_all(name, [u for u, a in answers.items() if a["arm"] == "b"] * 2)
            assert all(arm["conversions"] <= arm["units"] for arm in service.report(name)["arms"])
        return seen

    by_racer = race(services, visit_until_the_weights_have_moved, racers=4)
    first = {user: answer for seen in by_racer for user, answer in seen.items()}
    service = services[-1]
    assert statuses(first.values()) == {"new": len(first)}
    assert service.arms(name, "weight")["b"] > 0.7
    again = service.assign_all(name, list(first))
    assert again == {user: answer | {"status": "returning"} for user, answer in first.items()}
    per_arm = Counter(answer["arm"] for answer in first.values())
    assert service.arms(name, "units") == per_arm
    assert service.arms(name, "conversions") == {"a": 0, "b": per_arm["b"]}


def test_an_experiment_is_served_everywhere_as_soon_as_it_is_made(fleet):
    editor, other = fleet["two services"]
    visit = {"user_id": "u"}
    requests = [
        ("/assign", lambda name: visit | {"experiment": name}, "new"),
        ("/reward", lambda name: visit | {"experiment": name}, "unassigned"),
        ("/withdraw", lambda name: visit | {"experiment": name, "asked_ago": 1}, "withdrawn"),
        ("/assign/batch", lambda name: {"items": [visit | {"experiment": name}]}, "new"),
        ("/ofrep/v1/evaluate/flags/{}", lambda name: {"context": visit}, "new"),
    ]
    for number, (path, body_for, status) in enumerate(requests * 3):
        name = f"e{number}"
        editor.admin("PUT", f"/experiments/{name}", json=experiment()).raise_for_status()
        assert (
            f'"status":"{status}"' in other.http.post(path.format(name), json=body_for(name)).text
        )
