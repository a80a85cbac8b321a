import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.builders import experiment, users
from harness.servers import Server, eventually, free_port

EXPERIMENTS = {"e": experiment()}
VISIT = {"experiment": "e", "user_id": "u1"}
DEGRADED = {"status": "degraded", "probability": None, "assignment_id": None}


def well(service):
    return service.get("/readyz")["redis"]["well"]


def assert_rewards_are_told_to_retry(service):
    for path, body in (("/reward", VISIT), ("/reward/batch", {"items": [VISIT]})):
        response = service.http.post(path, json=body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    eventually(lambda: not well(service))


def assert_it_recovers(service):
    eventually(lambda: well(service))
    eventually(lambda: service.http.post("/reward", json=VISIT).is_success)
    assert sum(service.arms("e", "conversions").values()) == 1


@pytest.mark.parametrize("fault", ["stopped", "frozen", "loading"])
def test_without_redis_pages_still_get_an_arm(make_redis, make_banditd, fault):
    store = make_redis(appendonly="yes").start()
    service = make_banditd(
        EXPERIMENTS, redis_url=store.url, environment={"BANDITD_REDIS_TIMEOUT": "1"}
    )
    first = service.serve().assign_all("e", users(300))
    if fault == "frozen":
        store.process.send_signal(signal.SIGSTOP)
    else:
        store.stop()
    if fault == "loading":
        store.command += [
            "--key-load-delay",
            "20000",
            "--loading-process-events-interval-bytes",
            "1024",
        ]
        Server.start(store)
        eventually(lambda: "Server initialized" in store.log.rpartition("bye bye")[2])

    assert service.assign_all("e", users(300)) == {user: a | DEGRADED for user, a in first.items()}
    assert_rewards_are_told_to_retry(service)
    assert 'banditd_degraded_total{experiment="e"} 300.0' in service.admin("GET", "/metrics").text
    assert service.admin("GET", "/experiments/e/report").status_code == 503

    if fault == "stopped":
        store.start()
    store.process.send_signal(signal.SIGCONT)
    assert_it_recovers(service)
    assert service.log.count('"event":"redis_down"') >= 1


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("REPLICAOF 127.0.0.1 {nobody}", "REPLICAOF NO ONE"),
    ],
)
def test_when_redis_only_refuses_writes_enrolled_users_keep_their_arm(serve, store, fault, cure):
    service = serve(EXPERIMENTS)
    first = service.assign("e", "u1")
    store.client.execute_command(*fault.format(nobody=free_port()).split())
    answers = service.assign_all("e", ["u1", "stranger"])
    assert (answers["u1"], answers["stranger"]["status"]) == (
        first | {"status": "returning"},
        "degraded",
    )
    assert service.assign("e", "account", previous_id="u1") == first | {"status": "returning"}
    assert service.report("e")["units"] == 1
    assert_rewards_are_told_to_retry(service)
    assert '"event":"redis_refuses"' in service.log
    store.client.execute_command(*cure.split())
    assert_it_recovers(service)


def test_a_worker_that_is_replaced_during_an_outage_fails_no_page(serve, store, tmp_path):
    def workers_that_say_they_are_loaded():
        readings = tmp_path.glob("banditd-measurements-*/*.json")
        return sum(json.loads(path.read_text())["loaded"] for path in readings)

    service = serve(EXPERIMENTS, workers=2, environment={"TMPDIR": str(tmp_path)})
    eventually(lambda: workers_that_say_they_are_loaded() == 2)
    store.stop()
    service.worker_processes()[0].kill()
    eventually(lambda: service.log.count("Waiting for application startup") == 3)
    for _ in range(60):
        time.sleep(0.02)
        answer = httpx.post(f"{service.url}/assign", json=VISIT, trust_env=False)
        assert answer.json()["status"] == "degraded"
    assert service.stop() == 0


def test_a_full_redis_can_still_be_cleaned_up(serve, store):
    service = serve()
    service.put_config(EXPERIMENTS)
    service.assign("e", "u1")
    store.client.config_set("maxmemory", 1)
    assert service.admin("POST", "/forget", json={"user_id": "u1"}).json() == {"experiments": ["e"]}
    assert service.put_config({}).is_success
    assert service.admin("DELETE", "/experiments/e").is_success


def test_a_flushed_script_cache_and_dropped_connections_are_routine(serve, store):
    service = serve(EXPERIMENTS)
    service.assign("e", "u1")
    store.client.script_flush()
    store.client.client_kill_filter(_type="normal")
    assert service.assign("e", "u1")["status"] == "returning"


def test_answers_that_nobody_reads_are_not_kept(serve, stack):
    service = serve({"e": experiment(arms=[{"name": "a", "payload": "x" * 16_000}])})
    body = json.dumps({"items": [VISIT] * 1000}).encode()
    for _ in range(8):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
        connection.sendall(
            b"POST /assign/batch HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s"
            % (len(body), body)
        )

    def still_open():
        return sum(
            bool(c.raddr) and c.laddr.port == service.port
            for c in service.family()[0].net_connections()
        )

    eventually(lambda: service.report("e")["units"])
    eventually(lambda: still_open() == 1)  # our own client's


def test_an_overloaded_worker_refuses_at_once_and_counts_only_what_it_took(serve, store):
    def send(number):
        items = [{"experiment": "e", "user_id": f"{number}-{user:x<200}"} for user in users(1000)]
        return service.http.post("/assign/batch", json={"items": items}).status_code

    service = serve(EXPERIMENTS, environment={"BANDITD_REDIS_TIMEOUT": "60"})
    store.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(30) as pool:
        sent = [pool.submit(send, number) for number in range(30)]
        eventually(lambda: sum(each.done() for each in sent) >= 10)
        store.process.send_signal(signal.SIGCONT)
    statuses = [each.result() for each in sent]
    assert set(statuses) == {200, 503}
    assert service.report("e")["units"] == 1000 * statuses.count(200)
