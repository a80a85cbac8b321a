import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from banditd.stats.table import DAY
from harness.builders import experiment, users, visit
from harness.servers import BANDITD, TOKENS, Server, eventually, free_port
from harness.time_travel import pass_time

HOSTILE = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
EXPERIMENTS = {
    "button": experiment(
        arms=["a", {"name": "b", "label": HOSTILE}],
        description=HOSTILE,
        policy="fixed",
        metrics=["click", "signup"],
        segments=["keen"],
        tags={"team": HOSTILE},
    ),
    "fresh": experiment(),
    "wide": experiment(arms=[f"{'long-name-' * 6}{number}" for number in range(20)]),
}


@pytest.fixture(scope="module")
def decided(service, shared_store):
    visit(service, "button", users(4000), {"a": 0.1, "b": 0.2})
    pass_time(shared_store, "button", DAY)


def open_dashboard(page, service, route=""):
    page.goto(f"{service.url}/#token={TOKENS['analyst']}&{route}")


def test_it_asks_for_the_token_and_then_lists_the_verdicts(page, service, decided):
    page.goto(service.url)
    for token, shown in (
        ("wrong", "BANDITD_ANALYST_TOKEN"),
        (TOKENS["analyst"], "b beats every other arm"),
    ):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(shown)
    page.get_by_label("Filter").fill("fre")
    expect(page.locator(".rows li")).to_have_count(1)
    page.get_by_role("link", name="fresh").click()
    expect(page.locator(".verdict")).to_contain_text("No units have entered yet.")


def test_an_experiment_shows_its_report_and_hostile_text_stays_text(page, service, decided):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    open_dashboard(page, service, "experiment=button")
    expect(page.locator(".chart svg")).to_have_count(3)
    expect(page.locator("tbody tr").nth(1)).to_contain_text(re.compile(r"<img.*20\.0.%\+\d+\.\d%"))
    expect(page.get_by_text(HOSTILE)).to_have_count(2)
    assert (page.evaluate("window.hacked"), complaints) == (None, [])
    assert TOKENS["analyst"] not in page.url
    assert "default-src 'none'" in service.http.get("/").headers["content-security-policy"]


def test_charts_tell_their_values_to_the_pointer_and_follow_the_window(page, service, decided):
    open_dashboard(page, service, "experiment=button")
    tip = page.locator(".tip:visible")
    for name, values in (
        ("likely rates", r"above 1\d\.\d\d%b>99\.9%a<0\.1%"),
        ("lift", r"^\+\d+\.\d% to \+\d+\.\d%b\+\d+\.\d%$"),
        ("traffic", r"^From .*a50\.0%b50\.0%$"),
    ):
        page.get_by_role("img", name=name).hover()
        expect(tip).to_have_text(re.compile(values))
    page.locator("h1").hover()
    expect(tip).to_have_count(0)

    lifts = page.get_by_role("img", name="lift")
    wide = lifts.get_attribute("width")
    page.set_viewport_size({"width": 400, "height": 700})
    expect(lifts).not_to_have_attribute("width", wide)
    assert "NaN" not in page.locator("main").inner_html()


@pytest.mark.parametrize(
    ("start", "end", "labels"),
    [
        ("2027-03-01T09:59:52", "2027-03-01T10:00:12", "09:59:55 10:00:00 10:00:05 10:00:10"),
        ("2027-03-01T09:10", "2027-03-01T10:20", "09:15 09:30 09:45 10:00 10:15"),
        ("2027-03-27T13:00", "2027-03-28T13:00", "18:00 Mar 28 06:00 12:00"),  # summer time starts
        ("2027-03-25T13:00", "2027-04-02T13:00", "Mar 27 Mar 29 Mar 31 Apr 2"),
        ("2026-11-15T00:00", "2027-11-15T00:00", "Jan 2027 Apr 2027 Jul 2027 Oct 2027"),
    ],
)
def test_a_time_axis_has_round_times_by_the_readers_clock(browser, service, start, end, labels):
    script = """async (ends) => (await import("/static/axes.js"))
        .timeTicks(ends.map((end) => new Date(end) / 1000), 5).map(([, label]) => label)"""
    with browser.new_context(timezone_id="Europe/Berlin") as context:
        page = context.new_page()
        page.goto(service.url)
        assert " ".join(page.evaluate(script, [start, end])) == labels


def test_the_pickers_change_the_view_and_the_download(page, service, decided):
    open_dashboard(page, service, "experiment=button")
    page.get_by_label("Baseline", exact=True).select_option("b")
    expect(page.locator("tbody tr").first).to_contain_text("\N{MINUS SIGN}50.")
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert ",-0.5" in Path(download.value.path()).read_text()
    page.get_by_label("Metric", exact=True).select_option("signup")
    expect(page.locator(".verdict")).to_contain_text("exploratory")
    page.get_by_label("Segment", exact=True).select_option("keen")
    expect(page.locator(".verdict")).to_contain_text("No units have entered yet.")


def test_twenty_long_names_fit_a_phone_and_it_updates_by_itself(page, service):
    page.set_viewport_size({"width": 360, "height": 700})
    open_dashboard(page, service, "experiment=wide")
    expect(page.locator(".stat dd").first).to_have_text("0")
    service.assign_all("wide", users(1234))
    service.reward_all("wide", users(300))
    expect(page.locator(".stat dd").first).to_have_text("1,234")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_empty_and_error_states_and_the_impact_page(page, serve, store):
    service = serve()
    open_dashboard(page, service)
    expect(page.locator("main")).to_contain_text("No experiments yet")
    open_dashboard(page, service, "experiment=nope")
    expect(page.locator("main")).to_contain_text("There is no experiment 'nope'.")
    page.get_by_role("link", name="Impact").click()
    expect(page.locator("main")).to_contain_text("No experiment has finished yet")

    service.put_config({"button": EXPERIMENTS["button"]})
    visit(service, "button", users(2000), {"a": 0.1, "b": 0.2})
    pass_time(store, "button", DAY)
    service.put_config({"button": EXPERIMENTS["button"] | {"winner": "b"}})
    page.get_by_label("Group by", exact=True).select_option("team")
    expect(page.locator("h2")).to_have_text(f"click · {HOSTILE}")

    service.stop()
    expect(page.locator("#trouble")).to_contain_text("may be out of date")
    service.serve()
    expect(page.locator("#trouble")).to_be_hidden()


def test_the_demo_reaches_a_verdict_and_its_shop_works(page, stack, tmp_path):
    command = [BANDITD, "demo", "--port", free_port()]
    ignored = {"BANDITD_REDIS_URL": f"redis://127.0.0.1:{free_port()}"}
    demo = stack.enter_context(Server(command, tmp_path, ignored)).start()
    dashboard, shop = eventually(
        lambda: re.search(r"Dashboard: +(\S+)\s+Shop page: +(\S+)", demo.log)
    ).groups()
    page.goto(shop)
    page.get_by_role("button", name="Buy").click()
    expect(page.get_by_role("button")).to_have_text("Thank you!")
    page.goto(dashboard)
    expect(page.locator(".verdict")).to_contain_text(
        "free-shipping beats every other arm", timeout=90_000
    )
    assert demo.stop() == 0
    assert not (tmp_path / ".banditd").exists()
