import signal
import stat

import pytest

from harness.builders import experiment, users
from harness.servers import eventually, has_ended

EXPERIMENTS = {"e": experiment()}


def redis_of(service):
    (server,) = (p for p in service.family() if p.name() in ("redis-server", "valkey-server"))
    return server


def fill(service):
    answers = service.assign_all("e", users(300))
    service.reward_all("e", users(100))
    return answers


def assert_nothing_was_lost(service, answers):
    assert service.report("e")["units"] == 300
    assert sum(service.arms("e", "conversions").values()) == 100
    expected = {user: answer | {"status": "returning"} for user, answer in answers.items()}
    assert service.assign_all("e", users(300)) == expected


@pytest.mark.parametrize(
    ("how", "workers"),
    [(signal.SIGTERM, 1), (signal.SIGINT, 1), (signal.SIGHUP, 1), (signal.SIGTERM, 2)],
)
def test_it_stops_with_the_service_and_keeps_its_data(make_banditd, how, workers):
    service = make_banditd(EXPERIMENTS, workers=workers).serve()
    answers, server = fill(service), redis_of(service)
    assert server.net_connections("inet") == []
    assert service.stop(how) == 0
    assert has_ended(server)
    assert_nothing_was_lost(service.serve(), answers)


@pytest.mark.parametrize("workers", [1, 2])
def test_it_survives_kill_9_of_the_service(make_banditd, workers):
    service = make_banditd(EXPERIMENTS, workers=workers).serve()
    answers, server, family = fill(service), redis_of(service), service.family()
    service.stop(signal.SIGKILL)
    eventually(lambda: all(has_ended(process) for process in family if process != server))
    assert_nothing_was_lost(service.serve(), answers)
    eventually(lambda: has_ended(server))


def test_it_survives_its_own_kill_9(make_banditd):
    service = make_banditd(EXPERIMENTS).serve()
    answers = fill(service)
    redis_of(service).kill()
    eventually(lambda: "restarting" in service.log)
    eventually(lambda: service.assign("e", "u0")["status"] == "returning")
    assert_nothing_was_lost(service, answers)


def test_it_survives_kill_9_of_both(make_banditd):
    service = make_banditd(EXPERIMENTS).serve()
    answers, server = fill(service), redis_of(service)
    service.stop(signal.SIGKILL)
    server.kill()
    assert_nothing_was_lost(service.serve(), answers)


def test_a_second_service_on_the_same_folder_is_refused(make_banditd):
    first = make_banditd(EXPERIMENTS).serve()
    answers = fill(first)
    second = make_banditd(EXPERIMENTS).start()
    assert second.process.wait(30) == 1
    assert "Another banditd is using the data folder" in second.log
    assert_nothing_was_lost(first, answers)


def test_the_admin_token_is_generated_once_in_a_folder_of_any_name(make_banditd, tmp_path):
    folder = tmp_path / ("a long, 'odd' name " * 8) / "data"
    service = make_banditd(
        EXPERIMENTS, roles=[], environment={"BANDITD_DATA_DIR": str(folder)}
    ).serve()
    path = folder / "admin-token"
    token = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert str(path) in service.log
    assert token not in service.log
    service.stop()
    headers = {"Authorization": f"Bearer {token}"}
    assert service.serve().http.get("/experiments/e/report", headers=headers).status_code == 200
