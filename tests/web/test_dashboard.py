import re
import subprocess
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from banditd.stats.table import DAY, HOUR
from harness.builders import REVENUE, experiment, users, visit
from harness.servers import BANDITD, TOKENS, Server, clean_environment, eventually, free_port
from harness.time_travel import pass_time, prefix_of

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
    "numbered": experiment(arms=["000", "007"], policy="fixed"),
    "wide": experiment(arms=[f"{'long-name-' * 6}{number}" for number in range(20)]),
}
B_WINS, LEVEL = {"a": 0.1, "b": 0.3}, {"a": 0.1, "b": 0.1}
CHURN = {"name": "churn", "better": "lower", "guardrail": "10%"}
# Made through the API: the keys of each, its rates, and what is changed after three days.
STORIES = {
    "waiting": ({"end": {"after": "14d"}}, LEVEL, {}),
    "won": ({}, B_WINS, {}),
    "to-ship": ({}, B_WINS, {}),
    "no-gain": ({}, {"a": 0.3, "b": 0.1}, {}),
    "shipped": ({"tags": {"team": "web"}}, B_WINS, {"winner": "b", "status": "closed"}),
    "overruled": ({}, B_WINS, {"winner": "a"}),
    "ended": ({"end": {"after": "4d"}}, B_WINS, {}),
    "paused": ({}, LEVEL, {"status": "paused"}),
    "closed": ({}, LEVEL, {"status": "closed"}),
    "archived": ({}, B_WINS, {"winner": "b", "status": "archived"}),
    "lost": ({}, B_WINS, {}),
}


@pytest.fixture(scope="module")
def decided(service, shared_store):
    tell_stories(service, shared_store)


def tell_stories(service, store):
    def create(name, **keys):
        service.edit("PUT", name, experiment(policy="fixed", **keys)).raise_for_status()

    visit(service, "button", users(4000), {"a": 0.1, "b": 0.2})
    visit(service, "numbered", users(900), {"000": 0.1, "007": 0.3})
    for name, (keys, rates, change) in STORIES.items():
        create(name, **keys)
        for day in range(3):
            visit(service, name, users(300, f"day{day}-"), rates)
            pass_time(store, name, DAY)
        # Any change opens a period, which then lasts for the two days that are still to pass.
        service.edit("PATCH", name, change | {"description": "Changed"}).raise_for_status()
    store.client.hset(prefix_of(store, "lost") + "head", "writes", 0)

    create("lopsided")
    looks = service.assign_all("lopsided", users(1500), enroll=False)
    kept = [user for n, user in enumerate(looks) if looks[user]["arm"] == "b" or n % 2]
    visit(service, "lopsided", kept, B_WINS)

    create("leaky", segments=["keen"])
    looks = service.assign_all("leaky", users(1000), enroll=False)
    visit(service, "leaky", [u for u in looks if looks[u]["arm"] == "b"], {}, segments=["keen"])
    service.assign_all("leaky", users(1000))

    create("burst")
    visit(service, "burst", users(3000), LEVEL)
    pass_time(store, "burst", HOUR)
    visit(service, "burst", users(600, "made-up"), {"b": 1})

    create("guarded", arms=["a", "b", "c"], metrics=["click", CHURN, REVENUE])
    answers = visit(service, "guarded", users(1800), LEVEL | {"c": 0.1})
    on = {arm: [user for user in answers if answers[user]["arm"] == arm] for arm in "abc"}
    service.reward_all("guarded", on["a"][:50] + on["b"][:250] + on["c"][:50], metric="churn")
    for buyer in on["a"][:2] + on["c"][:3]:
        service.reward("guarded", buyer, metric="revenue", value=0.126, event_id=buyer)
    service.reward("guarded", "stranger", metric="click")

    for name in ("button", "numbered", "lopsided", "burst", "guarded", *STORIES):
        pass_time(store, name, 2 * DAY)
        service.report(name)
    eventually(lambda: service.report("ended")["winner"])
    pass_time(store, "ended", DAY)
    eventually(lambda: service.arms("guarded", "stopped")["b"])


@pytest.fixture(scope="module")
def phone(browser):
    """A small, dark screen that its tests share, as someone who goes from page to page would."""
    with browser.new_context(viewport={"width": 390, "height": 800}, color_scheme="dark") as it:
        page, errors = it.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def open_experiment(page, service, name, role="analyst"):
    open_dashboard(page, service, f"experiment={name}", role)
    expect(page.locator("h1")).to_contain_text(name)


def open_dashboard(page, service, route="", role="analyst"):
    page.goto(f"{service.url}/#token={TOKENS[role]}&{route}")


def column(page, heading):
    headings = page.locator(".arms th").all_text_contents()
    return page.locator(f".arms td:nth-child({headings.index(heading) + 1})")


def point_at_traffic(page, share_of_width):
    chart = page.get_by_role("img", name="traffic")
    chart.hover(position={"x": share_of_width * chart.bounding_box()["width"], "y": 60})
    return page.locator(".tip:visible")


def test_it_asks_for_the_token_and_forgets_it_on_signing_out(page, service, decided):
    page.goto(service.url)
    for token, shown in (("wrong", "That token is wrong."), (TOKENS["analyst"], "Ship b")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(shown)
    page.get_by_text("Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert TOKENS["analyst"] not in page.evaluate("JSON.stringify(sessionStorage)")


def test_the_list_puts_what_needs_attention_first_and_asks_for_no_report(page, service, decided):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 390, "height": 500})
    open_dashboard(page, service)
    groups = {
        "Alarms": ["burst", "lopsided", "lost"],
        "Needs attention": ["button", "no-gain", "numbered", "to-ship", "won"],
        "Running": ["fresh", "guarded", "leaky", "waiting", "wide"],
        "On hold": ["closed", "paused"],
        "Finished": ["ended", "overruled", "shipped"],
        "Archived": ["archived"],
    }
    in_order = [text for title, names in groups.items() for text in (title, *names)]
    expect(page.locator(".group h2, .rows strong")).to_have_text(in_order)
    assert not [url for url in asked if "report" in url]

    page.get_by_role("link", name="archived").click()
    expect(page.locator(".advice")).to_be_in_viewport()
    page.go_back()
    page.get_by_label("Filter").fill("Winner  butt")
    expect(page.locator(".rows strong")).to_have_text(["button"])
    page.get_by_role("link", name="button").click()
    expect(page.locator(".advice")).to_be_visible()
    page.go_back()
    expect(page.locator(".rows strong")).to_have_text(["button"])


@pytest.mark.parametrize(
    ("name", "advice", "traffic", "latest_traffic"),
    [
        ("waiting", "Keep it running.*nothing is proven yet", "50.0% 50.0%", "a50.0%b50.0%"),
        ("won", 'Ship b.*b beats the control.*{"winner":"b"}', "50.0% 50.0%", "a50.0%b50.0%"),
        ("no-gain", 'Keep the control, a.*{"winner":"a"}', "50.0% 50.0%", "a50.0%b50.0%"),
        ("shipped", 'b is shipped.*Everyone sees b.*"archived"', "0.0% 100.0%", "b100.0%"),
        ("overruled", "a, is kept, though b is recommended", "100.0% 0.0%", "a100.0%"),
        ("ended", "Endedb is shipped.*planned end.*Everyone sees b", "0.0% 100.0%", "b100.0%"),
        ("paused", 'Everyone sees the control, a.*"running"', "100.0% 0.0%", "a100.0%"),
        ("closed", "Its units keep their arms", "none none", "No units entered"),
        ("archived", "assigns nobody, and had shipped b", "none none", "No units entered"),
    ],
)
def test_each_state_says_what_is_true_of_it(
    phone, service, decided, name, advice, traffic, latest_traffic
):
    open_experiment(phone, service, name)
    expect(phone.locator(".advice")).to_contain_text(re.compile(advice, re.DOTALL))
    expect(column(phone, "Traffic")).to_have_text(traffic.split())
    expect(point_at_traffic(phone, 0.2)).to_contain_text("a50.0%b50.0%")
    expect(point_at_traffic(phone, 0.9)).to_contain_text(latest_traffic)
    text = phone.locator("main").inner_text()
    assert ("more units" in text) == (name == "waiting")
    assert not re.search("undefined|null|NaN|false", text)
    assert phone.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize(
    ("name", "cause", "check"),
    [
        ("lopsided", "do not match their weights", "Sample ratio"),
        ("burst", "rests on a burst", "Bursts"),
        ("lost", "Redis lost.*DELETE.*data-loss[?]experiment=lost", "Stored data"),
    ],
)
def test_an_alarm_comes_first_and_no_figure_is_green(phone, service, decided, name, cause, check):
    assert service.arms(name, "lift")["b"]["low"] > 0
    open_experiment(phone, service, name)
    expect(phone.locator(".advice.bad")).to_contain_text(re.compile(cause, re.DOTALL))
    expect(column(phone, "Lift").last).to_contain_text("not comparable")
    expect(phone.locator("main .good, .notice")).to_have_count(0)
    expect(phone.locator(".checks .alarm strong")).to_have_text(check)
    expect(phone.locator(".events")).to_contain_text(f"{name}: ")


def test_the_end_has_its_time(phone, service, decided):
    open_experiment(phone, service, "waiting")
    expect(phone.locator(".stats")).to_contain_text("Endsin 9 days")
    open_experiment(phone, service, "ended")
    expect(phone.locator(".stats")).to_contain_text(re.compile(r"Ended\d+ \w+ ago"))
    expect(phone.locator(".events li").first).to_contain_text("ended has ended and ships b")


def test_an_alarm_in_one_segment_is_shown_in_that_view(phone, service, decided):
    open_dashboard(phone, service, "experiment=leaky&segment=keen")
    expect(phone.locator(".notice.bad")).to_contain_text("the segment depends on the arm")
    expect(phone.locator(".advice")).to_contain_text("Keep it running")


def test_impact_names_the_group_without_the_tag(phone, service, decided):
    open_dashboard(phone, service, "page=impact&by=team")
    expect(phone.get_by_role("heading", name="conversion · web")).to_be_visible()
    expect(phone.get_by_role("heading", name="conversion · no team")).to_be_visible()


def test_a_guardrail_shows_with_its_metric_its_stopped_arm_and_its_event(phone, service, decided):
    open_experiment(phone, service, "guarded")
    expect(phone.locator(".notice")).to_contain_text(re.compile("Stopped: b.*churn.*of 10%"))
    expect(column(phone, "Arm").nth(1)).to_have_text("bstopped")
    expect(column(phone, "Traffic")).to_have_text(["50.0%", "0.0%", "50.0%"])
    _, b, c = phone.locator("section", has_text="Other metrics").locator("tbody tr").all()
    expect(b).to_contain_text("past the guardrail")
    expect(c).to_contain_text(re.compile("harm not ruled out.*too few to tell"))
    expect(phone.locator(".events .pill")).to_have_text(["Arm stopped"])
    expect(phone.locator(".checks")).to_contain_text("1 named a unit that is not enrolled")
    phone.get_by_role("link", name="higher is better").click()
    expect(phone.locator(".arms td:last-child")).to_have_text(["0.252", "0", "0.378"])


def test_a_merged_row_of_the_history_is_called_an_average(page, service, decided):
    history = service.get("/experiments/won/history")
    history["periods"] = [period | {"merged": 7} for period in history["periods"]]
    page.route("**/history*", lambda route: route.fulfill(json=history))
    open_dashboard(page, service, "experiment=won")
    expect(point_at_traffic(page, 0.2)).to_contain_text("The average of 7 periods, from")


def test_the_line_and_the_request_that_it_gives_ship_the_arm(page, service, decided):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def copy_from(name, role):
        open_experiment(page, service, name, role)
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        return page.evaluate("navigator.clipboard.readText()")

    assert yaml.safe_load(copy_from("numbered", "analyst")) == {"winner": "007"}
    environment = clean_environment(BANDITD_EDITOR_TOKEN=TOKENS["editor"], no_proxy="*")
    subprocess.run(copy_from("to-ship", "editor"), shell=True, env=environment, check=True)
    assert service.assign("to-ship", "newcomer")["status"] == "winner"


def test_an_experiment_shows_its_report_and_hostile_text_stays_text(page, service, decided):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    open_dashboard(page, service, "experiment=button")
    expect(page.locator(".chart svg")).to_have_count(3)
    expect(page.locator("tbody tr").nth(1)).to_contain_text(
        re.compile(r"<img.*\+\d+\.\d%.*20\.0.%")
    )
    expect(page.get_by_text(HOSTILE)).to_have_count(3)
    expect(page.locator("td .good")).to_have_count(1)
    assert (page.evaluate("window.hacked"), complaints) == (None, [])
    assert TOKENS["analyst"] not in page.url
    assert "default-src 'none'" in service.http.get("/").headers["content-security-policy"]


def test_charts_tell_their_values_to_the_pointer_and_follow_the_window(page, service, decided):
    open_dashboard(page, service, "experiment=button")
    tip = page.locator(".tip:visible")
    for name, values in (
        ("likely rates", r"above 1\d\.\d\d%b>99\.9%a<0\.1%"),
        ("lift", r"^\+\d+\.\d% to \+\d+\.\d%b\+\d+\.\d%$"),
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
    def download(button):
        with page.expect_download() as started:
            page.get_by_text(button).click()
        return started.value.suggested_filename, Path(started.value.path()).read_text()

    open_dashboard(page, service, "experiment=button")
    baseline = page.get_by_label("Baseline", exact=True)
    baseline.focus()
    baseline.select_option("b")
    expect(page.locator("tbody tr").first).to_contain_text("\N{MINUS SIGN}50.")
    expect(baseline).to_be_focused()
    name, content = download("Report CSV")
    assert (name, ",-0.5" in content) == ("button-vs-b-report.csv", True)
    name, content = download("Units CSV")
    assert (name, len(content.splitlines())) == ("button-units.csv", 4001)
    page.get_by_label("Metric", exact=True).select_option("signup")
    expect(page.locator(".arms")).to_contain_text("exploratory")
    page.get_by_label("Segment", exact=True).select_option("keen")
    expect(page.locator(".verdict")).to_contain_text("No units have entered yet.")
    expect(page.locator(".advice")).to_contain_text("Ship b")


def test_twenty_long_names_fit_a_phone_and_a_refresh_disturbs_nothing(page, service):
    page.set_viewport_size({"width": 360, "height": 700})
    open_dashboard(page, service, "experiment=wide")
    expect(page.locator(".stat dd").first).to_have_text("0")
    sort = page.get_by_role("button", name=re.compile("^Units( .)?$"))
    sort.click()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.stat dt'))")
    service.assign_all("wide", users(1234))
    service.reward_all("wide", users(300))
    expect(page.locator(".stat dd").first).to_have_text("1,234")
    units = sorted(service.arms("wide", "units").values(), reverse=True)
    expect(column(page, "Units")).to_have_text([*map(str, units)])
    expect(sort).to_be_focused()
    assert page.evaluate("String(getSelection())") == "Units (users)"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_frozen_service_is_noticed_and_the_figures_age(page, service, decided):
    page.clock.install()
    open_dashboard(page, service, "experiment=fresh")
    expect(page.locator("#updated")).to_contain_text("Updated at")
    page.route("**/report*", lambda never_answered: None)
    with page.expect_request("**/report*"):
        page.clock.fast_forward(30_000)
    page.clock.fast_forward(5_000)
    expect(page.locator("#trouble")).to_contain_text(re.compile(r"slow.*, \d\d seconds ago"))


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
    expect(page.locator("#trouble")).to_contain_text("not answering. These figures were")
    service.serve()
    expect(page.locator("#trouble")).to_be_hidden()

    store.stop()
    eventually(lambda: not service.get("/readyz")["redis"]["well"])
    open_dashboard(page, service)
    expect(page.locator("#trouble")).to_contain_text(re.compile("Redis is not.*last known"))
    page.get_by_role("link", name="button").click()
    expect(page.locator("main")).to_have_text("Redis is not available.")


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
    expect(page.locator(".advice")).to_contain_text("Ship free-shipping", timeout=90_000)
    assert demo.stop() == 0
    assert not (tmp_path / ".banditd").exists()
