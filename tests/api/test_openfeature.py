import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from harness.builders import experiment
from harness.servers import TOKENS

VALUES = {"boolean": False, "integer": 3, "float": 1.0, "string": "text", "object": {"columns": 3}}
DEFAULTS = {"boolean": True, "integer": 7, "float": 7.0, "string": "own", "object": {"own": 1}}
MIXES = {  # the payloads of arms a, b and c; the type to ask for; the values that they give
    "no-payloads": ([None, None, None], "string", ["a", "b", "c"]),
    "some-texts": ([None, "x", "y"], "string", ["a", "x", "y"]),
    "some-objects": ([None, {"n": 1}, {"m": 2}], "object", [{}, {"n": 1}, {"m": 2}]),
    "some-lists": ([None, [1], [2]], "object", [[], [1], [2]]),
    "one-switch": ([None, True, None], "boolean", [False, True, False]),
    "some-integers": ([None, 0, 2], "integer", [DEFAULTS["integer"], 0, 2]),
    "numbers": ([1, 1.5, 2], "float", [1.0, 1.5, 2.0]),
    "many-types": ([{"n": 1}, "x", None], "string", ["a", "b", "c"]),
    "boolean-and-number": ([True, 1, 0], "string", ["a", "b", "c"]),
}


def paying(*payloads):
    return experiment(arms=[{"name": "abc"[n], "payload": each} for n, each in enumerate(payloads)])


EXPERIMENTS = {
    **{kind: paying(value) for kind, value in VALUES.items()},
    **{name: paying(*payloads) for name, (payloads, _, _) in MIXES.items()},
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
    default = DEFAULTS[kind]
    found = getattr(connect(service), f"get_{kind}_details")(kind, default, EvaluationContext("u1"))
    assert (repr(found.value), found.variant, found.reason) == (repr(value), "a", "SPLIT")


@pytest.mark.parametrize("name", MIXES)
def test_all_values_of_a_flag_have_one_type(service, connect, name):
    _, kind, values = MIXES[name]
    evaluate = getattr(connect(service), f"get_{kind}_details")
    contexts = [EvaluationContext("u1", {"force": arm}) for arm in "abc"]
    found = [evaluate(name, DEFAULTS[kind], context) for context in contexts]
    assert [(each.variant, each.error_code) for each in found] == [(arm, None) for arm in "abc"]
    assert repr([each.value for each in found]) == repr(values)


def test_a_pause_gives_the_control_under_a_reason_that_no_provider_discards(service, connect):
    found = connect(service).get_string_details("paused", "own", EvaluationContext("u1"))
    assert (found.value, found.reason, found.flag_metadata["status"]) == ("a", "STATIC", "paused")


def test_a_flag_is_an_assignment(service, connect):
    context = EvaluationContext("u1", {"segments": ["keen"], "plan": "pro"})
    found = connect(service).get_string_details("plain", "default", context)
    again = service.assign("plain", "u1")
    assert (found.value, found.flag_metadata["assignment_id"]) == (
        again["arm"],
        again["assignment_id"],
    )
    assert service.report("plain", segment="keen")["units"] == 1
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
