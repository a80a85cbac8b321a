import re

import httpx
from playwright.sync_api import expect

from banditd.cli.demo.visitors import CONFIG
from banditd.config.loading import parse_config
from banditd.policies import Config
from harness.servers import BANDITD, Server, eventually, free_port


def test_the_demo_counts_a_purchase_at_human_speed_and_admits_listed_origins(page, stack, tmp_path):
    port, origin = free_port(), "http://shop.localhost"
    demo = Server([BANDITD, "demo", "--port", port], tmp_path, {"BANDITD_CORS_ORIGINS": origin})
    stack.enter_context(demo).start()
    page.goto(eventually(lambda: re.search(r"Shop page: +(\S+)", demo.log))[1])
    with page.expect_response("**/reward/batch") as rewarded:
        page.get_by_role("button", name="Buy").click()
    expect(page.get_by_role("status")).to_have_text("Your purchase is recorded.")

    experiments = parse_config(CONFIG.read_bytes(), "demo", Config).config.experiments
    credited = [name for receipt in rewarded.value.json()["items"] for name in receipt["arms"]]
    assert [experiments[name].window >= 3600 for name in credited] == [True, True]

    visit = {"experiment": credited[0], "user_id": "u1"}
    statuses = [
        httpx.post(
            f"http://127.0.0.1:{port}/assign", json=visit, headers={"origin": each}
        ).status_code
        for each in (origin, "http://other.localhost")
    ]
    assert statuses == [200, 403]
