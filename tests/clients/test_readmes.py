"""The clients' READMEs, run as written. clients/check-install runs this on installed packages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.servers import ROOT, TOKENS, clean_environment, eventually

INSTALLED = os.environ.get("INSTALLED_CLIENTS")
needs_install = pytest.mark.skipif(not INSTALLED, reason="clients/check-install runs it")


def snippets(folder, language):
    text = (ROOT / "clients" / folder / "README.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


PYTHON = snippets("python", "python")
IN_NODE, IN_BROWSER, WITH_OPENFEATURE = snippets("js", "js")


@pytest.fixture
def example(serve):
    settings = {"BANDITD_CONFIG": str(ROOT / "examples/banditd.yaml"), "BANDITD_CORS_ORIGINS": "*"}
    return serve(environment=settings)


def run(command, program, service, folder, **environment):
    environment = clean_environment(BANDITD_SERVER_TOKEN=TOKENS["server"], **environment)
    program = program.replace("localhost:8000", f"localhost:{service.port}")
    return subprocess.check_output([*command, program], cwd=folder, env=environment, text=True)


def revenue(service):
    return sum(service.arms("product-page", "total", metric="revenue").values())


def conversions(service):
    return sum(service.arms("checkout-button", "conversions").values())


def test_the_python_snippets(example, tmp_path):
    python = f"{INSTALLED}/venv/bin/python" if INSTALLED else sys.executable
    path = {} if INSTALLED else {"PYTHONPATH": str(ROOT / "clients/python")}
    for program in PYTHON:
        run([python, "-c"], program, example, tmp_path, **path)
    assert (revenue(example), conversions(example)) == (2 * 19.99, 1)


def test_the_javascript_snippets(example, node_project, page):
    programs = [IN_NODE, WITH_OPENFEATURE] if INSTALLED else [IN_NODE]
    for program in programs:
        run(["node", "--input-type=module", "-e"], program, example, node_project)
    assert revenue(example) == len(programs) * 19.99

    module = node_project / "node_modules/banditd-client/client.js"
    assert module.read_bytes() == example.http.get("/client.js").content
    page.route("**/bundled.js", lambda route: route.fulfill(path=module))
    page.goto(f"http://localhost:{example.port}/healthz")
    page.set_content(
        '<script type="importmap">{"imports": {"banditd-client": "/bundled.js"}}</script>'
        '<a href="/readyz">Buy</a>'
    )
    script = IN_BROWSER.replace("http://localhost:8000", example.url)
    page.add_script_tag(content=script, type="module")
    page.wait_for_selector("body[data-arm]")
    page.click("a")
    eventually(lambda: conversions(example) == 1)


def type_errors(command, programs, suffix):
    """The names of the programs in which the checker finds an error."""
    names = [f"snippet{number}{suffix}" for number in range(len(programs))]
    for name, program in zip(names, programs, strict=True):
        Path(INSTALLED, name).write_text(program)
    checked = subprocess.run([*command, *names], cwd=INSTALLED, capture_output=True, text=True)
    print(checked.stdout)
    return set(re.findall(r"^(\S+?)[:(]\d+.*error", checked.stdout, re.M))


@needs_install
def test_the_python_types_pass_the_snippets_and_catch_a_mistake():
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable=venv/bin/python"]
    mistake = PYTHON[0].replace("user_id", "userid")
    assert type_errors(mypy, [mistake, *PYTHON], ".py") == {"snippet0.py"}


@needs_install
def test_the_typescript_types_pass_the_snippets_and_catch_a_mistake():
    tsc = [
        "node_modules/.bin/tsc",
        "--noEmit",
        "--strict",
        "--module",
        "nodenext",
        "--types",
        "node",
    ]
    programs = [IN_NODE.replace("userId", "userid"), IN_NODE, WITH_OPENFEATURE]
    assert type_errors(tsc, programs, ".ts") == {"snippet0.ts"}
