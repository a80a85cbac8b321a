import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.builders import REVENUE, experiment, users, visit
from harness.relay import Relay
from harness.servers import bearer, eventually

EXPERIMENTS = {
    "listed": experiment(metrics=["click", REVENUE], layer={"name": "page", "to": 0.5}),
}
RECORDS = "banditd:{catalog}:entries"


def test_an_experiment_lives_its_whole_life_through_the_api(service):
    arms = [
        {"name": "a", "payload": {"price": 1.0, "text": "1 🙂 \x7f\x85\x92\u2028", "none": None}},
        "b",
    ]
    created = service.edit("PUT", "life", experiment(arms=arms, policy={"name": "thompson"}))
    assert created.status_code == 201
    assert service.assign("life", "u1", force="a")["payload"] == arms[0]["payload"]

    fetched = service.edit("GET", "life")
    assert fetched.headers["etag"] == created.headers["etag"]
    again = service.edit("PUT", "life", fetched.json())
    assert (again.status_code, again.json()["changes"]) == (200, [])

    patch = {"winner": "b", "policy": {"name": "fixed"}, "tags": {"desk": "sport"}}
    assert 'winner: none -> "b"' in service.edit("PATCH", "life", patch).json()["changes"]
    assert service.assign("life", "u1")["status"] == "winner"
    assert service.edit("PATCH", "life", {"winner": None}).is_success
    assert service.assign("life", "u1")["status"] == "new"
    assert service.edit("GET", "life").json()["arms"][0] == arms[0]
    assert service.edit("GET", "life/report").json()["units"] == 1

    assert service.edit("DELETE", "life").status_code == 409
    assert service.edit("PATCH", "life", {"status": "archived"}).is_success
    assert service.report("life")["status"] == "archived"
    assert service.edit("DELETE", "life", headers={"if-match": '"old"'}).status_code == 412
    assert service.edit("DELETE", "life").is_success
    assert service.edit("GET", "life").status_code == 404
    assert len(service.get("/config/history")["versions"]) == 1


def test_of_racing_edits_over_one_etag_exactly_one_wins(service):
    over = {"if-match": service.edit("PUT", "raced", experiment()).headers["etag"]}

    def edit(number):
        return service.edit("PATCH", "raced", {"description": str(number)}, over).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(edit, range(8))) == [200] + [412] * 7
    assert service.edit("PUT", "raced", experiment(), {"if-none-match": "*"}).status_code == 412
    assert service.edit("PUT", "absent", experiment(), {"if-match": "*"}).status_code == 412
    assert service.edit("PUT", "raced", experiment(), {"if-match": ""}).status_code == 412


def test_the_editor_opens_only_what_was_made_through_the_api(service):
    service.edit("PUT", "own", experiment())
    for route in ("PUT", "PATCH", "GET", "DELETE", "GET /report", "GET /history"):
        method, _, more = route.partition(" ")
        assert service.edit(method, f"listed{more}", experiment()).status_code == 409, route
    for path in ("/config", "/impact", "/metrics", "/experiments/own/units"):
        assert service.http.get(path, headers=bearer("editor")).status_code == 403, path
    seen = service.http.get("/experiments", headers=bearer("editor")).json()["experiments"]
    assert {each["owner"] for each in seen} == {"api"}
    assert service.admin("PATCH", "/experiments/listed", json={"winner": "a"}).status_code == 409
    assert service.admin("GET", "/experiments/listed").json()["window"] == "1d"
    for headers, status in (({}, 401), (bearer("analyst"), 403), (bearer("server"), 403)):
        assert service.http.put("/experiments/own", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ({"winer": "b"}, "did you mean 'winner'"),
        ({"winner": "z"}, "'z' is not one of a, b"),
        ({"window": "2d"}, "cannot change now that the experiment has units"),
        ({"arms": ["b", "a"]}, "spell out control"),
        ({"arms": None}, "arms: is required"),
        ({"metrics": ["conversion", "revenue"]}, "as in 'listed'"),
        (["winner"], "must be a JSON object"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(service, patch, cause):
    before = service.edit("PUT", "careful", experiment()).headers["etag"]
    service.assign("careful", "u1")
    refused = service.edit("PATCH", "careful", patch)
    assert (refused.status_code, cause in refused.json()["detail"]) == (422, True), refused.text
    assert service.edit("GET", "careful").headers["etag"] == before


def test_a_name_and_a_slice_must_be_free_to_use(service):
    assert service.edit("PUT", "two words", experiment()).status_code == 422
    clash = service.edit("PUT", "slice", experiment(layer={"name": "page", "from": 0.4}))
    assert "overlaps the slice of 'listed'" in clash.json()["detail"]


def test_six_writers_and_an_edited_file_lose_nothing_of_each_other(serve):
    with_file, other = serve({"page": experiment()}, workers=2), serve()

    def create(number):
        return (with_file, other)[number % 2].edit("PUT", f"test{number}", experiment()).status_code

    with ThreadPoolExecutor(6) as pool:
        first = pool.map(create, range(20))
        with_file.write_config({"page": experiment(status="paused"), "more": experiment()})
        assert [*first, *pool.map(create, range(20, 40))] == [201] * 40

    def statuses():
        return {each["name"]: each["status"] for each in other.get("/experiments")["experiments"]}

    expected = {f"test{number}": "running" for number in range(40)}
    eventually(lambda: statuses() == expected | {"page": "paused", "more": "running"})
    assert [each["version"] for each in other.get("/config/history")["versions"]] == [2, 1]


def test_the_document_takes_an_experiment_over_with_its_data(serve):
    service = serve()
    service.edit("PUT", "e", experiment(metrics=[REVENUE]))
    first = service.assign("e", "u1")
    clash = service.put_config({"other": experiment(metrics=["revenue"])})
    assert "as in 'e'" in clash.json()["detail"]
    taken = service.put_config({"e": experiment(metrics=[REVENUE])})
    assert taken.json()["changes"] == ["e: taken over from the API"]
    assert service.assign("e", "u1") == first | {"status": "returning"}
    assert service.edit("PATCH", "e", {"winner": "b"}).status_code == 409


def test_a_write_whose_reply_was_lost_is_known_to_have_succeeded(stack, store, make_banditd):
    relay = stack.enter_context(Relay(store.port))
    service = make_banditd(redis_url=relay.url).serve()
    service.put_config({"warm": experiment()})  # so that Redis knows the scripts
    service.put_config({"e": experiment()})
    service.admin("DELETE", "/experiments/warm")
    for marker, write, status in (
        (b"}:texts", lambda: service.put_config({}, {"if-match": '"2"'}), 200),
        (b"}:results", lambda: service.admin("DELETE", "/experiments/e"), 200),
        (b"}:texts", lambda: service.edit("PUT", "f", experiment(), {"if-none-match": "*"}), 201),
    ):
        relay.lose_reply_to = marker
        assert (write().status_code, relay.lose_reply_to) == (status, None)
    assert service.get("/readyz")["config_version"] == 3


def test_a_winner_that_is_taken_back_leaves_the_experiment_unfinished(service):
    service.edit("PUT", "undone", experiment())
    visit(service, "undone", users(200), {"a": 0.5, "b": 0.5})
    for winner, finished in (("a", True), (None, False), ("b", True), (None, False)):
        service.edit("PATCH", "undone", {"winner": winner})
        assert ("undone" in json.dumps(service.get("/impact"))) == finished


def as_a_newer_release(store, name, change):
    record = json.loads(store.client.hget(RECORDS, name))
    change(record)
    store.client.hset(RECORDS, name, json.dumps(record))
    store.client.hset("banditd:{catalog}:header", "stamp", name.encode().hex())


def test_settings_from_a_newer_release_freeze_nothing_and_are_kept(serve, store):
    service = serve()
    service.put_config({"e": experiment(), "f": experiment()})
    service.edit("PUT", "g", experiment())
    for name in "eg":
        as_a_newer_release(store, name, lambda record: record["definition"].update(later=1))
    as_a_newer_release(store, "f", lambda record: record["definition"]["policy"].update(later=1))
    eventually(lambda: "from a newer banditd: e, f, g." in str(service.get("/readyz")["warnings"]))

    assert service.put_config({"e": experiment(), "f": experiment(status="paused")}).is_success
    assert service.edit("PATCH", "g", {"status": "paused"}).is_success
    assert [service.assign(name, "u1")["status"] for name in "efg"] == ["new", "paused", "paused"]
    for name in "eg":
        assert json.loads(store.client.hget(RECORDS, name))["definition"]["later"] == 1


def test_a_record_in_a_newer_format_is_left_alone_and_stops_no_other(serve, store):
    service = serve()
    service.put_config({"e": experiment(), "f": experiment()})
    service.stop()
    as_a_newer_release(store, "e", lambda record: record.update(format=99))
    before = store.client.hget(RECORDS, "e")

    assert "left alone: e." in service.serve().get("/readyz")["warnings"][0]
    assert service.http.post("/assign", json={"experiment": "e", "user_id": 1}).status_code == 503
    assert service.put_config({"f": experiment(status="paused")}).is_success
    assert service.assign("f", "u1")["status"] == "paused"
    assert service.edit("PUT", "e", experiment()).status_code == 503
    assert store.client.hget(RECORDS, "e") == before


def test_an_end_that_comes_before_any_unit_is_mature_is_pointed_out(service):
    changes = service.edit("PUT", "hasty", experiment(end={"after": "4h"})).json()["changes"]
    assert changes[1:] == ["end: nothing can be proven before 1d; set a later one"]
