import csv
import io
import re
import subprocess
import time
from datetime import datetime

import pytest
from pytest import approx

from banditd.stats.table import DAY, HOUR
from harness.builders import experiment, users, visit
from harness.servers import BANDITD, TOKENS, bearer, clean_environment, eventually
from harness.time_travel import pass_time

LEAVE = {"name": "leave", "better": "lower"}
EXPERIMENTS = {
    name: experiment(policy="fixed", **keys)
    for name, keys in {
        "mixed": {"metrics": ["click", LEAVE], "segments": ["desktop", "mobile"]},
        "close": {"arms": ["a", "b", "c"]},
        "slow": {},
        "tiny": {},
        "behind": {},
        "pending": {},
        "nearly": {"end": {"after": "30d"}},
        "unshown": {"arms": ["a", {"name": "b", "share": 0}]},
        "brisk": {"window": "20s"},
        "level": {"margin": "25%"},
        "guarded": {"arms": ["a", "b", "c"], "metrics": ["click", LEAVE | {"guardrail": "10%"}]},
        "forged": {},
        "late": {"grace": "2d"},
        "planned": {"end": {"after": "3d"}},
        "hasty": {"end": {"after": "4h"}},
        "unproven": {"end": {"after": "3d"}},
        "leader": {"end": {"after": "3d", "ship": "leader"}},
    }.items()
}


@pytest.fixture
def wait(shared_store):
    return lambda name, seconds=DAY: pass_time(shared_store, name, seconds)


def advice(service, name, **params):
    return service.report(name, **params)["recommendation"]


def printed_report(service, name):
    command = [BANDITD, "report", name, "--url", service.url]
    environment = clean_environment(BANDITD_ANALYST_TOKEN=TOKENS["analyst"])
    return subprocess.check_output(command, env=environment, text=True)


def leave(service, name, answers, arm, every):
    own = [user for user, answer in answers.items() if answer["arm"] == arm]
    service.reward_all(name, own[::every], metric="leave")


def test_a_ship_says_where_the_arm_is_worse(service, wait):
    answers = visit(service, "mixed", users(5000, "m"), {"a": 0.1, "b": 0.3}, segments=["mobile"])
    answers |= visit(service, "mixed", users(3000), {"a": 0.2, "b": 0.1}, segments=["desktop"])
    leave(service, "mixed", answers, "a", every=50)
    leave(service, "mixed", answers, "b", every=10)
    wait("mixed")
    report = service.report("mixed")
    found = report["recommendation"]
    assert (found["action"], found["arm"]) == ("ship", "b")
    assert re.fullmatch(
        r"b beats the control by at least \d+%, and is shown to be the best arm; but it is worse "
        r"than the control on leave \(by at least \d+%\) and in the segment desktop \(.*\)\.",
        found["reason"],
    )
    assert advice(service, "mixed", metric="leave", segment="desktop", baseline="b") == found

    (other,) = report["other_metrics"]
    own_report = service.report("mixed", metric="leave")
    assert other["arms"] == {
        arm["name"]: {"rate": arm["rate"], "lift": arm["lift"]} for arm in own_report["arms"]
    }
    assert [each["name"] for each in own_report["other_metrics"]] == ["click"]

    printed = printed_report(service, "mixed")
    assert f"Ship: {found['reason']}" in printed
    assert "leave (lower is better)" in printed
    response = service.http.get("/experiments/mixed/report?format=csv", headers=bearer("analyst"))
    _, row = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
    assert (row["recommendation"], float(row["leave:lift"])) == ("ship", approx(4, abs=0.1))


def test_an_arm_ships_before_it_is_shown_to_be_the_best(service, wait):
    visit(service, "close", users(4000), {"a": 0.1, "b": 0.2, "c": 0.21})
    wait("close")
    report = service.report("close")
    assert (report["recommendation"]["arm"], report["verdict"]["state"]) == ("c", "collecting")
    assert "not shown to be the best" in report["recommendation"]["reason"]


def test_a_wait_takes_about_as_long_as_it_says(service, wait):
    assert advice(service, "slow")["reason"] == "No units have entered yet."
    rates = {"a": 0.2, "b": 0.24}
    visit(service, "slow", users(2000), rates)
    wait("slow")
    found = advice(service, "slow")
    assert found["action"] == "wait"
    assert re.search(r"about [\d,]+ more units, or \d+ (days|hours)\.$", found["reason"])
    assert found["more_days"] == approx(1 + found["more_units"] / 2000, rel=0.05)
    for share, action in ((0.4, "wait"), (0.6, "ship")):
        visit(service, "slow", users(int(share * found["more_units"]), f"{share}-"), rates)
        wait("slow")
        assert advice(service, "slow")["action"] == action


def test_a_decision_can_be_out_of_reach(service, wait):
    visit(service, "tiny", users(1000), {"a": 0.03, "b": 0.031})
    wait("tiny", 6 * DAY)
    assert advice(service, "tiny")["reason"].endswith("out of reach at this traffic.")


def test_a_wait_behind_the_control_says_that_it_is_still_open(service, wait):
    visit(service, "behind", users(1000), {"a": 0.1, "b": 0.09})
    wait("behind")
    reason = advice(service, "behind")["reason"]
    assert reason.startswith("No arm is ahead of the control, and nothing is proven yet either")


def test_a_wait_for_pending_units_counts_the_time_that_they_have_had(service, wait):
    visit(service, "pending", users(1000), {"a": 0.1, "b": 0.3})
    wait("pending", 21 * HOUR)
    assert advice(service, "pending")["reason"].endswith("may settle it in about 3 hours.")


def test_a_wait_does_not_deny_the_winner_that_the_verdict_names(service, wait):
    for step in range(25):
        visit(service, "nearly", users(200, f"{step}-"), {"a": 0.2, "b": 0.27})
        wait("nearly", DAY)
        if (report := service.report("nearly"))["verdict"]["state"] == "winner":
            break
    assert (report["verdict"]["arm"], report["recommendation"]["action"]) == ("b", "wait")
    assert "shipping takes a stricter test" in report["recommendation"]["reason"]


def test_a_wait_names_what_is_lacking(service):
    visit(service, "unshown", users(100), {"a": 0.5})
    assert advice(service, "unshown")["reason"].endswith("the control and another arm get traffic.")
    service.assign("brisk", "u")
    assert advice(service, "brisk")["reason"].endswith("about 20 seconds to mature.")


def test_the_control_is_kept_when_nothing_can_beat_it_by_the_margin(service, wait):
    visit(service, "level", users(4000), {"a": 0.3, "b": 0.305})
    wait("level")
    report = service.report("level")
    assert (report["verdict"]["state"], report["verdict"]["arm"]) == ("good_enough", "a")
    assert report["recommendation"]["action"] == "keep_control"
    assert report["recommendation"]["reason"] == "No arm can beat the control by more than 25%."


def test_an_arm_past_a_guardrail_is_never_named(service, wait):
    answers = visit(service, "guarded", users(6000), {"a": 0.1, "b": 0.4, "c": 0.2})
    for arm, every in (("a", 50), ("b", 10), ("c", 50)):
        leave(service, "guarded", answers, arm, every)
    wait("guarded")
    report = service.report("guarded")
    assert (report["recommendation"]["arm"], report["verdict"]["arm"]) == ("c", "c")
    assert report["other_metrics"][0]["guardrail"] == 0.1


def test_made_up_users_make_no_winner(service, wait):
    visit(service, "forged", users(6000), {"a": 0.052, "b": 0.053})
    wait("forged", HOUR)
    visit(service, "forged", users(1000, "made-up"), {"b": 1})
    wait("forged")
    report = service.report("forged")
    assert report["arms"][1]["lift"]["low"] > 2
    assert report["checks"]["burst"]
    assert (report["verdict"]["arm"], report["recommendation"]["action"]) == (None, "investigate")
    assert "burst" in report["verdict"]["reason"]


def test_maturity_waits_for_the_grace(service, wait):
    visit(service, "late", users(2000), {"a": 0.1, "b": 0.3})
    wait("late", 2 * DAY)
    report = service.report("late")
    assert (report["pending_units"], report["recommendation"]["action"]) == (2000, "wait")
    assert "grace of 2d" in report["verdict"]["reason"]
    wait("late")
    assert advice(service, "late")["action"] == "ship"


def test_an_end_that_comes_too_soon_to_prove_anything_says_so_from_the_start(service, wait):
    assert advice(service, "hasty")["reason"].startswith("It ends before any unit is mature")
    service.assign("hasty", "u")
    wait("hasty", 2 * DAY)
    assert service.report("hasty")["verdict"]["reason"] == "It ended before any unit was mature."


def ended(service, name):
    eventually(lambda: service.report(name)["status"] == "ended")
    return service.report(name)


def test_a_planned_end_proves_what_a_look_before_it_cannot(service, wait):
    visit(service, "planned", users(4000), {"a": 0.1, "b": 0.124})
    wait("planned", 2 * DAY + HOUR)
    report = service.report("planned")
    assert "the test at its planned end, in about 23 hours" in report["recommendation"]["reason"]
    left = datetime.fromisoformat(report["ends_at"]).timestamp() - time.time()
    assert left == approx(23 * HOUR, abs=600)
    visit(service, "planned", users(2000, "immature"), {"a": 0.12})
    wait("planned", 5 * DAY)
    found = (report := ended(service, "planned"))["recommendation"]
    assert (report["winner"], found["action"], found["arm"]) == ("b", "ship", "b")
    assert "in the test at its planned end" in found["reason"]
    assert report["arms"][1]["lift"]["estimate"] == approx(0.24, abs=0.01)


@pytest.mark.parametrize(("name", "shipped"), [("unproven", "a"), ("leader", "b")])
def test_an_end_without_proof_ships_the_control_unless_told_to_ship_the_leader(
    service, wait, name, shipped
):
    visit(service, name, users(2000), {"a": 0.1, "b": 0.11})
    wait(name, 3 * DAY)
    report = ended(service, name)
    assert (report["winner"], report["recommendation"]["action"]) == (shipped, "keep_control")
    assert "without proof" in report["recommendation"]["reason"]
    assert report["verdict"]["reason"].startswith("b led at the end, but")
    assert ("Keep control:" in printed_report(service, name)) == (shipped == "a")
    assert service.arms(name, "weight")[shipped] == 1
