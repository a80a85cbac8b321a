"""What each release stored must open whole, for ever."""

import gzip
import json
from pathlib import Path

import pytest
from pytest import approx

from harness.servers import Banditd, Redis

FIXTURES = sorted(Path(__file__).parent.glob("format-*.json.gz"))
FREE_TO_CHANGE = {"weight", "reason"}  # the policy goes on learning, and wording may improve


@pytest.fixture(scope="module", params=FIXTURES, ids=lambda path: path.name)
def released(request):
    return json.loads(gzip.decompress(request.param.read_bytes()))


@pytest.fixture(scope="module")
def upgraded(released, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("upgrade")) as store:
        with store.start().client.pipeline() as writes:
            for key, value in released["keys"].items():
                if isinstance(value, str):
                    writes.set(key, bytes.fromhex(value))
                else:
                    fields = {bytes.fromhex(k): bytes.fromhex(v) for k, v in value.items()}
                    writes.hset(key, mapping=fields)
            writes.execute()
        with Banditd(store.folder, redis_url=store.url) as service:
            yield service.serve()
            assert '"level":"error"' not in service.log


def assert_holds(now, then, place):
    """Later releases may add fields."""
    if isinstance(then, dict):
        for key in then.keys() - FREE_TO_CHANGE:
            assert_holds(now[key], then[key], f"{place} {key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place} {index}")
    else:
        assert now == (approx(then, rel=1e-3, abs=1e-6) if type(then) is float else then), place


def test_reports_impact_and_config_history_are_as_they_were(released, upgraded):
    for path, answer in released["answers"].items():
        assert_holds(upgraded.admin("GET", path).json(), answer, path)


def test_exports_are_as_they_were(released, upgraded):
    for name, lines in released["exports"].items():
        exported = upgraded.admin("GET", f"/experiments/{name}/units").text.splitlines()
        assert sorted(exported) == sorted(lines)


def test_everyone_keeps_their_arm(released, upgraded):
    looks, answers = map(list, zip(*released["assignments"], strict=True))
    assert_holds(upgraded.batch("/assign", looks), answers, "assignments")


def test_applying_the_same_config_changes_nothing(released, upgraded):
    assert upgraded.put_config(released["answers"]["/config"]["experiments"]).json() == {
        "version": 2,
        "applied": False,
        "changes": [],
    }


def test_an_order_from_before_the_upgrade_is_not_counted_again(upgraded):
    order = {"metric": "revenue", "value": 5, "event_id": "kept"}
    assert upgraded.reward("open", "account0", **order)["status"] == "duplicate"
