"""The manual's examples, run as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from banditd.config.loading import parse_config
from banditd.policies import Config
from harness.servers import BANDITD, ROOT, bearer, eventually

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = {"BANDITD_CONFIG": str(ROOT / "examples/banditd.yaml"), "BANDITD_CORS_ORIGINS": "*"}


def blocks(language, *pages):
    pattern = rf"```{language}\n(.*?)```"
    return [
        b for page in pages or PAGES for b in re.findall(pattern, (ROOT / page).read_text(), re.S)
    ]


@pytest.mark.parametrize("text", blocks("yaml"), ids=lambda text: text.split()[1])
def test_every_config_is_valid(text):
    assert parse_config(text.encode(), "docs", Config).config.experiments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_offline_commands_run(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    commands = [
        shlex.split(line) for line in lines if re.match("banditd (compare|impact|simulate)", line)
    ]
    assert len(commands) >= 3
    for _, name, *options in commands:
        fewer = ["--runs", "4"] * (name == "simulate")
        assert subprocess.check_output([BANDITD, name, *options, *fewer], cwd=tmp_path)


def test_the_requests_in_the_api_page_get_the_answers_shown(serve):
    service = serve(environment=EXAMPLE)
    pattern = r"POST (\S+)\n(Authorization.*\n)?(.*)\n\n([^`]*)```"
    for path, token, body, text in re.findall(pattern, (ROOT / "docs/api.md").read_text()):
        answer = service.http.post(
            path, content=body, headers=bearer("server") if token else {}
        ).json()
        shown = json.loads(text)
        assert (list(answer), answer["status"]) == (list(shown), shown["status"])
    assert sum(service.arms("product-page", "total", metric="revenue").values()) == 19.99


def test_the_openfeature_example(serve):
    service = serve(environment=EXAMPLE)
    (program,) = blocks("python", "docs/api.md")
    printed = subprocess.check_output(
        [sys.executable, "-c", program.replace("http://localhost:8000", service.url)]
    )
    assert printed.decode().strip() == service.assign("checkout-button", "u1")["arm"]


def test_the_browser_example(serve, page):
    service = serve(environment=EXAMPLE)
    (script,) = blocks("js", "docs/browser.md")
    page.goto(f"http://localhost:{service.port}/healthz")
    page.set_content('<a href="/readyz">Buy</a>')
    page.add_script_tag(content=script.replace("http://localhost:8000", service.url), type="module")
    page.wait_for_selector("body[data-arm]")
    page.click("a")
    eventually(lambda: sum(service.arms("checkout-button", "conversions").values()) == 1)


def test_a_policy_is_one_module_and_its_registration(tmp_path):
    policies = shutil.copytree(ROOT / "app", tmp_path / "banditd") / "policies"
    (policies / "greedy.py").write_text(*blocks("python", "docs/architecture.md"))
    registry = (policies / "__init__.py").read_text().replace("| Fixed", "| Fixed | Greedy")
    (policies / "__init__.py").write_text(f"from .greedy import Greedy\n{registry}")
    command = [
        BANDITD,
        "simulate",
        "--rates=0,.5",
        "--users=5000",
        "--runs=5",
        "--policy=greedy",
        "--json",
    ]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert json.loads(output)["policies"][0]["best_arm_share"] > 0.95
