"""What holds for every route, whether FastAPI serves it or the lean path does."""

import re

import pytest
from fastapi import APIRouter, Depends

from banditd.api.access import Identified, require_admin
from banditd.api.lean import LeanRoute
from harness.builders import experiment

EXPERIMENTS = {"e": experiment(segments=["mobile"])}


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(service, shared_store):
    before = shared_store.contents()
    for path, methods in service.get("/openapi.json")["paths"].items():
        for method in methods:
            address = re.sub(r"{\w+}", "e", path)
            body = {"experiment": "e", "user_id": "u1"}
            response = service.admin(method, f"{address}?nonsense", json=body)
            assert response.status_code == 422, (method, path)
            assert "no query parameter 'nonsense'" in response.text
    assert shared_store.contents() == before


@pytest.mark.parametrize(
    ("address", "ending"),
    [
        ("/experiments/e/report?segments=mobile", "the nearest is 'segment'."),
        ("/experiments/e/report?format=csv&Metric=x", "the nearest is 'metric'."),
        ("/experiments/e/report?name=e", "baseline, format, curves"),
        ("/experiments/e/report?segment=mobile&segment=other", "'segment' is given twice."),
        ("/metrics?x=1", "this route takes none."),
    ],
)
def test_the_refusal_says_what_would_do(service, address, ending):
    assert ending in service.admin("GET", address).json()["detail"]


def test_a_misspelt_dry_run_applies_nothing(serve):
    service = serve()
    assert "'dry_run'" in service.put_config(EXPERIMENTS, dryrun=True).json()["detail"]
    assert service.get("/config") == {"experiments": {}}


def test_openfeature_gets_the_refusal_in_its_own_form(service):
    answer = service.http.post("/ofrep/v1/evaluate/flags/e?x=1", json={}).json()
    assert (answer["key"], answer["errorCode"]) == ("e", "GENERAL")


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/client.js", "/static/api.js"])
def test_pages_and_their_files_take_any_query(service, path):
    assert service.http.get(f"{path}?v=3&utm_source=mail&banditd.e=b").status_code == 200


def plain(body: dict, caller: Identified, user_agent: str = ""): ...
def with_a_query(body: dict, caller: Identified, user_agent: str = "", debug: bool = False): ...


@pytest.mark.parametrize(
    ("of_router", "of_route", "endpoint", "cause"),
    [
        ([Depends(require_admin)], [], plain, "would skip .*require_admin"),
        ([], [Depends(require_admin)], plain, "would skip .*require_admin"),
        ([], [], with_a_query, "takes only"),
    ],
)
def test_a_lean_route_cannot_declare_what_would_be_skipped(of_router, of_route, endpoint, cause):
    router = APIRouter(dependencies=of_router)
    router.post("/x", dependencies=of_route)(endpoint)
    with pytest.raises(TypeError, match=cause):
        LeanRoute(router.routes[0], admission=None, limit=1)
