"""The private Redis: a durable server on a unix socket, which lives as long as the service."""

import fcntl
import logging
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import redis

from ..errors import StoreUnfitError
from ..log_events import log_data_loss
from ..store.catalog import WHOLE_STORE, noting_loss
from .append_only import AppendOnlyFiles
from .redis_program import find_server

log = logging.getLogger(__name__)

SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "maxmemory-policy": "noeviction",
    "hash-max-listpack-entries": "4096",
    "save": "",
    "aof-load-truncated": "no",  # see append_only.py
    # Redis and Valkey cannot read each other's newer snapshots, and PATH may offer either.
    "aof-use-rdb-preamble": "no",
}
SECONDS_TO_LEAVE = 30
LONGEST_BACKOFF = 10
POLL_SECONDS = 0.02
SECONDS_BETWEEN_SIZES = 0.1


@contextmanager
def private_redis(folder: Path) -> Iterator[str]:
    """Run a Redis with its data in `folder`, and give its URL."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            service_lock = stack.enter_context((folder / "service.lock").open("a"))
            server_lock = stack.enter_context((folder / "redis.lock").open("a+"))
        except OSError as error:
            raise StoreUnfitError(
                f"Cannot keep data in {folder}: {error.strerror}. "
                "Pass another --data-dir, or a --redis-url (BANDITD_REDIS_URL)."
            ) from None
        if not _try_lock(service_lock):
            raise StoreUnfitError(
                f"Another banditd is using the data folder {folder}. "
                "Stop it, or pass another --data-dir."
            )
        program = find_server()
        _replace_survivor(server_lock)

        # Not in the data folder or TMPDIR, which may be longer than a socket's path can be.
        socket_folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="banditd-", dir="/tmp")
        )
        socket = Path(socket_folder, "redis.sock")
        server_lock.truncate(0)
        print(socket, file=server_lock, flush=True)

        server = _Server(program, folder, socket, server_lock)
        stack.callback(server.stop)
        server.start()
        server.keep_running()
        yield f"unix://{socket}"


class _Server:
    def __init__(self, program: Path, folder: Path, socket: Path, lock: TextIO) -> None:
        self._folder, self._socket, self._lock = folder, socket, lock
        self._log_path = folder / "redis.log"
        options = {"port": "0", "unixsocket": str(socket), **SETTINGS}
        self._command = [str(program.absolute())]
        for name, value in options.items():
            self._command += f"--{name}", value
        self._stopping = threading.Event()
        self._changing = threading.Lock()
        self._program, self._files = program, AppendOnlyFiles(folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._checked = False  # a loss has been reported, so sizes may be noted again

    def start(self) -> None:
        """Returns once it has loaded its data."""
        self._checked = False
        missing = self._files.missing_bytes()
        while not self._spawn_and_load():
            last_words = self._log_path.read_text(errors="replace").splitlines()[-3:]
            cut_short = any("Unexpected end of file" in line for line in last_words)
            if not ((cut_short or self._files.ends_in_zeros()) and self._files.mend(self._program)):
                raise StoreUnfitError(
                    "\n".join([f"Redis did not start. {self._log_path} ends:", *last_words])
                )
            missing = self._files.missing_bytes()
        if missing:
            self._report_loss(missing)
        self._checked = True

    def keep_running(self) -> None:
        threading.Thread(target=self._restart_when_dead, daemon=True).start()

    def stop(self) -> None:
        with self._changing:
            self._stopping.set()
        if self._process is None:
            return
        self._process.terminate()
        try:
            self._process.wait(SECONDS_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self._process.kill()  # safe: every acknowledged write is already on disk
            self._process.wait()
        self._note_size()

    def _spawn_and_load(self) -> bool:
        with self._changing, self._log_path.open("ab") as output:
            if self._stopping.is_set():
                return False
            process = self._process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[self._lock.fileno()],  # the lock then outlives us for as long as it does
                start_new_session=True,  # Ctrl-C must not stop it before the workers have drained
            )
        with _client(self._socket) as client:
            while process.poll() is None:
                with suppress(redis.ConnectionError, redis.TimeoutError):
                    return bool(client.ping())
                time.sleep(POLL_SECONDS)
        return False

    def _report_loss(self, missing: int) -> None:
        account = f"Redis's append-only file was {missing:,} bytes shorter than it had been."
        log_data_loss(account)
        script, keys, arguments = noting_loss(WHOLE_STORE, account)
        with _client(self._socket) as client:
            client.eval(script.source, len(keys), *keys, *arguments)

    def _note_size(self) -> None:
        with self._changing:
            if self._checked:
                self._files.note_size()

    def _restart_when_dead(self) -> None:
        backoff = 0.0
        while self._process:
            started = time.monotonic()
            while (status := self._process.poll()) is None:
                self._note_size()
                time.sleep(SECONDS_BETWEEN_SIZES)
            ran_well = time.monotonic() - started > LONGEST_BACKOFF
            backoff = 0.1 if ran_well else min(max(2 * backoff, 0.1), LONGEST_BACKOFF)
            if self._stopping.wait(backoff):
                return
            log.error("Redis exited with status %d (see %s); restarting", status, self._log_path)
            with suppress(StoreUnfitError, redis.RedisError, OSError):  # the next turn tries again
                self.start()


def _replace_survivor(server_lock: TextIO) -> None:
    """Take the server's lock, stopping any Redis that outlived a killed service and holds it."""
    server_lock.seek(0)
    old_socket = Path(server_lock.readline().strip())
    deadline = time.monotonic() + SECONDS_TO_LEAVE
    survived = False
    while not _try_lock(server_lock):
        if time.monotonic() > deadline:
            raise StoreUnfitError(
                f"A Redis from an earlier run holds {server_lock.name} and does not stop; end it."
            )
        survived = True
        with suppress(redis.RedisError), _client(old_socket) as client:
            client.shutdown()
        time.sleep(POLL_SECONDS)
    if survived:
        log.warning("Stopped the Redis of an earlier run, which had outlived its service")
        with suppress(OSError):
            old_socket.parent.rmdir()


def _try_lock(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _client(socket: Path) -> redis.Redis:
    return redis.Redis.from_url(f"unix://{socket}", protocol=2, socket_timeout=1)
