"""Store what a release writes, and what it says about it: `python -m tests.upgrade.record_fixture
PROGRAM FILE`, where PROGRAM is that release's `banditd`. A fixture is never recorded again.
"""

import gzip
import json
import random
import sys
import tempfile
from pathlib import Path

from harness.builders import REVENUE, experiment, users
from harness.servers import Banditd, Redis
from harness.time_travel import pass_time

METRICS = ["click", REVENUE]
FIRST = {
    "user": experiment(arms=["a", "b", "gone"], metrics=METRICS, segments=["mobile"]),
    "open": experiment(window="3650d", metrics=METRICS, policy="fixed"),
    "session": experiment(unit="session", metrics=METRICS, policy="softmax"),
    "request": experiment(unit="request", metrics=METRICS, policy="ucb1"),
    "cluster": experiment(unit="cluster", metrics=[REVENUE], policy="fixed"),
    "switchback": experiment(unit="cluster", metrics=[REVENUE], policy="fixed", switch_every="1d"),
    "sliced": experiment(metrics=METRICS, traffic=0.8, layer={"name": "page", "to": 0.5}),
    "shipped": experiment(metrics=METRICS, tags={"team": "shop"}),
    "archived": experiment(metrics=METRICS),
    "deleted": experiment(metrics=METRICS),
}
SECOND = {name: each for name, each in FIRST.items() if name not in ("archived", "deleted")} | {
    "user": experiment(
        arms=["a", "b", {"name": "c", "label": "Ça", "payload": {"size": 1.0, "text": None}}],
        metrics=[*METRICS, {"name": "churn", "better": "lower"}],
        segments=["mobile", "late"],
    ),
    "shipped": FIRST["shipped"] | {"winner": "b"},
}


def send_traffic(service, experiments, people, rng):
    """Gives the requests that enrolled someone."""
    enrolled = []
    for name, config in experiments.items():
        id_field = f"{config.get('unit', 'user')}_id".replace("request", "user")
        visits = [
            {"experiment": name, id_field: each, "segments": ["mobile"] * rng.randrange(2)}
            for each in people
        ]
        rewards = []
        for visit, answer in zip(visits, service.batch("/assign", visits), strict=True):
            if answer["status"] != "new":
                continue
            enrolled.append(visit)
            unit = {"experiment": name, "assignment_id": answer["assignment_id"]}
            if rng.random() < (0.5 if answer["arm"] == "b" else 0.25):
                rewards.append(unit | {"metric": "click"})
                for order in range(rng.randint(1, 3)):
                    value = round(rng.uniform(1, 130), 2)
                    rewards.append(unit | {"metric": "revenue", "value": value, "event_id": order})
        service.batch("/reward", rewards)
    return enrolled


def fill(service, store):
    rng = random.Random(1)
    service.put_config(FIRST).raise_for_status()
    visits = send_traffic(service, FIRST, users(60), rng)
    for name in FIRST:
        pass_time(store, name, 2 * 86_400)
    service.put_config(SECOND).raise_for_status()
    service.admin("DELETE", "/experiments/deleted").raise_for_status()
    visits += send_traffic(service, SECOND, users(30, "later"), rng)
    for number in range(10):
        for name in ("user", "open"):
            service.assign(name, f"account{number}", previous_id=f"u{number}")
            visits.append({"experiment": name, "user_id": f"account{number}"})
    service.reward("open", "u0", metric="revenue", value=5, event_id="kept")
    service.reward("user", "stranger")
    for name in SECOND:
        pass_time(store, name, 2 * 86_400)
    return [each for each in visits if each["experiment"] in SECOND.keys() - {"switchback"}]


def observe(service, visits):
    paths = ["/experiments", "/impact", "/config", "/config?version=1", "/config/history"]
    exports = {}
    for each in service.get("/experiments")["experiments"]:
        route = f"/experiments/{each['name']}"
        paths += [f"{route}/report?metric={metric}" for metric in each["metrics"]]
        paths += [f"{route}/report?segment={segment}" for segment in each["segments"]]
        exports[each["name"]] = service.admin("GET", f"{route}/units").text.splitlines()
    looks = [each | {"enroll": False} for each in visits if each["experiment"] != "request"]
    return {
        "answers": {path: service.admin("GET", path).raise_for_status().json() for path in paths},
        "exports": exports,
        "assignments": list(zip(looks, service.batch("/assign", looks), strict=True)),
    }


def dump(client):
    """Not DUMP, whose payload only the same server program is sure to read."""
    return {
        key.decode(): client.get(key).hex()
        if client.type(key) == b"string"
        else {field.hex(): value.hex() for field, value in client.hgetall(key).items()}
        for key in sorted(client.scan_iter(count=10_000))
    }


def record(program, file):
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as store:
        with Banditd(store.folder, redis_url=store.start().url, program=program) as service:
            seen = observe(service, fill(service.serve(), store))
        fixture = seen | {"keys": dump(store.client)}
    Path(file).write_bytes(gzip.compress(json.dumps(fixture).encode(), mtime=0))


if __name__ == "__main__":
    record(*sys.argv[1:])
