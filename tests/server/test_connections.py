import asyncio
import socket
import struct
import sys
import time

import pytest
import uvicorn

from banditd.server import protocol
from harness.builders import experiment
from harness.servers import free_port

EXPERIMENTS = {"e": experiment()}
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
VISIT = b'{"experiment": "e", "user_id": "u1"}'
ASSIGN = b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % len(VISIT)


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


def test_a_client_that_has_closed_its_own_side_still_gets_a_ready_answer(connection):
    connection.sendall(HEALTH)
    connection.shutdown(socket.SHUT_WR)
    assert read_until(connection, b"}").startswith(b"HTTP/1.1 200")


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
    chunked = b"POST /assign HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
    starts = ASSIGN, ASSIGN + b"\r\n{", chunked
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
            refuse, port=port, http=protocol.ImpatientProtocol, lifespan="off", log_config=None
        )
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve())
        while not server.started:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(3)]
        for (reader, writer), sent_early in zip(connections, (0, len(VISIT)), strict=False):
            writer.write(ASSIGN + b"\r\n" + VISIT[:sent_early])
            await reader.readuntil(b"0\r\n\r\n")
            writer.write(VISIT[sent_early:])
        for reader, writer in connections:
            assert await asyncio.wait_for(reader.read(), 30) == b""
            writer.close()
        server.should_exit = True
        await serving

    monkeypatch.setattr(protocol, "KEEP_ALIVE_SECONDS", 3)
    monkeypatch.setattr(protocol.ImpatientProtocol, "_timer", None)
    asyncio.run(check())
