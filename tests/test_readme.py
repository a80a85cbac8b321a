import json
import os
import subprocess

import pytest

from harness.servers import BANDITD, ROOT, eventually
from tests.test_docs import blocks


@pytest.mark.parametrize("workers", [1, 2])
def test_the_curl_lines_move_traffic_also_beside_an_app_py(make_banditd, tmp_path, workers):
    (tmp_path / "app.py").write_text("raise SystemExit('the wrong app was imported')")
    service = make_banditd(
        program=os.environ.get("INSTALLED_BANDITD", BANDITD),
        workers=workers,
        roles=[],
        environment={"BANDITD_CONFIG": str(ROOT / "examples/banditd.yaml")},
    ).serve()

    def paste(lines):
        script = lines.replace("localhost:8000", f"127.0.0.1:{service.port}")
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)

    first_steps, visitors = [block for block in blocks("sh", "README.md") if "curl" in block]
    assignment, receipt, report = map(json.loads, paste(first_steps).splitlines())
    assert (assignment["status"], receipt["status"], report["units"]) == ("new", "recorded", 1)

    paste(visitors)
    report_line = first_steps[first_steps.rindex("curl") :]
    eventually(lambda: json.loads(paste(report_line))["arms"][1]["weight"] > 0.9)
    for path in ("/", "/client.js", "/static/plot.js"):
        assert service.http.get(path).status_code == 200
