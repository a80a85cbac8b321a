import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from playwright.sync_api import expect

from harness.builders import REVENUE, experiment, users
from harness.servers import TOKENS

EXPERIMENTS = {"checkout-button": experiment(metrics=["click", REVENUE])}
CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


def test_every_route_says_what_it_takes_and_how_it_fails(service):
    for path, methods in service.get("/openapi.json")["paths"].items():
        for operation in methods.values():
            assert operation["description"], path
            assert "HTTPValidationError" not in str(operation), path
            assert path == "/healthz" or len(operation["responses"]) > 1, path


def test_the_examples_fit_their_schemas(service):
    components = service.get("/openapi.json")["components"]
    with_examples = {
        name: each for name, each in components["schemas"].items() if "examples" in each
    }
    assert {"AssignRequest", "Assignment", "Receipt", "ArmReport", "Flag", "Error"} <= set(
        with_examples
    )
    for schema in with_examples.values():
        given = schema["examples"][0]  # FastAPI drops an example's nulls, so `required` cannot hold
        jsonschema.validate(given, schema | {"components": components, "required": []})
        assert set(given) <= set(schema["properties"])


@pytest.mark.parametrize("prefix", ["", "/tools/banditd"])
def test_the_docs_page_assigns_a_user_and_loads_nothing_from_elsewhere(service, page, prefix):
    def strip_prefix(route):  # as a proxy would
        route.continue_(url=route.request.url.replace(base, service.url))

    base, requested = service.url + prefix, []
    page.route(f"{base}/**", strip_prefix)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{base}/docs")
    page.locator("[data-path='/assign']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"assignment_id"')
    assert [url for url in requested if not url.startswith(base)] == []


def test_schemathesis_finds_no_server_error_and_no_mismatch(service, tmp_path):
    service.assign_all("checkout-button", users(100))
    service.reward_all("checkout-button", users(20))
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "checkout-button"\n"path.key" = "checkout-button"\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += "--checks", CHECKS, "--seed", "1", "--max-examples", "20"
    command += (
        "--phases",
        "examples,coverage,fuzzing",
        "-H",
        f"Authorization: Bearer {TOKENS['admin']}",
    )
    command += "--exclude-path-regex", "/units$"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
