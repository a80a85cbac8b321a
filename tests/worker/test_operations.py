import json
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
from prometheus_client.parser import text_string_to_metric_families

from harness.builders import experiment, users
from harness.servers import ROOT, TOKENS, eventually

EXPERIMENTS = {"e": experiment(arms=["a"])}
VISIT = {"experiment": "e", "user_id": "u1"}


def scrape(service):
    families = text_string_to_metric_families(service.admin("GET", "/metrics").text)
    return {
        (sample.name, *dict(sorted(sample.labels.items())).values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_add_up_over_workers_also_after_one_dies(serve):
    service = serve(EXPERIMENTS, workers=2)
    with ThreadPoolExecutor(8) as pool, httpx.Client(headers={"connection": "close"}) as http:
        bodies = [VISIT | {"user_id": user} for user in users(100)] + [{"experiment": "nope"}]
        list(pool.map(lambda body: http.post(f"{service.url}/assign", json=body), bodies))
    service.reward_all("e", users(7))
    service.http.get("/some/made-up/path")
    expected = {
        ("banditd_requests_total", "/assign", "200"): 100,
        ("banditd_requests_total", "/assign", "404"): 1,
        ("banditd_requests_total", "other", "404"): 1,
        ("banditd_request_seconds_count", "/assign"): 101,
        ("banditd_assignments_total", "a", "e"): 100,
        ("banditd_rewards_total", "a", "e", "conversion"): 7,
        ("banditd_weight", "a", "e"): 1,
        ("banditd_degraded_total", "e"): 0,
        ("banditd_sample_ratio_alarm", "e"): 0,
        ("banditd_config_error",): 0,
        ("banditd_redis_well",): 1,
    }
    eventually(lambda: expected.items() <= scrape(service).items())
    assert not re.search("nope|made-up", str(scrape(service)))

    time.sleep(0.5)
    service.worker_processes()[0].kill()
    eventually(lambda: service.log.count("startup complete") == 3)
    eventually(lambda: expected.items() <= scrape(service).items())


def test_the_documented_alerts_use_metrics_that_exist(serve):
    service = serve(EXPERIMENTS)
    declared = re.findall(r"# TYPE (\w+)", service.admin("GET", "/metrics").text)
    names = {key[0] for key in scrape(service)} | set(declared)
    assert set(re.findall(r"\bbanditd_[a-z_]+", (ROOT / "docs/monitoring.md").read_text())) <= names


def test_logs_are_structured_and_hold_no_secret_and_no_request(make_redis, make_banditd):
    store = make_redis(requirepass="hunter2").start()
    service = make_banditd(EXPERIMENTS, redis_url=store.url.replace("//", "//:hunter2@")).serve()
    lines = service.log.count("\n")
    service.assign_all("e", users(50))
    service.http.post("/assign", content="{")
    shown = service.admin("GET", "/config").text
    assert service.log.count("\n") == lines

    store.stop()
    eventually(lambda: '"event":"redis_down"' in service.log)
    shown += "".join(service.admin("GET", path).text for path in ("/config", "/readyz", "/metrics"))
    assert all(
        {"time", "level", "message"} <= json.loads(line).keys() for line in service.log.splitlines()
    )
    assert not any(secret in service.log + shown for secret in ["hunter2", *TOKENS.values()])


def test_shutdown_finishes_what_is_in_flight(serve, store):
    service = serve(EXPERIMENTS)
    store.process.send_signal(signal.SIGSTOP)
    with closing(HTTPConnection("127.0.0.1", service.port, timeout=30)) as connection:
        connection.request("POST", "/assign", json.dumps(VISIT))
        for _ in range(3):  # so the worker has had the turns to read it
            service.get("/healthz")
        service.process.terminate()
        eventually(lambda: "Shutting down" in service.log)
        store.process.send_signal(signal.SIGCONT)
        assert json.load(connection.getresponse())["status"] == "new"
    assert service.process.wait(30) == 0


def test_the_documented_backup_restores_everything(make_banditd, tmp_path):
    def run(heading):
        guide = (ROOT / "docs/operations.md").read_text()
        script = re.search(rf"{heading}.*?```sh\n(.*?)```", guide, re.DOTALL)[1]
        subprocess.run(["sh", "-ec", script.replace("redis-cli", client)], cwd=tmp_path, check=True)

    service = make_banditd(EXPERIMENTS).serve()
    server = next(p for p in service.family() if p.name().endswith("-server")).exe()
    client = re.sub(r"-(server|check-rdb)$", "-cli", server)
    answers = service.assign_all("e", users(200))
    service.reward_all("e", users(50))
    run("### Back up")
    service.assign("e", "after-the-backup")
    service.stop()

    run("### Restore")
    assert service.serve().arms("e", "units") == {"a": 200}
    assert service.arms("e", "conversions") == {"a": 50}
    assert service.assign("e", "u7") == answers["u7"] | {"status": "returning"}


def test_the_documented_backup_user_can_take_a_snapshot(make_redis, tmp_path):
    store = make_redis(repl_diskless_sync_delay=0).start()
    store.client.set("banditd:key", "its-value")
    guide = (ROOT / "docs/operations.md").read_text()
    user, backup = re.search(r"(ACL SETUSER backup.*)\n(.*)", guide).groups()
    store.client.execute_command(*user.split())
    client = re.sub(r"-(server|check-rdb)$", "-cli", store.family()[0].exe())
    command = backup.replace("redis-cli", client).replace("HOST:6379", f"127.0.0.1:{store.port}")
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    assert b"its-value" in (tmp_path / "backup.rdb").read_bytes()
