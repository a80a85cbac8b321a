import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from harness.builders import experiment
from harness.servers import TOKENS

VALUES = {"boolean": False, "integer": 3, "float": 1.0, "string": "text", "object": {"columns": 3}}
EXPERIMENTS = {
    kind: experiment(arms=[{"name": "a", "payload": v}]) for kind, v in VALUES.items()
} | {
    "plain": experiment(segments=["keen"]),
    "paused": experiment(status="paused"),
    "sessions": experiment(unit="session"),
}


@pytest.fixture
def connect(stack):
    def connect(service, **headers):
        provider = OFREPProvider(service.url, headers_factory=lambda: headers)
        stack.callback(provider.session.close)
        api.set_provider_and_wait(provider)
        return api.get_client()

    return connect


@pytest.mark.parametrize(("kind", "value"), VALUES.items())
def test_the_value_is_the_payload_in_its_own_type(service, connect, kind, value):
    default = {"boolean": True, "integer": 0, "float": 0.0, "string": "", "object": {}}[kind]
    found = getattr(connect(service), f"get_{kind}_details")(kind, default, EvaluationContext("u1"))
    assert (repr(found.value), found.variant, found.reason) == (repr(value), "a", "SPLIT")


def test_a_flag_is_an_assignment(service, connect):
    context = EvaluationContext("u1", {"segments": ["keen"], "plan": "pro"})
    found = connect(service).get_string_details("plain", "default", context)
    again = service.assign("plain", "u1")
    assert (found.value, found.flag_metadata["assignment_id"]) == (
        again["arm"],
        again["assignment_id"],
    )
    assert service.report("plain", segment="keen")["units"] == 1
    assert connect(service).get_string_details("paused", "", context).reason == "DISABLED"
    connect(service).get_string_value("sessions", "", EvaluationContext("s1"))
    assert service.assign("sessions", session_id="s1")["status"] == "returning"


@pytest.mark.parametrize(
    ("flag", "context", "code"),
    [
        ("nope", EvaluationContext("u1"), "FLAG_NOT_FOUND"),
        ("plain", None, "TARGETING_KEY_MISSING"),
        ("plain", EvaluationContext("undefined"), "INVALID_CONTEXT"),
        ("plain", EvaluationContext("u1", {"segments": 3}), "INVALID_CONTEXT"),
    ],
)
def test_errors_reach_the_sdk_with_their_code(service, connect, flag, context, code):
    found = connect(service).get_string_details(flag, "default", context)
    assert (found.value, found.error_code) == ("default", code)
    assert found.error_message.endswith(".")


def test_an_empty_key_is_a_missing_one_and_a_null_attribute_is_no_attribute(service):
    def evaluate(**context):
        return service.http.post(
            "/ofrep/v1/evaluate/flags/integer", json={"context": context}
        ).json()

    assert evaluate(targetingKey="")["errorCode"] == "TARGETING_KEY_MISSING"
    assert evaluate(targetingKey="u1", user_id=None)["value"] == 3


def test_broken_json_is_a_parse_error(service):
    response = service.http.post("/ofrep/v1/evaluate/flags/plain", content="{")
    assert (response.status_code, response.json()["errorCode"]) == (400, "PARSE_ERROR")


def test_the_client_token_may_come_as_an_api_key(serve, connect):
    service, context = serve(EXPERIMENTS, roles=TOKENS), EvaluationContext("u1")
    assert connect(service).get_integer_value("integer", 0, context) == 0
    assert (
        connect(service, **{"X-API-Key": TOKENS["client"]}).get_integer_value("integer", 0, context)
        == 3
    )


def test_an_empty_attribute_counts_as_absent(service, connect):
    context = EvaluationContext("with-blanks", {"session_id": "", "previous_id": ""})
    details = connect(service).get_string_details("plain", "default", context)
    assert details.flag_metadata["status"] == "new"
