import time

import pytest
import yaml

from harness.builders import experiment
from harness.servers import eventually

BOTH = {"first": experiment(), "second": experiment(description="Keep me")}
PAUSED = BOTH | {"first": experiment(status="paused")}
LONG_ENOUGH_TO_BE_SEEN = 2.5


def text(experiments):
    return yaml.safe_dump({"experiments": experiments})


def statuses(service):
    return [each["status"] for each in service.get("/experiments")["experiments"]]


def test_a_file_is_followed_in_place_by_rename_and_through_a_configmap(serve, tmp_path):
    def mount(version, experiments):
        """As the kubelet does it: the file is a link through ..data, which is swapped."""
        (tmp_path / version).mkdir()
        (tmp_path / version / "banditd.yaml").write_text(text(experiments))
        (tmp_path / "..next").symlink_to(version)
        (tmp_path / "..next").replace(tmp_path / "..data")

    mount("..v1", BOTH)
    path = tmp_path / "banditd.yaml"
    path.symlink_to("..data/banditd.yaml")
    service = serve(environment={"BANDITD_CONFIG": str(path)}, workers=2)

    mount("..v2", PAUSED)
    eventually(lambda: statuses(service) == ["paused", "running"])
    (tmp_path / "draft").write_text(text(BOTH))
    (tmp_path / "draft").replace(path)
    eventually(lambda: statuses(service) == ["running", "running"])
    path.write_text(text(PAUSED))
    eventually(lambda: statuses(service) == ["paused", "running"])
    assert [each["version"] for each in service.get("/config/history")["versions"]] == [4, 3, 2, 1]


def test_a_file_that_is_still_being_written_is_left_alone(serve):
    service = serve(BOTH)
    content = text(PAUSED)
    with service.config.open("w") as file:
        file.write(content[: content.index("  second")])
        file.flush()
        time.sleep(LONG_ENOUGH_TO_BE_SEEN)
        assert statuses(service) == ["running", "running"]
        file.write(content[content.index("  second") :])
    eventually(lambda: statuses(service) == ["paused", "running"])


@pytest.mark.parametrize("remains", ["nothing", "the first line", "half an experiment", "no file"])
def test_what_a_failed_save_leaves_archives_nothing(serve, remains):
    service = serve({"first": experiment(description="Cut here"), "second": experiment()})
    whole = service.config.read_text()
    ends = {
        "nothing": 0,
        "the first line": whole.index("  first"),
        "half an experiment": whole.index(" here"),
    }
    if remains in ends:
        service.config.write_text(whole[: ends[remains]])
    else:
        service.config.unlink()
    eventually(lambda: service.get("/readyz")["config_error"])
    assert statuses(service) == ["running", "running"]
    assert '"event":"config_refused"' in service.log
    service.config.write_text(whole)
    eventually(lambda: not service.get("/readyz")["config_error"])


def test_any_end_of_a_file_without_a_final_newline_can_be_deleted(serve):
    service = serve({"e": experiment(traffic=0.55, status="paused"), "f": experiment()})
    for last_words, expected in (
        ("paused", ["paused", "archived"]),
        ("0.55", ["running", "archived"]),
        ("0.5", ["running", "archived"]),
    ):
        whole, before = service.config.read_text(), service.get("/readyz")
        service.config.write_text(whole[: whole.index(last_words)] + last_words)
        eventually(lambda before=before: service.get("/readyz") != before)
        assert (service.get("/readyz")["config_error"], statuses(service)) == (None, expected)


def test_an_older_file_is_not_applied_again_until_it_is_saved_again(serve):
    older = serve({"first": experiment()}, workers=2)
    newer = serve(PAUSED)
    older.worker_processes()[0].kill()
    eventually(lambda: older.log.count("startup complete") == 3)
    older.stop()
    older.serve()
    assert "version 2 has replaced this config" in older.get("/readyz")["config_error"]
    assert statuses(older) == statuses(newer) == ["paused", "running"]

    older.config.touch()
    eventually(lambda: statuses(newer) == ["running", "archived"])
    assert "version 3 has replaced" in eventually(lambda: newer.get("/readyz")["config_error"])
    eventually(lambda: not older.get("/readyz")["config_error"])


def test_a_service_with_a_file_takes_only_dry_runs(serve):
    service = serve(BOTH)
    assert service.put_config(PAUSED).status_code == 409
    changes = service.put_config(PAUSED, dry_run=True).json()["changes"]
    assert changes == ['first: status: "running" -> "paused"']
    assert statuses(service) == ["running", "running"]


def test_an_older_file_is_known_also_in_a_store_that_kept_no_list_of_them(serve, store):
    older = serve({"first": experiment()})
    older.stop()
    serve().put_config(PAUSED)
    store.client.delete("banditd:{catalog}:replaced")
    assert statuses(older.serve()) == ["paused", "running"]
