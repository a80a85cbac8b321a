import pytest

from harness.builders import REVENUE, experiment
from harness.servers import TOKENS, bearer

EXPERIMENTS = {"e": experiment(metrics=["click", REVENUE])}
VISIT = {"experiment": "e", "user_id": "u1"}
ORDER = VISIT | {"metric": "revenue", "value": 5, "event_id": "o1"}


def statuses(service, headers):
    """For a visit, a click, an order and a report."""
    posts = [("/assign", VISIT), ("/reward", VISIT), ("/reward", ORDER)]
    responses = [service.http.post(path, json=body, headers=headers) for path, body in posts]
    responses.append(service.http.get("/experiments/e/report", headers=headers))
    for response in responses:
        assert ("www-authenticate" in response.headers) == (response.status_code == 401)
    return [response.status_code for response in responses]


def test_each_token_opens_its_own_routes(serve):
    service = serve(EXPERIMENTS, roles=TOKENS)
    assert {role: statuses(service, bearer(role)) for role in TOKENS} == {
        "admin": [200, 200, 200, 200],
        "analyst": [403, 403, 403, 200],
        "editor": [403, 403, 403, 409],
        "server": [200, 200, 200, 403],
        "client": [200, 200, 403, 403],
    }
    for wrong in (b"Bearer wrong", b"Bearer", b"Basic admin-secret", b"Bearer admin-secre\xff"):
        assert statuses(service, {"Authorization": wrong}) == [401] * 4
    assert statuses(service, {}) == [401] * 4
    assert service.http.post("/assign/batch", json={"items": []}).status_code == 401
    assert not any(token in service.log for token in TOKENS.values())


def test_without_tokens_only_the_client_routes_are_open(serve):
    service = serve(EXPERIMENTS, roles=[], environment={"BANDITD_ADMIN_TOKEN": " "})
    assert (
        statuses(service, {})
        == statuses(service, {"Authorization": "Bearer"})
        == [200, 200, 401, 401]
    )
    detail = service.http.get("/experiments").json()["detail"]
    assert "BANDITD_ADMIN_TOKEN" in detail
    assert "none is set" in detail


def test_a_batch_cannot_smuggle_revenue(service):
    service.assign("e", "u1")
    items = [ORDER, ORDER | {"experiment": None}, VISIT]
    answers = service.http.post("/reward/batch", json={"items": items}).json()["items"]
    assert ["BANDITD_SERVER_TOKEN" in answer.get("detail", "") for answer in answers] == [1, 1, 0]
    assert service.arms("e", "total", metric="revenue") == {"a": 0, "b": 0}


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/openapi.json"])
def test_probes_and_docs_are_open(service, path):
    assert service.http.get(path).status_code == 200


def test_the_lean_routes_are_in_the_schema(service):
    paths = service.get("/openapi.json")["paths"]
    for path in ("/assign", "/reward", "/assign/batch", "/reward/batch"):
        assert paths[path]["post"]["requestBody"]["required"]
        assert {"200", "413", "422", "503"} <= set(paths[path]["post"]["responses"])
