import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from banditd.stats.table import DAY
from harness.builders import REVENUE, experiment, users, visit
from harness.servers import BANDITD, TOKENS, bearer, clean_environment
from harness.time_travel import pass_time, prefix_of

EXPERIMENTS = {"e": experiment()}


@pytest.fixture
def fleet(serve):
    return serve()


def apply(service, *arguments):
    return subprocess.run(
        [BANDITD, "apply", "--url", service.url, *map(str, arguments)],
        env=clean_environment(BANDITD_ADMIN_TOKEN=TOKENS["admin"]),
        capture_output=True,
        text=True,
    )


def test_apply_shows_changes_guards_against_overwriting_and_goes_back(fleet):
    fleet.write_config({"e": experiment(), "old": experiment()})
    assert apply(fleet, fleet.config).stdout.endswith("Applied as version 1.\n")

    arms = [{"name": "a", "share": 0.2}, "c"]
    fleet.write_config({"e": experiment(arms=arms, policy="ucb1"), "new": experiment()})
    assert apply(fleet, fleet.config, "--dry-run").stdout.splitlines() == [
        "e: arms.a.share: none -> 0.2",
        "e: arms.b: retired",
        "e: arms.c: added",
        'e: policy: {"name":"thompson","estimator":"adjusted","goal":"decide"} -> '
        '{"name":"ucb1","estimator":"adjusted"}',
        "new: added, with arms a, b",
        "old: archived",
        "Not applied. To apply only if nobody changes it meanwhile, use --over 1.",
    ]
    assert apply(fleet, fleet.config, "--over", 1).returncode == 0
    assert apply(fleet, fleet.config).stdout == "No changes from version 2.\n"
    stale = apply(fleet, fleet.config, "--over", 1)
    assert (stale.returncode, "at version 2, not 1" in stale.stderr) == (1, True)

    assert "old: restored" in apply(fleet, "--version", 1).stdout
    assert fleet.get("/config") == fleet.get("/config", version=1)
    newest, *_ = history = fleet.get("/config/history")["versions"]
    assert (len(history), newest["source"]) == (3, "version 1")


def test_going_back_may_move_the_control(fleet):
    fleet.put_config({"e": experiment()})
    fleet.put_config({"e": experiment(control="b")})
    assert apply(fleet, "--version", 1).returncode == 0
    assert fleet.report("e")["baseline"] == "a"


def test_a_refused_config_names_every_line_and_changes_nothing(fleet):
    fleet.put_config({"e": experiment()})
    fleet.write_config(
        {"fine": experiment(), "e": experiment(trafic=1), "f": experiment(winner="z")}
    )
    result = apply(fleet, fleet.config)
    assert result.returncode == 1
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == [
        f"{fleet.config}:12",
        f"{fleet.config}:18",
    ]
    assert fleet.admin("PUT", "/config", content=b"").status_code == 422
    assert fleet.admin("PUT", "/config", content=b"#" * 6_000_000).status_code == 413
    assert list(fleet.get("/config")["experiments"]) == ["e"]


def test_the_config_that_get_gives_is_taken_back_unchanged(fleet):
    prior = {"mean": 0.1, "sd": 0.01}
    arms = [{"name": "007", "payload": {"n": 1.0, "s": "1", "z": None, "t": "🙂"}}, "b"]
    fleet.put_config({"e": experiment(arms=arms, prior=prior, layer={"name": "l", "from": 0.5})})
    current = fleet.admin("GET", "/config")
    again = fleet.admin(
        "PUT", "/config", {"if-match": current.headers["etag"]}, content=current.content
    )
    assert again.json() == {"version": 1, "applied": False, "changes": []}


def test_of_racing_changes_over_one_version_exactly_one_wins(fleet):
    fleet.put_config({"e": experiment()})

    def change(number):
        return fleet.put_config({"e": experiment(description=str(number))}, {"if-match": '"1"'})

    with ThreadPoolExecutor(10) as pool:
        assert sorted(each.status_code for each in pool.map(change, range(10))) == [200] + [412] * 9


def test_deleting_frees_one_experiment_and_touches_no_other(fleet, store):
    red = experiment(metrics=["click", REVENUE], segments=["s"], policy="fixed")
    other = {"colours": experiment(arms=["red", "blue"]), "red.2": red}
    fleet.put_config(other | {"red": red, "visits": red | {"unit": "session"}})
    for name in ("red", "visits", *other):
        visit(fleet, name, users(300), {"a": 0.3, "b": 0.2}, segments=["s"], session_id="s1")
    fleet.reward_all(None, users(300), metric="revenue", value=1, event_id="e", session_id="s1")
    pass_time(store, "red", DAY)
    assert fleet.admin("DELETE", "/experiments/red").status_code == 409

    fleet.put_config(other)
    impact, before = fleet.get("/impact"), store.contents()
    doomed = tuple(prefix_of(store, name).encode() for name in ("red", "visits"))
    for name in ("red", "visits"):
        assert fleet.admin("DELETE", f"/experiments/{name}").status_code == 200
    assert not [key for key in store.client.scan_iter(count=9999) if key.startswith(doomed)]
    survivors = {
        k: v for k, v in before.items() if not k.startswith((*doomed, b"banditd:{catalog}"))
    }
    assert {k: v for k, v in store.contents().items() if k in survivors} == survivors
    assert fleet.admin("DELETE", "/experiments/red").status_code == 404
    assert fleet.get("/impact")["groups"] == impact["groups"] != []

    fleet.put_config(other | {"red": experiment(arms=["x"], unit="user", window="5m")})
    assert fleet.assign("red", "u1")["status"] == "new"
    assert fleet.arms("red", "units") == {"x": 1}


def test_forgetting_erases_a_person_everywhere_and_keeps_the_totals(fleet, store):
    def records():
        return sum(map(store.client.hlen, store.client.keys("*}:[ue]:*")))

    def live_a_little(user, **ids):
        for name in ("e", "archived"):
            fleet.assign(name, user, **ids)
        fleet.reward(None, user, metric="revenue", value=5, event_id=user)

    fleet.put_config(
        {name: experiment(metrics=[REVENUE]) for name in ("e", "archived", "unvisited")}
    )
    live_a_little("bystander")
    without_them = records()
    live_a_little("anonymous")
    live_a_little("account", previous_id="anonymous")
    fleet.put_config({name: experiment(metrics=[REVENUE]) for name in ("e", "unvisited")})

    def forget():
        return fleet.admin("POST", "/forget", content='{"user_id": "account"}').json()[
            "experiments"
        ]

    assert (forget(), forget()) == (["archived", "e"], [])
    assert records() == without_them
    assert (fleet.report("e")["units"], sum(fleet.arms("e", "total").values())) == (2, 15)
    assert fleet.assign("e", "bystander")["status"] == "returning"


def test_a_forgotten_anonymous_id_does_not_come_back_through_its_account(fleet):
    fleet.put_config({"e": experiment()})
    forgotten = fleet.assign("e", "anonymous")["assignment_id"]
    fleet.assign("e", "account", previous_id="anonymous")
    fleet.admin("POST", "/forget", json={"user_id": "anonymous"})
    again, neighbour = fleet.assign_all("e", ["account", "neighbour"]).values()
    assert neighbour["status"] == "new"
    assert (again["status"], again["assignment_id"] == forgotten) == ("new", False)
    assert fleet.assign("e", "anonymous", enroll=False)["status"] == "preview"


def test_json_with_escaped_emoji_is_a_config(fleet):
    config = {"experiments": {"e": experiment(description="Buy 🛒")}}
    assert fleet.admin("PUT", "/config", content=json.dumps(config)).is_success
    assert fleet.get("/config")["experiments"]["e"]["description"] == "Buy 🛒"


@pytest.mark.parametrize(
    "route",
    ["GET /config", "PUT /config", "GET /config/history", "DELETE /experiments/e", "POST /forget"],
)
def test_admin_routes_need_the_admin_token(service, route):
    headers = [{}, bearer("analyst"), bearer("server")]
    assert [service.http.request(*route.split(), headers=h).status_code for h in headers] == [
        401,
        403,
        403,
    ]


def test_the_config_goes_back_in_as_it_came_out_whatever_its_characters(fleet):
    fleet.put_config({"e": experiment(description="\x7f \x85 \x9f \u2028 \ufffe \U0001f600")})
    again = fleet.admin("PUT", "/config", content=fleet.admin("GET", "/config").content)
    assert again.json() == {"version": 1, "applied": False, "changes": []}


@pytest.mark.parametrize("path", ["/docs", "/healthz"])
def test_a_url_that_is_not_banditd_is_named_as_the_cause(fleet, path):
    command = [BANDITD, "report", "e", "--url", f"{fleet.url}{path}?"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.endswith("is it banditd?\n")) == (1, True)
