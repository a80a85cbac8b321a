import pytest

from banditd.errors import StartupError
from banditd.server.settings import read_settings
from harness.builders import experiment

EXPERIMENTS = {"e": experiment()}
VISIT = {"experiment": "e", "user_id": "u1"}


def refusal(service):
    assert service.start().process.wait(30) == 1
    return service.log


def test_options_beat_variables_and_kubernetes_does_no_harm(monkeypatch):
    monkeypatch.setenv("BANDITD_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("BANDITD_WORKERS", "3")
    monkeypatch.setenv("BANDITD_HOST", "0.0.0.0")
    settings = read_settings(host="::1", workers=None)
    assert (settings.port, settings.workers, settings.host) == (8000, 3, "::1")


@pytest.mark.parametrize(
    "url",
    [
        "hunter2@host",
        "redis://host?hunter2=1",
        "redis://host/hunter2",
        "redis+sentinel://:hunter2@host",
        "redis://:hunter2/x@host",
        "redis://:hunter2#@host",
    ],
)
def test_a_malformed_redis_url_is_refused_without_its_password(url):
    with pytest.raises(StartupError, match="--redis-url") as caught:
        read_settings(redis_url=url)
    assert "hunter2" not in str(caught.value)


def test_a_bad_config_is_fatal_only_if_redis_has_no_good_one(store, serve, make_banditd):
    bad = {"e": {"arms": ["a"]}}
    assert "experiments.e.window: is required" in refusal(make_banditd(bad, redis_url=store.url))
    serve(EXPERIMENTS).stop()
    service = serve(bad)
    assert "experiments.e.window: is required" in service.get("/readyz")["config_error"]
    assert service.assign("e", "u1")["status"] == "new"


@pytest.mark.parametrize("options", [[], ["--host", "::", "--workers", "2"]])
def test_a_service_that_cannot_have_its_port_leaves_the_config_alone(
    store, serve, make_banditd, options
):
    first = serve(EXPERIMENTS)
    second = make_banditd({"other": experiment()}, redis_url=store.url)
    second.command += "--port", str(first.port), *options
    assert f"--port {first.port}" in refusal(second)
    assert list(first.get("/config")["experiments"]) == ["e"]


def test_a_service_without_a_file_serves_what_redis_holds(serve):
    first = serve(EXPERIMENTS).assign("e", "u1")
    assert serve().assign("e", "u1") == first | {"status": "returning"}


def test_a_wrong_password_is_fatal_and_stays_out_of_the_log(make_redis, make_banditd):
    url = make_redis(requirepass="right").start().url
    log = refusal(make_banditd(EXPERIMENTS, redis_url=url.replace("//", "//:hunter2@")))
    assert "Redis refused the credentials" in log
    assert "hunter2" not in log


def test_data_from_a_newer_release_is_refused_untouched(store, make_banditd):
    store.client.hset("banditd:{catalog}:header", "format", 99)
    before = store.contents()
    assert "store format 99" in refusal(make_banditd(EXPERIMENTS, redis_url=store.url))
    assert store.contents() == before


@pytest.mark.parametrize(("policy", "unit"), [("allkeys-lru", "user"), ("volatile-lru", "session")])
def test_a_redis_that_would_evict_units_is_refused(make_redis, make_banditd, policy, unit):
    url = make_redis(maxmemory="100mb", maxmemory_policy=policy).start().url
    log = refusal(make_banditd({"e": experiment(unit=unit)}, redis_url=url))
    assert policy in log
    assert "noeviction" in log


def test_it_is_not_ready_until_redis_comes(make_redis, make_banditd):
    store = make_redis()
    service = make_banditd(EXPERIMENTS, redis_url=store.url).start()
    service.wait_until(lambda: service.http.get("/healthz").is_success)
    assert service.http.get("/readyz").status_code == 503
    assert service.http.post("/assign", json=VISIT).status_code == 503
    store.start()
    service.wait_until(lambda: service.http.get("/readyz").is_success)
    assert service.get("/readyz")["redis"] == {"well": True, "durable": False}
    assert service.assign("e", "u1")["status"] == "new"


def test_credentials_that_are_refused_later_are_fatal_too(make_redis, make_banditd):
    store = make_redis(requirepass="right")
    service = make_banditd(EXPERIMENTS, redis_url=store.url, workers=2).start()
    service.wait_until(lambda: service.http.get("/healthz").is_success)
    store.start()
    assert service.process.wait(30) == 1
    assert "Redis refused the credentials" in service.log
