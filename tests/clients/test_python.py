import asyncio
import logging
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from uuid import uuid4

import pytest
from openfeature import api
from openfeature.evaluation_context import EvaluationContext
from openfeature.track import TrackingEventDetails

from banditd_client import AsyncClient, Client, background, outbox, traffic
from banditd_client.openfeature import BanditdProvider
from harness.servers import ROOT, TOKENS, clean_environment, eventually

from .network import FAULTS, IMPOSTORS

PATIENT, HASTY = 20, 0.03
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the usual certificates is slow


class Awaited:
    """An AsyncClient with each call in a new event loop, as under Django's async_to_sync."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self._client, name)(*args, **kwargs))


@pytest.fixture(params=[Client, Awaited], ids=["sync", "async"])
def kind(request):
    return request.param


@pytest.fixture
def connect(stack, network, counts, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_PAUSE", 0.02)
    monkeypatch.setattr(outbox, "LONGEST_PAUSE", 0.1)

    def connect(kind=Client, timeout=PATIENT, token=TOKENS["server"], **options):
        client = kind(network.url, token=token, timeout=timeout, ssl_context=TLS, **options)
        stack.callback(client.close, 0)
        return client

    return connect


@pytest.fixture
def user():
    return uuid4()


def sees(client, user, name="button", **options):
    found = client.assign(name, user_id=user, default="fallback", **options)
    return found.arm, found.status


def buy(client, user, value, **options):
    return client.reward(metric="revenue", user_id=user, value=value, **options).status


def test_a_user_is_assigned_and_rewarded(connect, kind, service, counts, user):
    client = connect(kind)
    found = client.assign("button", user_id=user)
    assert (found.status, found.payload, found.probability) == ("new", found.arm.upper(), 0.5)
    assert service.assign("button", str(user))["assignment_id"] == found.assignment_id
    assert client.reward("button", user_id=user).arms == {"button": found.arm}
    statuses = [buy(client, user, Decimal("9.5"), event_id=17) for _ in range(2)]
    assert statuses == ["recorded", "duplicate"]
    assert buy(client, user, -2) == "recorded"
    assert buy(client, user, 1, at=datetime.now(UTC) - timedelta(hours=1)) == "early"
    assert counts() == [(found.arm, 7.5)]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [*((Client, f) for f in sorted({*FAULTS, *IMPOSTORS, "trickle"})), (Awaited, "trickle")],
)
def test_whoever_got_the_default_is_not_counted_and_keeps_getting_it(
    connect, kind, network, counts, user, fault
):
    client = connect(kind, HASTY)
    network.fail(fault)  # a slow one lasts until it is healed, so the calls cannot have waited
    assert sees(client, user) == ("fallback", "default")
    assert buy(client, user, 5) == "queued"
    network.heal()
    assert client.flush(PATIENT)
    assert sees(client, user) == ("fallback", "default")
    assert counts() == []


def test_the_fields_of_assign_reach_the_service(connect, network, user):
    fields = {"context": {"device": "mobile"}, "user_agent": "Firefox", "force": "b"}
    connect().assign("banner", user_id=user, segments={"keen"}, **fields)
    assert network.sent("assign")[0].items() >= (fields | {"segments": ["keen"]}).items()


def test_a_trickling_connection_is_given_up(connect, network, user, monkeypatch):
    monkeypatch.setattr("banditd_client.client.SECONDS_FOR_A_LATE_ANSWER", 0.05)
    network.fail("trickle")
    buy(connect(timeout=HASTY), user, 5)
    eventually(lambda: len(network.sent("reward")) > 1)


@pytest.mark.parametrize(("kind", "fault"), [(Client, "older worker"), (Awaited, "lost answer")])
def test_an_arm_lasts_through_an_outage_and_a_reward_counts_once_at_its_time(
    connect, kind, network, counts, user, fault
):
    client, account = connect(kind), uuid4()
    arm, _ = sees(client, user)
    network.fail(fault)
    assert sees(client, user) == sees(client, account, previous_id=user) == (arm, "remembered")
    started = time.time()
    with ThreadPoolExecutor() as pool:
        status = pool.submit(buy, client, user, 5)
        eventually(lambda: len(network.sent("reward")) > 1)
        network.heal()
    assert status.result() in ("recorded", "duplicate")
    (at,) = {item["at"] for item in network.sent("reward")}
    assert (at >= started, counts(), network.sent("withdraw")) == (True, [(arm, 5)], [])


def test_a_buyer_while_redis_is_away_counts_as_a_buyer(
    connect, counts, user, redis_is_away, monkeypatch
):
    monkeypatch.setattr(traffic, "EARLY_SECONDS", 0)
    client = connect()
    with ThreadPoolExecutor() as pool, redis_is_away():
        arm, status = sees(client, user)
        assert (status, sees(client, user)) == ("degraded", (arm, "remembered"))
        assert sees(client, user, "ranking")[1] == "degraded"
        pool.submit(buy, client, user, 5, at=time.time() - 3600)  # so long has the outage been
        eventually(lambda: len(client._traffic().outbox.unfinished) == 2)
    assert (counts(), counts("ranking")) == ([(arm, 5)], [])


def test_a_reward_that_overtakes_another_clients_replay_still_counts(
    connect, service, counts, user, redis_is_away, monkeypatch
):
    replayed = asyncio.Event()
    monkeypatch.setattr(traffic, "asyncio", SimpleNamespace(sleep=lambda _: replayed.wait()))
    client = connect()
    with ThreadPoolExecutor() as pool, redis_is_away():
        status = pool.submit(buy, client, user, 5)
        eventually(lambda: client._traffic()._connection.last_unavailable > 0)
    assert status.result() == "unassigned"
    arm = service.assign("button", str(user))["arm"]
    background._loop().call_soon_threadsafe(replayed.set)
    eventually(lambda: counts() == [(arm, 5)])


def test_a_reward_waits_for_its_own_withdrawal_and_no_other(connect, network, counts, user):
    client, unlucky = connect(), uuid4()
    arm, _ = sees(client, user)
    network.fail("down")
    sees(client, unlucky)
    with ThreadPoolExecutor() as pool:
        statuses = [pool.submit(buy, client, each, 5) for each in (user, unlucky)]
        eventually(lambda: network.sent("reward"))
        network.fail("bad gateway", only="withdraw")
        assert statuses[0].result() == "recorded"
        senders = {item["user_id"] for item in network.sent("reward")}
        network.heal()
        client.flush(PATIENT)
    assert (senders, counts()) == ({str(user)}, [(arm, 5)])


@pytest.mark.parametrize("enrolled", [True, False])
def test_a_winner_reaches_a_user_whose_answers_are_always_late(
    connect, network, change, counts, user, enrolled
):
    client = connect()
    arm = sees(client, user, "changing")[0] if enrolled else "fallback"
    winner = "b" if arm == "a" else "a"
    change(winner=winner)
    network.fail("slow answer", only="assign", delay=0.15)
    client._traffic()._timeout = HASTY
    assert sees(client, user, "changing")[0] == arm
    eventually(lambda: sees(client, user, "changing") == (winner, "remembered"))
    assert (client.flush(PATIENT), counts("changing")) == (True, [(arm, 0)] * enrolled)


def test_a_frozen_service_soon_costs_less_than_the_timeout(connect, kind, network, user):
    client = connect(kind)
    state = getattr(client, "_client", client)._traffic()
    network.fail("slow request")
    state._timeout = 0.001
    for _ in range(traffic.TIMEOUTS_WHEN_FROZEN):
        sees(client, user, enroll=False)
    state._timeout = 3600
    assert sees(client, user, enroll=False) == ("fallback", "default")
    network.heal()
    eventually(lambda: sees(client, user, enroll=False)[1] == "preview")
    network.fail("slow answer", delay=2 * traffic.SECONDS_WHEN_FROZEN)
    assert sees(client, user)[1] == "new"


def test_a_new_session_or_request_is_not_shown_the_last_ones_arm(connect, network, counts, user):
    client = connect()
    for name in ("visit", "ranking"):
        assert sees(client, user, name, session_id=uuid4())[1] == "new"
    network.fail("lost answer", only="assign")
    for name in ("visit", "ranking"):
        assert sees(client, user, name, session_id=uuid4()) == ("fallback", "default")
    assert client.flush(PATIENT)
    assert len(counts("visit")) == 1


def test_a_request_whose_answer_came_too_late_is_withdrawn(connect, network, counts):
    network.fail("slow answer", only="assign")
    assert sees(connect(timeout=HASTY), None, "ranking") == ("fallback", "default")
    eventually(lambda: counts("ranking"))
    network.heal()
    eventually(lambda: not counts("ranking"))


@pytest.mark.parametrize(
    "lost", [None, "None", float("nan"), object(), ["u"], "\ud800", "u" * 2**21], ids=range(7)
)
def test_a_bad_id_is_logged_and_raises_nothing(connect, network, caplog, lost):
    client = connect()
    with caplog.at_level(logging.WARNING, "banditd_client"):
        assert sees(client, lost) == ("fallback", "default")
        assert buy(client, lost, 5) == "refused"
    assert (len(caplog.records), network.sent("withdraw")) == (2, [])


def test_a_wrong_token_and_a_wrong_address_say_so(connect, user):
    receipt = connect(token="wrong").reward(metric="revenue", user_id=user, value=-1)
    assert (receipt.status, "token" in receipt.detail) == ("refused", True)
    with pytest.raises(ValueError, match="http://"):
        Client("localhost:8000")


def test_what_is_kept_and_remembered_has_a_limit(connect, network, counts, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_KEPT_FOR_A_ROUTE", 0)
    client, users = connect(remember=2), [uuid4() for _ in range(3)]
    for user in users:
        sees(client, user)
    network.fail("down")
    statuses = [sees(client, user, enroll=False)[1] for user in users]
    assert statuses == ["default", "remembered", "remembered"]
    assert buy(client, users[0], 5) == "lost"


def test_many_threads_and_tasks_each_get_their_own_answer(connect, network, counts):
    client, waiting = connect(), AsyncClient(network.url, timeout=PATIENT)

    async def together(users):
        async with waiting:
            return await asyncio.gather(*(waiting.assign("button", user_id=u) for u in users))

    def visit(user):
        found = client.assign("button", user_id=user)
        buy(client, user, int(found.assignment_id[:4], 16))
        return found

    users = [uuid4() for _ in range(80)]
    with ThreadPoolExecutor(20) as pool:
        found = list(pool.map(visit, users))
    again = asyncio.run(together(users))
    assert [each.assignment_id for each in again] == [each.assignment_id for each in found]
    assert counts.by_id("button") == {
        each.assignment_id: (each.arm, int(each.assignment_id[:4], 16)) for each in found
    }
    assert len(network.calls) < 3 * len(users)


def run(program, *arguments):
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)],
        env=clean_environment(PYTHONPATH=str(ROOT / "clients/python")),
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )


FORKING = """
import os, sys
from banditd_client import Client
client = Client(sys.argv[1], timeout=20)
def visit(user):
    assert client.assign("button", user_id=sys.argv[2] + user).status == "new"
    assert client.reward(metric="revenue", user_id=sys.argv[2] + user, value=1).status == "recorded"
visit("before")
for child in range(3):
    if not os.fork():
        visit(f"child{child}")
        sys.exit()
    visit(f"beside{child}")
assert [os.wait()[1] for _ in range(3)] == [0] * 3
visit("after")
assert not {"numpy", "banditd", "openfeature"} & sys.modules.keys()
"""


def test_a_client_survives_a_fork(service, counts, user):
    run(FORKING, service.url, user)
    assert [value for _, value in counts()] == [1] * 8


def test_what_is_kept_is_sent_at_exit(service, counts, user):
    arm = service.assign("button", str(user))["arm"]
    program = """
import sys
from banditd_client import Client, outbox
outbox.SECONDS_AT_EXIT = 20
Client(sys.argv[1], timeout=0).reward(metric="revenue", user_id=sys.argv[2], value=5)
"""
    finished = run(program, f"http://localhost:{service.port}", user)
    assert (counts(), finished.stderr) == ([(arm, 5)], "")


def test_openfeature_evaluates_and_tracks(connect, network, service, counts, user):
    api.set_provider_and_wait(BanditdProvider(connect()))
    flags, person = api.get_client(), EvaluationContext(str(user), {"plan": "pro"})
    found = flags.get_string_details("button", "fallback", person)
    assert (found.value, found.reason) == (found.variant.upper(), "SPLIT")
    assert asyncio.run(flags.get_string_value_async("button", "fallback", person)) == found.value
    assert flags.get_integer_details("button", 0, person).error_code == "TYPE_MISMATCH"
    assert flags.get_string_value("unknown", "fallback", person) == "fallback"
    session = flags.get_string_value("visit", "fallback", person)
    for _ in range(2):
        flags.track("revenue", person, TrackingEventDetails(5, {"event_id": "o1", "tax": 1}))
    api.shutdown()
    assert (counts(), counts("visit")) == ([(found.variant, 5)], [(session, 5)])
