import asyncio
import re
import resource
import socket
import struct
import sys
import time
from collections import Counter

import pytest
import uvicorn

from banditd.server import connections, protocol
from harness.builders import experiment
from harness.servers import eventually, free_port

EXPERIMENTS = {"e": experiment()}
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
VISIT = b'{"experiment": "e", "user_id": "u1"}'
ASSIGN = b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % len(VISIT)
CHUNKED = b"POST /assign HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n"
OFFER_OF_HTTP_2 = (  # as Java's HttpClient sends it
    b"Connection: Upgrade, HTTP2-Settings\r\n"
    b"HTTP2-Settings: AAEAAEAAAAIAAAABAAMAAABkAAQBAAAAAAUAAEAA\r\nUpgrade: h2c\r\n"
)


@pytest.fixture
def connection(service):
    with socket.create_connection(("127.0.0.1", service.port), 30) as connection:
        yield connection


def read_until(connection, ending, times=1):
    received = b""
    while received.count(ending) < times:
        received += (more := connection.recv(65536))
        assert more, received
    return received


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's tcp_info")
def test_an_answer_is_one_packet(connection):
    connection.sendall(ASSIGN + b"\r\n" + VISIT)
    read_until(connection, b"}")
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
    (data_segments_in,) = struct.unpack_from("I", info, 152)
    assert data_segments_in == 1


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(connection):
    connection.sendall(ASSIGN + b"Expect: 100-continue\r\n\r\n")
    assert read_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
    connection.sendall(VISIT)
    assert b'"arm"' in read_until(connection, b"}")


def test_pipelined_requests_are_answered_in_order(connection):
    connection.sendall((ASSIGN + b"\r\n" + VISIT + HEALTH) * 500)
    answers = read_until(connection, b"}", 1000).split(b"HTTP/1.1 200")[1:]
    assert [b'"arm"' in answer for answer in answers] == [True, False] * 500


def test_the_last_answer_arrives_before_the_connection_closes(connection):
    connection.sendall(ASSIGN + b"Connection: close\r\n\r\n" + VISIT)
    assert b'"arm"' in read_until(connection, b"}")
    assert connection.recv(1) == b""


@pytest.mark.parametrize("requests", [1, 20])
def test_a_client_that_has_closed_its_own_side_gets_its_answers(connection, shared_store, requests):
    shared_store.client.client_pause(100)  # so that they are not ready when it closes
    connection.sendall((ASSIGN + b"\r\n" + VISIT) * requests)
    connection.shutdown(socket.SHUT_WR)
    assert read_to_end(connection).count(b'"arm"') == requests


def test_a_client_that_closes_in_the_middle_of_a_request_is_let_go(connection):
    connection.sendall(ASSIGN + b"\r\n" + VISIT[:5])
    connection.shutdown(socket.SHUT_WR)
    assert read_to_end(connection) == b""


@pytest.mark.parametrize("piece", [1, 50, 10_000])
@pytest.mark.parametrize(
    "request_bytes",
    [
        ASSIGN + OFFER_OF_HTTP_2 + b"\r\n" + VISIT,
        CHUNKED + OFFER_OF_HTTP_2 + b"\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(VISIT), VISIT),
        ASSIGN + b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n" + VISIT,
    ],
    ids=["with a length", "chunked", "websocket"],
)
def test_an_offer_to_upgrade_is_declined_and_the_request_served(connection, request_bytes, piece):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sent = request_bytes * 2 + HEALTH[:-2] + OFFER_OF_HTTP_2 + b"\r\n"
    for start in range(0, len(sent), piece):
        connection.sendall(sent[start : start + piece])
        time.sleep(0.0002)
    answers = read_until(connection, b"}", 3).split(b"HTTP/1.1 200")[1:]
    assert [b'"arm"' in answer for answer in answers] == [True, True, False]


def test_the_body_of_an_offer_is_never_taken_for_a_request(connection):
    head = b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % len(HEALTH)
    connection.sendall(head + OFFER_OF_HTTP_2 + b"\r\n" + HEALTH)
    connection.shutdown(socket.SHUT_WR)
    answers = read_to_end(connection)
    assert (answers[:12], answers.count(b"HTTP/1.1")) == (b"HTTP/1.1 422", 1)


@pytest.mark.parametrize(
    "sent", [b"CONNECT x:1 HTTP/1.1\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"hello"]
)
def test_what_is_not_a_request_gets_400(connection, sent):
    connection.sendall(sent)
    assert read_to_end(connection).startswith(b"HTTP/1.1 400")


@pytest.fixture
def limited(store, make_banditd):
    """Serves under `ulimit` with these arguments."""
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )

    def serve(ulimit):
        service = make_banditd(EXPERIMENTS, redis_url=store.url)
        service.command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *service.command]
        return service.serve()

    return serve


def open_many(stack, service, count, start=b""):
    opened = []
    for _ in range(count):
        opened.append(
            stack.enter_context(socket.create_connection(("127.0.0.1", service.port), 30))
        )
        opened[-1].sendall(start)
    return opened


def test_idle_and_stalled_connections_give_way_to_working_ones(limited, stack, store):
    service = limited("-n 1024")
    (uploading,) = open_many(stack, service, 1, ASSIGN + b"\r\n" + VISIT[:5])
    idle = open_many(stack, service, 1_100)
    assert idle[0].recv(1) == b""
    uploading.sendall(VISIT[5:])
    assert b'"new"' in read_until(uploading, b"}")

    (busy,) = open_many(stack, service, 1)
    for _ in range(11):
        open_many(stack, service, 100, ASSIGN)
        busy.sendall(HEALTH)
        read_until(busy, b"}")
    service.http.get("/healthz", headers={"connection": "close"}).raise_for_status()
    store.client.client_kill_filter(_type="normal")  # it has descriptors left to connect again
    eventually(lambda: service.assign("e", "u2")["status"] in ("new", "returning"))
    counted = re.search(r'reason="gave_way"} (\d+)', service.admin("GET", "/metrics").text)
    assert 2_200 - 768 < int(counted[1]) < 2_200
    eventually(lambda: "gave_way" in service.log)
    assert service.log.count("connections_dropped") < 5


def test_a_low_soft_limit_on_open_files_is_raised(limited, stack):
    first, *_, last = open_many(stack, limited("-S -n 256"), 500)
    for connection in (last, first):
        connection.sendall(HEALTH)
        assert read_until(connection, b"}").startswith(b"HTTP/1.1 200")


def test_when_all_connections_await_answers_a_probe_gets_in_and_a_crowd_gets_503(
    limited, stack, store
):
    def join_the_queue():
        (connection,) = open_many(stack, service, 1, HEALTH + ASSIGN + b"\r\n" + VISIT)
        return connection, read_until(connection, b"}")[:12]

    service = limited("-n 200")
    store.client.client_pause(60_000, all=False)
    queue = [join_the_queue() for _ in range(100 + connections.SPARE_CONNECTIONS - 1)]
    assert {status for _, status in queue} == {b"HTTP/1.1 200"}
    assert b"HTTP/1.1 503" in [join_the_queue()[1] for _ in range(2)]
    store.client.client_unpause()
    assert all(b'"arm"' in read_until(connection, b"}") for connection, _ in queue)


def test_clients_that_never_finish_a_request_are_dropped_and_an_idle_one_is_not(
    service, stack, connection
):
    def connect(start):
        other = stack.enter_context(socket.create_connection(("127.0.0.1", service.port), 30))
        other.sendall(start)
        return other

    connection.sendall(HEALTH)
    read_until(connection, b"}")
    connection.sendall(b"\r\n")  # as some clients do after a request
    starts = ASSIGN, ASSIGN + b"\r\n{", CHUNKED + b"\r\n"
    stalled = [connect(start) for start in starts]
    for start in starts:
        stalled.append(connect(HEALTH + start))
        read_until(stalled[-1], b"}")
    endless = connect(ASSIGN + b"X-Padding: ")
    with pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(200):
            endless.sendall(b"x" * 8192)
            time.sleep(0.005)
    assert service.assign("e", "u2")["status"] == "new"
    assert [each.recv(1) for each in stalled] == [b""] * 6
    connection.sendall(HEALTH)
    assert read_until(connection, b"}").startswith(b"HTTP/1.1 200")


def test_a_connection_is_closed_when_idle_from_the_start_or_after_an_answer(monkeypatch):
    async def refuse(scope, receive, send):
        await send({"type": "http.response.start", "status": 401})
        await send({"type": "http.response.body"})

    async def check():
        port = free_port()
        config = uvicorn.Config(
            refuse, port=port, http=protocol.HttpProtocol, lifespan="off", log_config=None
        )
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve())
        while not server.started:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        clients = [await asyncio.open_connection("127.0.0.1", port) for _ in range(3)]
        for (reader, writer), sent_early in zip(clients, (0, len(VISIT)), strict=False):
            writer.write(ASSIGN + b"\r\n" + VISIT[:sent_early])
            await reader.readuntil(b"0\r\n\r\n")
            writer.write(VISIT[sent_early:])
        for reader, writer in clients:
            assert await asyncio.wait_for(reader.read(), 30) == b""
            writer.close()
        server.should_exit = True
        await serving

    monkeypatch.setattr(protocol, "KEEP_ALIVE_SECONDS", 3)
    room = connections.Connections(10, Counter())
    monkeypatch.setattr(protocol.HttpProtocol, "open", room, raising=False)
    asyncio.run(check())
