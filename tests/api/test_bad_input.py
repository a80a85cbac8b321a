import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.builders import REVENUE, experiment
from harness.servers import bearer

EXPERIMENTS = {
    "e": experiment(metrics=["click", REVENUE]),
    "r": experiment(unit="request"),
    "fuzzed": experiment(metrics=["click", REVENUE], segments=["s"]),
}


def body(**fields):
    return json.dumps({"experiment": "e", "user_id": "known", **fields})


ON_BOTH_ROUTES = [
    ("", 422, "not valid JSON"),
    ('{"experiment": "e",', 422, "not valid JSON"),
    (b'{"experiment": "\xff"}', 422, "not valid JSON"),
    ("[" * 5000, 422, "not valid JSON"),
    (body(user_id="\ud800"), 422, "not valid JSON"),
    ("[]", 422, "The request must be a JSON object."),
    ("null", 422, "The request must be a JSON object."),
    (body(userId="u"), 422, "unknown field, 'userId'"),
    (body(**{"x\n" * 999: 1}), 422, "unknown field"),
    (body(experiment=5), 422, "experiment must be a string."),
    (body(experiment="nope"), 404, "There is no experiment 'nope'."),
    (body(experiment="no\npe" * 999), 404, "There is no experiment"),
    (body(user_id=None), 422, "user_id"),
    (body(user_id=None, session_id="s"), 422, "user_id"),
    *(
        (body(user_id=bad), 422, "what a missing id looks like")
        for bad in ("", "null", "undefined")
    ),
    *(
        (body(user_id=bad), 422, "user_id must be a string or an integer.")
        for bad in (True, 1.5, 1.0, float("nan"), ["u"], {})
    ),
    (body(user_id="x" * 257), 422, "limit of 256 characters"),
    (body(user_id=10**300), 422, "limit of 256 characters"),
    (body(user_id="x" * 65_536), 413, "limit of 64 KB"),
]
ON_ASSIGN = [
    ('{"user_id": "u"}', 422, "experiment is required."),
    (body(force="c"), 422, "'e' has no arm 'c'; it has a, b."),
    (body(enroll="false"), 422, "enroll must be true or false."),
    (body(segments="s"), 422, "segments must be an array."),
    (body(segments=["s", 1]), 422, "segments[1] must be a string."),
]
ON_REWARD = [
    (body(experiment=None), 422, "needs an experiment, a metric or both"),
    ('{"metric": "click"}', 422, "needs a user_id"),
    (body(experiment="r"), 422, "needs its assignment_id"),
    (body(arm="a"), 422, "unknown field, 'arm'"),
    (body(metric="nope"), 422, "'e' has no metric 'nope'; it has click, revenue."),
    (body(assignment_id="xyz"), 422, "16 hexadecimal digits"),
    (body(value=0.5), 422, "value must be 1 or 0"),
    (body(metric="revenue", value=5), 422, "needs a value and an event_id"),
    (body(metric="revenue", event_id="o"), 422, "needs a value and an event_id"),
    *(
        (body(metric="revenue", event_id="o", value=value), 422, cause)
        for value, cause in (
            (float("nan"), "value must be a finite number."),
            (float("inf"), "value must be a finite number."),
            (10**400, "value must be a"),
            ("5", "value must be a number."),
            (True, "value must be a number."),
        )
    ),
]
ON_BATCHES = [
    ("[]", 422, "must be a JSON object"),
    ("{}", 422, "items is required."),
    ('{"items": {}}', 422, "items must be an array."),
    ('{"items": [], "x": 1}', 422, "unknown field, 'x'"),
    (f'{{"items": [{",".join([body(user_id="new")] * 1001)}]}}', 413, "limit of 1,000 items"),
    (f'{{"items": [{body()}]}}' + " " * 2**20, 413, "limit of 1 MB"),
]
CASES = [
    *(("/assign", *case) for case in ON_BOTH_ROUTES + ON_ASSIGN),
    *(("/reward", *case) for case in ON_BOTH_ROUTES + ON_REWARD),
    *((path, *case) for path in ("/assign/batch", "/reward/batch") for case in ON_BATCHES),
]


def sentence_of(answer):
    assert list(answer) == ["detail"]
    sentence = answer["detail"]
    assert sentence.endswith(".")
    assert sentence.isprintable()
    return sentence


@pytest.mark.parametrize(("path", "content", "status", "cause"), CASES, ids=lambda v: ascii(v)[:60])
def test_bad_input_gets_one_sentence_and_changes_nothing(
    service, shared_store, path, content, status, cause
):
    service.assign("e", "known")
    before = shared_store.contents()
    response = service.http.post(path, content=content, headers=bearer("server"))
    assert response.status_code == status
    assert cause in sentence_of(response.json())
    assert len(response.text) < 250
    assert shared_store.contents() == before


def test_a_body_is_json_whatever_its_content_type(service):
    for content_type in ("text/plain;charset=UTF-8", "application/x-www-form-urlencoded"):
        response = service.http.post(
            "/assign", content=body(), headers={"Content-Type": content_type}
        )
        assert response.json()["experiment"] == "e"


def test_a_chunked_body_has_the_same_limit(service):
    def chunks(padding):
        yield body().encode()
        yield from [b" " * 1024] * padding

    assert service.http.post("/assign", content=chunks(60)).status_code == 200
    assert service.http.post("/assign", content=chunks(64)).status_code == 413


def test_a_declared_length_is_refused_before_the_body_comes(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_that_was_cut_off_enrols_nobody(service):
    content = body(user_id="cut-off").encode()
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(
            b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: 999\r\n\r\n" + content
        )
    assert service.assign("e", "cut-off", enroll=False)["status"] == "preview"


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/assign", 405),
        ("/nope%0A", 404),
        ("/experiments/nope/report", 404),
        ("/experiments/e/report?metric=nope", 422),
        ("/experiments/e/report?segment=nope", 422),
    ],
)
def test_other_routes_refuse_in_a_sentence_too(service, path, status):
    response = service.http.get(path, headers=bearer("analyst"))
    assert response.status_code == status
    sentence_of(response.json())


VALUES = st.recursive(
    st.sampled_from(["fuzzed", "a", "click", "revenue", "s", "0" * 16, None, True, 0, 1])
    | st.text(max_size=5)
    | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
FIELDS = "experiment user_id session_id assignment_id segments enroll force metric value event_id"


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, max_size=3))
def test_an_item_is_judged_the_same_alone_and_in_a_batch(service, fields):
    item = {"experiment": "fuzzed", "user_id": "u"} | fields
    for path in ("/assign", "/reward"):
        alone = service.http.post(path, content=json.dumps(item))
        batch = service.http.post(f"{path}/batch", content=json.dumps({"items": [item]}))
        assert alone.status_code in (200, 401, 404, 422)
        (answer,) = batch.json()["items"]
        assert answer.get("detail") == alone.json().get("detail")
