"""The npm package in Node, where one client serves many users."""

import json
import subprocess
from uuid import uuid4

import pytest

from harness.servers import TOKENS, eventually

from .network import IMPOSTORS
from .tabs import HASTY, PATIENT

EVALUATE_LINES = """
import { createInterface } from "node:readline";
import { createClient } from "banditd-client";
import { createProvider } from "banditd-client/openfeature";

const banditd = createClient(JSON.parse(process.argv[1]));
const sees = async (userId, name = "button", ids) => {
  const { arm, status } = await banditd.assign(name, "fallback", { userId, ...ids });
  return [arm, status];
};
const buy = async (userId, value, more) =>
  (await banditd.reward("revenue", { userId, value, ...more })).status;
for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify((await eval(line)) ?? null));
}
"""


@pytest.fixture
def start(stack, node_project, network, counts):
    """Gives a function that evaluates JavaScript. At the end Node must exit by itself."""

    def start(timeout=PATIENT, **more):
        options = {"url": network.url, "token": TOKENS["server"], "timeout": timeout, **more}
        command = ["node", "--input-type=module", "-e", EVALUATE_LINES, json.dumps(options)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        node = stack.enter_context(subprocess.Popen(command, cwd=node_project, text=True, **pipes))

        def evaluate(script):
            print(" ".join(script.split()), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        return evaluate

    return start


@pytest.fixture
def user():
    return repr(str(uuid4()))


def test_many_users_each_get_their_own_answer(start, network, counts, user):
    found = start()(f"""Promise.all(Array.from({{ length: 120 }}, async (_, number) => {{
        const userId = {user} + number;
        const [{{ assignment_id, arm }}] = await Promise.all([
            banditd.assign("button", "fallback", {{ userId }}), buy(userId, number),
        ]);
        return [assignment_id, arm, number];
    }}))""")
    assert counts.by_id("button") == {id: (arm, number) for id, arm, number in found}
    assert len(network.calls) < 20


def test_an_outage_keeps_arms_withdraws_defaults_and_loses_no_reward(start, network, counts, user):
    node = start()
    arm, _ = node(f"sees({user})")
    network.fail("lost answer")
    assert node(f"sees({user})") == [arm, "remembered"]
    assert node(f"sees('account' + {user}, 'button', {{ previousId: {user} }})")[0] == arm
    assert node(f"sees('other' + {user})") == ["fallback", "default"]
    network.fail("down")
    assert node(f"buy({user}, 5)") == "queued"
    assert node("banditd.flush()") is False
    for impostor in IMPOSTORS:
        network.fail(impostor)
        assert (node(f"sees({user})")[0], node("banditd.flush()")) == (arm, False)
    network.heal()
    assert (node("banditd.flush()"), counts()) == (True, [(arm, 5)])
    assert node(f"sees('other' + {user})") == ["fallback", "default"]


def test_a_reward_waits_for_a_withdrawal_and_so_keeps_no_buyer_in(start, network, counts, user):
    node = start()
    network.fail("down")
    node(f"sees({user})")
    network.fail("down", only="withdraw")
    assert (node(f"buy({user}, 5)"), network.sent("reward")) == ("queued", [])
    network.heal()
    assert (node("banditd.flush()"), counts()) == (True, [])


def test_a_frozen_service_soon_costs_a_sixth_of_the_timeout(start, network, user):
    node = start(120)
    ticks_of = """(async (call) => {
        const every = setInterval;
        let ticks = 0;
        globalThis.setInterval = (tick, ms) => every(() => tick(ticks++), ms);
        await call();
        globalThis.setInterval = every;
        return ticks;
    })"""
    network.fail("slow request")
    look = f"() => sees({user}, 'button', {{ enroll: false }})"
    assert node(f"{ticks_of}({look})") == 6
    node(f"Promise.all(Array.from({{ length: 5 }}, {look}))")
    assert node(f"{ticks_of}({look})") == 1
    network.heal()
    eventually(lambda: node(f"({look})()")[1] == "preview")
    network.fail("slow request")
    assert node(f"{ticks_of}({look})") == 6
    network.heal()


def test_a_client_may_be_made_for_one_user(start, service):
    user = str(uuid4())
    _, status = start(userId=user)("sees()")
    assert (status, service.assign("button", user)["status"]) == ("new", "returning")


def test_a_trickling_service_holds_up_no_call(start, network, user):
    network.fail("trickle")
    node = start(HASTY)
    assert node(f"Promise.all([sees({user}), buy({user}, 5)])") == [
        ["fallback", "default"],
        "queued",
    ]
    network.heal()


def test_a_buyer_while_redis_is_away_counts_as_a_buyer(start, counts, redis_is_away, user):
    node = start()
    with redis_is_away():
        arm, status = node(f"sees({user})")
        assert (status, node(f"buy({user}, 5)")) == ("degraded", "queued")
    assert node("banditd.flush()") is True
    assert counts() == [(arm, 5)]


def test_the_fields_of_assign_reach_the_service(start, network, user):
    fields = {"context": {"device": "mobile"}, "segments": ["keen"], "force": "b"}
    start()(f"sees({user}, 'banner', {json.dumps(fields | {'userAgent': 'Firefox'})})")
    assert network.sent("assign")[0].items() >= (fields | {"user_agent": "Firefox"}).items()


def test_a_bad_call_fails_alone(start, user):
    answers = start()(rf"""Promise.all([
        sees({user}), sees(2n ** 70n + BigInt(Date.now())), sees(), sees({{}}), sees("\ud800"),
        sees({user}, "banner", {{ context: globalThis }}),
    ])""")
    assert [status for _, status in answers] == ["new", "new", *["default"] * 4]


def test_a_reward_may_say_when_it_happened(start, user):
    node = start()
    node(f"sees({user})")
    assert node(f"buy({user}, 5, {{ at: new Date(Date.now() - 3600_000) }})") == "early"
    assert node(f"buy({user}, -1, {{ experiment: 'nothing' }})") == "refused"


def test_the_provider_checks_types_and_tracks(start, counts, user):
    node, context = start(), f"{{ targetingKey: {user}, plan: 'pro' }}"
    found = node(f"createProvider(banditd).resolveStringEvaluation('button', 'x', {context})")
    assert (found["value"], found["reason"]) == (found["variant"].upper(), "SPLIT")
    wrong = node(f"createProvider(banditd).resolveNumberEvaluation('button', 0, {context})")
    assert (wrong["value"], wrong["errorCode"]) == (0, "TYPE_MISMATCH")
    node(f"createProvider(banditd).track('revenue', {context}, {{ value: 5, tax: 1 }})")
    eventually(lambda: counts() == [(found["variant"], 5)])
