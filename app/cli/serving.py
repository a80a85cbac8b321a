"""`banditd serve`: the private Redis, the admin token, and uvicorn with its workers."""

import asyncio
import gc
import logging
import multiprocessing
import os
import secrets
import signal
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from pydantic import SecretStr
from starlette.types import ASGIApp

from ..api.access import Access
from ..api.application import create_application
from ..service.errors import StartupError
from ..service.service import Service
from ..store.errors import StoreUnfitError
from ..store.private import private_redis
from .settings import Settings, read_settings

log = logging.getLogger(__name__)

# uvicorn's 5 s is shorter than load balancers keep idle connections, which causes 502s.
KEEP_ALIVE_SECONDS = 75
SECONDS_TO_DRAIN = 10


def run_service(settings: Settings) -> None:
    _log_to_stderr()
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
        asyncio.run(_check_setup(settings))
        settings.hand_to_workers()
        uvicorn.run(
            f"{__name__}:{create_worker.__name__}",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            loop="uvloop",
            http="httptools",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SECONDS_TO_DRAIN,
        )


def create_worker() -> ASGIApp:
    _log_to_stderr()
    _stop_with_parent()
    settings = read_settings()
    application = create_application(_service(settings), Access(settings.tokens()))
    _calm_the_garbage_collector()
    return application


async def _check_setup(settings: Settings) -> None:
    await _service(settings).check_setup()


def _service(settings: Settings) -> Service:
    assert settings.redis_url is not None
    return Service(settings.redis_url.get_secret_value(), settings.config)


def _kept_token(path: Path) -> SecretStr:
    path.touch(mode=0o600)
    token = path.read_text().strip()
    if not token:
        token = secrets.token_urlsafe(32)
        path.write_text(f"{token}\n")
    log.info("The admin token is in %s", path)
    return SecretStr(token)


def _log_to_stderr() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")


def _unwind_on_signals() -> None:
    """uvicorn raises SIGTERM again once it has drained, which by default would orphan Redis."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # under nohup it stays ignored
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _calm_the_garbage_collector() -> None:
    """Scanning the imported modules pauses every request, and a batch in flight is no garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


def _stop_with_parent() -> None:
    """A worker that outlived a killed supervisor would keep the port from the next service."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()
