import os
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


def cut_short(tmp_path, length):
    (file,) = tmp_path.glob(".banditd/appendonlydir/*.incr.aof")
    os.truncate(file, length(file.read_bytes()))


@pytest.mark.parametrize(
    "length",
    [
        lambda content: len(content) - 503,
        lambda content: len(content) // 2,
        lambda content: content.rindex(b"*1\r\n$5\r\nMULTI"),
    ],
    ids=["inside a write", "in half", "between writes"],
)
def test_a_file_that_was_cut_is_reported_and_loses_nothing_more(make_banditd, tmp_path, length):
    service = make_banditd(EXPERIMENTS).serve()
    for wave in "abcd":
        service.assign_all("e", users(100, wave))
    service.stop()
    cut_short(tmp_path, length)

    assert "shorter than it had been" in service.serve().get("/readyz")["warnings"][0]
    assert service.report("e")["checks"]["data_loss"]
    assert service.admin("POST", "/forget", json={"user_id": "a0"}).json()["experiments"] == ["e"]
    linked = service.assign("e", "account", previous_id="a1")
    assert service.admin("DELETE", "/data-loss").is_success
    service.stop()

    assert service.serve().assign("e", "a0")["status"] == "new"
    assert service.assign("e", "account") == linked
    assert not service.get("/readyz")["data_loss"]


@pytest.mark.parametrize("zeros", [0, 300])
def test_a_write_that_a_power_cut_tore_is_mended_and_is_no_loss(make_banditd, tmp_path, zeros):
    service = make_banditd(EXPERIMENTS).serve()
    answers = fill(service)
    service.stop()
    (file,) = tmp_path.glob(".banditd/appendonlydir/*.incr.aof")
    with file.open("ab") as end:
        end.write(b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$1\r\nk" + bytes(zeros))
    assert_nothing_was_lost(service.serve(), answers)
    assert '"event":"redis_file_mended"' in service.log
    assert not service.get("/readyz")["data_loss"]
