"""`banditd serve`: the private Redis, the admin token, and uvicorn with its workers."""

import asyncio
import gc
import logging
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn
from pydantic import SecretStr
from starlette.types import ASGIApp

from ..api.access import Access
from ..api.application import create_application
from ..errors import StartupError, StoreUnfitError
from ..worker.startup import check_setup
from ..worker.worker import Worker
from .connections import Connections, allow_enough_descriptors
from .logs import log_to_stderr
from .private_redis import private_redis
from .protocol import HttpProtocol
from .settings import Settings, read_settings

log = logging.getLogger(__name__)

SECONDS_TO_DRAIN = 10


def run_service(settings: Settings) -> None:
    log_to_stderr()
    _unwind_on_signals()
    with ExitStack() as stack:
        if settings.redis_url is None:
            folder = settings.data_dir.absolute()
            try:
                settings.redis_url = SecretStr(stack.enter_context(private_redis(folder)))
            except StoreUnfitError as error:
                raise StartupError(str(error)) from None
            log.info("Running a private Redis, with its data in %s", folder)
            settings.admin_token = settings.admin_token or _kept_token(folder / "admin-token")
        if settings.workers > 1:
            measurements = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="banditd-measurements-")
            )
            settings.measurements_folder = Path(measurements)
        _require_free_port(settings)
        if not asyncio.run(check_setup(settings.redis(), settings.config)):
            stack.enter_context(_checking_setup_later(settings))
        settings.hand_to_workers()
        uvicorn.run(
            f"{__name__}:{create_worker.__name__}",
            factory=True,
            interface="asgi3",
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            loop="uvloop",
            http=HttpProtocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=SECONDS_TO_DRAIN,
        )


def create_worker() -> ASGIApp:
    log_to_stderr()
    _stop_with_parent()
    settings = read_settings()
    worker = Worker(
        settings.redis(), settings.config, settings.measurements_folder, settings.webhook()
    )
    application = create_application(worker, Access(settings.tokens()), settings.cors_origins)
    dropped = worker.measurements.dropped_connections
    HttpProtocol.open = Connections(allow_enough_descriptors(), dropped)
    _keep_pauses_short()
    return application


def _require_free_port(settings: Settings) -> None:
    """Before the config is applied, so that a service which cannot start changes nothing."""
    host, port = settings.host, settings.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    both = host == "::" and settings.workers > 1  # as uvicorn then binds it
    try:
        socket.create_server((host, port), family=family, dualstack_ipv6=both).close()
    except (OSError, ValueError) as error:
        raise StartupError(f"Cannot listen at --host {host} --port {port}: {error}") from None


@contextmanager
def _checking_setup_later(settings: Settings) -> Iterator[None]:
    """Workers wait for a Redis that is away. If it comes and is unfit, stop them and say why."""
    failures = []

    def check() -> None:
        try:
            while not asyncio.run(check_setup(settings.redis(), settings.config)):
                time.sleep(1)
        except StartupError as error:
            failures.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=check, daemon=True).start()
    try:
        yield
    finally:
        if failures:
            raise failures[0]


def _kept_token(path: Path) -> SecretStr:
    path.touch(mode=0o600)
    token = path.read_text().strip()
    if not token:
        token = secrets.token_urlsafe(32)
        path.write_text(f"{token}\n")
    log.info("The admin token is in %s", path)
    return SecretStr(token)


def _unwind_on_signals() -> None:
    """uvicorn raises SIGTERM again once it has drained, which by default would orphan Redis."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # under nohup it stays ignored
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _keep_pauses_short() -> None:
    # Scanning the imported modules pauses every request, and a batch in flight is no garbage.
    gc.freeze()
    gc.set_threshold(50_000)
    # By default, a thread that builds a report keeps the event loop waiting for 5 ms at a time.
    sys.setswitchinterval(0.0002)


def _stop_with_parent() -> None:
    """A worker that outlived a killed supervisor would keep the port from the next service."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()
