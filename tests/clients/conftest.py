"""The clients' tests share one service, and each looks only at the units that it adds."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from harness.builders import experiment
from harness.servers import ROOT, Banditd, Redis

from .network import Counts, Network, redis_refusing_writes
from .tabs import Tab

METRICS = ["click", {"name": "revenue", "kind": "sum", "max": 2**39, "source": "any"}]
counted = partial(experiment, metrics=METRICS, policy="fixed")
EXPERIMENTS = {
    "button": counted(arms=[{"name": "a", "payload": "A"}, {"name": "b", "payload": "B"}]),
    "banner": counted(segments=["keen"]),
    "visit": counted(unit="session"),
    "ranking": counted(unit="request"),
    "probe": counted(unit="request"),
}


@pytest.fixture(scope="package")
def shared_store(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as store:
        yield store.start()


@pytest.fixture(scope="package")
def service(shared_store):
    with Banditd(shared_store.folder, EXPERIMENTS, redis_url=shared_store.url) as it:
        yield it.serve()
        assert "Traceback" not in it.log, it.log


@pytest.fixture
def network(service):
    with Network(service) as network:
        yield network


@pytest.fixture
def counts(service):
    return Counts(service)


@pytest.fixture
def change(service):
    """Makes the experiment `changing`, and gives a function that patches it."""
    service.edit("PUT", "changing", counted()).raise_for_status()
    yield lambda **patch: service.edit("PATCH", "changing", patch).raise_for_status()
    service.edit("PATCH", "changing", {"status": "archived"})
    service.edit("DELETE", "changing").raise_for_status()


@pytest.fixture(scope="module")
def first_page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def tab(first_page, network, counts):
    """One profile serves a module, since a new one is slow. An uncaught error fails the test."""
    context, errors = first_page.context, []
    context.on("weberror", note := lambda error: errors.append(error.error))
    yield Tab(first_page, network)
    context.remove_listener("weberror", note)
    for other in context.pages[1:]:
        other.close()
    first_page.goto(f"http://localhost:{network.server_port}/")
    first_page.evaluate("localStorage.clear()")
    context.clear_cookies()
    assert errors == []


@pytest.fixture
def redis_is_away(shared_store, service):
    return partial(redis_refusing_writes, shared_store, service)


@pytest.fixture(scope="package")
def node_project(tmp_path_factory):
    """A folder in which the npm package is installed."""
    if installed := os.environ.get("INSTALLED_CLIENTS"):
        return Path(installed)
    if not shutil.which("npm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("these tests need Node and npm")
    project = tmp_path_factory.mktemp("node")
    for folder in ("clients/js", "app/web"):  # packing writes beside its source
        shutil.copytree(ROOT / folder, project / folder)
    packed = subprocess.check_output(["npm", "pack", "--silent", "./clients/js"], cwd=project)
    shutil.unpack_archive(
        project / packed.decode().strip(), project / "node_modules", filter="data"
    )
    (project / "node_modules/package").rename(project / "node_modules/banditd-client")
    return project
