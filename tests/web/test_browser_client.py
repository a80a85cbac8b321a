import gzip
import signal
import threading
from copy import copy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.builders import REVENUE, experiment
from harness.servers import eventually

ORDERS = REVENUE | {"source": "any"}
EXPERIMENTS = {
    "button": experiment(
        arms=["a", {"name": "b", "payload": {"colour": "green"}}], metrics=["click", ORDERS]
    ),
    "banner": experiment(metrics=["click", ORDERS]),
    "visit": experiment(unit="session"),
    "ranking": experiment(unit="request", metrics=["open"]),
}
BLOCK_STORAGE = """
    const blocked = { get() { throw new DOMException("", "SecurityError") }, set() {} };
    Object.defineProperty(window, "localStorage", blocked);
    Object.defineProperty(document, "cookie", blocked);
"""


class Shop:
    """A site on another origin, whose pages import the client."""

    def __init__(self, stack, serve, page):
        shop = self

        class Pages(BaseHTTPRequestHandler):
            def do_GET(self):
                is_script = self.path == "/client.js"
                self.send_response(200)
                self.send_header("Content-Type", "text/javascript" if is_script else "text/html")
                self.send_header("Referrer-Policy", shop.referrer_policy)
                self.end_headers()
                self.wfile.write(shop.script if is_script else b'<a href="/thanks">Buy</a>')

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Pages))
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.shutdown)
        self.url, self.page = f"http://localhost:{server.server_port}", page
        self.referrer_policy = "strict-origin-when-cross-origin"
        self.service = serve(EXPERIMENTS, environment={"BANDITD_CORS_ORIGINS": self.url})
        self.script = self.service.http.get("/client.js").content

    def open(self, query="", bundled=False, **options):
        """`bundled` takes the client from the shop itself, as a bundler would."""
        self.page.goto(f"{self.url}/{query}")
        source = "/client.js" if bundled else f"{self.service.url}/client.js"
        options = {"timeout": 20_000, **({"url": self.service.url} if bundled else {}), **options}
        self.run(
            "async ([url, given]) => { banditd = (await import(url)).createClient(given) }",
            [source, options],
        )

    def run(self, script, *arguments):
        return self.page.evaluate(script, *arguments)

    def assign(self, name="button"):
        return self.run("name => banditd.assign(name, 'fallback')", name)

    def total(self, name="button", **view):
        return sum(self.service.arms(name, "total", **view).values())


@pytest.fixture
def shop(stack, serve, page):
    return Shop(stack, serve, page)


def test_the_client_is_small_and_has_its_types(shop):
    assert len(gzip.compress(shop.script, 6)) <= 5000
    assert "export function createClient" in shop.service.http.get("/client.d.ts").text


@pytest.mark.parametrize("policy", ["strict-origin-when-cross-origin", "no-referrer"])
def test_a_visitor_keeps_their_arm_and_a_reward_survives_leaving(shop, policy):
    shop.referrer_policy = policy
    shop.open()
    first = shop.assign()
    assert first["status"] == "new"
    shop.open()
    assert shop.assign() == first | {"status": "returning"}

    shop.run("document.links[0].onclick = () => void banditd.reward('revenue', { value: 7 }); 0")
    shop.page.click("a")
    shop.page.wait_for_url("**/thanks")
    eventually(lambda: shop.total(metric="revenue"))
    shop.open()  # which sends it again if the answer was never seen
    shop.page.wait_for_function("!Object.keys(localStorage).join().includes('reward')")
    assert (shop.total(metric="revenue"), shop.service.report("button")["units"]) == (7, 1)


def test_a_page_makes_one_request_with_no_preflight(shop):
    shop.open()
    answers = shop.run("Promise.all(['button', 'banner', 'nope'].map(n => banditd.assign(n, 'x')))")
    assert [answer["status"] for answer in answers] == ["new", "new", "default"]
    assert (
        'requests_total{route="/assign/batch",status="200"} 1.0'
        in shop.service.admin("GET", "/metrics").text
    )


def test_without_the_service_the_page_goes_on_and_the_reward_arrives_later(shop):
    shop.open()
    arm = shop.assign()["arm"]
    shop.service.stop()
    shop.open(bundled=True, timeout=600_000)  # so it cannot have waited
    assert [(a["arm"], a["status"]) for a in (shop.assign(), shop.assign("banner"))] == [
        (arm, "remembered"),
        ("fallback", "default"),
    ]
    shop.run("banditd.reward('click')")
    shop.page.goto(shop.url)  # or that page's own retry could come first
    shop.service.serve()
    assert shop.total() == 0
    shop.open()
    eventually(lambda: shop.total() == 1)


def test_a_frozen_service_costs_only_the_timeout(shop):
    shop.open(timeout=100)
    shop.service.process.send_signal(signal.SIGSTOP)
    answer = shop.assign()
    shop.service.process.send_signal(signal.SIGCONT)
    assert answer["status"] == "default"


def test_it_works_with_cookies_and_storage_blocked(shop):
    shop.page.add_init_script(BLOCK_STORAGE)
    shop.open()
    assert [shop.assign()["status"] for _ in range(2)] == ["new", "returning"]
    shop.run("banditd.reward('click')")
    assert shop.total() == 1


def test_a_forced_arm_comes_from_the_address_and_counts_nothing(shop):
    shop.open("?banditd.button=b")
    answer = shop.assign()
    assert (answer["status"], answer["payload"]) == ("forced", {"colour": "green"})
    assert shop.service.report("button")["units"] == 0


def test_a_request_unit_is_rewarded_by_its_assignment(shop):
    shop.open()
    shop.assign("ranking")
    shop.run("banditd.reward('open', { experiment: 'ranking' })")
    assert shop.total("ranking") == 1


def test_logging_in_links_every_experiment_and_the_next_person_starts_afresh(shop):
    shop.open()
    arms = {name: shop.assign(name)["arm"] for name in ("button", "banner")}
    shop.open(userId="account-1")  # a page that shows neither
    eventually(
        lambda: shop.service.assign("banner", "account-1", enroll=False)["status"] == "returning"
    )
    webhook = shop.service.reward(None, "account-1", metric="revenue", value=3, event_id="o1")
    assert webhook == {"status": "recorded", "arms": arms}
    assert shop.assign()["status"] == "returning"

    shop.open(userId="account-2")
    assert shop.assign()["status"] == "new"
    assert shop.service.report("button")["units"] == 2


def test_two_tabs_are_one_visitor_and_a_login_links_what_either_saw(shop):
    shop.open()
    other_tab = copy(shop)
    other_tab.page = shop.page.context.new_page()
    other_tab.open()
    other_tab.assign("banner")
    assert [tab.assign()["status"] for tab in (shop, other_tab)] == ["new", "returning"]
    shop.run("banditd.login(undefined).then(() => banditd.login('account'))")
    assert len(shop.service.reward(None, "account", metric="click")["arms"]) == 2

    shop.run("banditd.logout()")
    assert other_tab.assign()["status"] == "new"


def test_neither_a_reward_nor_a_login_overtakes_its_assign(shop):
    shop.open()
    shop.run(
        "Promise.all([banditd.assign('button'), banditd.reward('click'), banditd.login('me')])"
    )
    assert shop.total() == 1
    assert shop.service.assign("button", "me")["status"] == "returning"


def test_a_session_ends_with_its_cookie(shop):
    shop.open()
    first = shop.assign("visit")
    shop.page.context.clear_cookies(name="banditd_session")
    assert shop.assign("visit")["assignment_id"] != first["assignment_id"]
