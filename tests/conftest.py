import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from harness.servers import Banditd, Redis

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_redis(stack, tmp_path):
    return lambda **settings: stack.enter_context(Redis(tmp_path, **settings))


@pytest.fixture
def store(make_redis):
    return make_redis().start()


@pytest.fixture
def make_banditd(stack, tmp_path):
    """A service that has not been started. A traceback in its log fails the test."""
    made = []

    def make(*args, **options):
        made.append(stack.enter_context(Banditd(tmp_path, *args, **options)))
        return made[-1]

    yield make
    for service in made:
        assert "Traceback" not in service.log, service.log


@pytest.fixture
def serve(store, make_banditd):
    return lambda *args, **options: make_banditd(*args, redis_url=store.url, **options).serve()


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as store:
        yield store.start()


@pytest.fixture(scope="module")
def service(request, shared_store):
    """One service for a module, which lists what to serve in EXPERIMENTS."""
    with Banditd(shared_store.folder, request.module.EXPERIMENTS, redis_url=shared_store.url) as it:
        yield it.serve()
        assert "Traceback" not in it.log, it.log


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "browser tests need Chromium on PATH"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page in a new profile. An uncaught error in it fails the test."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []
