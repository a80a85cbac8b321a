"""The report agrees with what each visitor was shown. tests/web has the client's plain uses."""

from uuid import uuid4

import pytest

from harness.servers import eventually

from .tabs import HASTY

BLOCK_FOR = "const block = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); };"
AGE_WHAT_IS_KEPT = """seconds => {
    for (const [key, value] of Object.entries(localStorage)) {
        const kept = JSON.parse(value);
        if (kept.at) localStorage[key] = JSON.stringify({ ...kept, at: kept.at - 1000 * seconds });
    }
}"""
WWW, CHECKOUT = "www.shop.localhost", "checkout.shop.localhost"


@pytest.fixture
def account():
    return str(uuid4())


def webhook(service, account, value):
    return service.reward(None, account, metric="revenue", value=value, event_id=value)


@pytest.mark.parametrize("fault", ["down", "slow request", "slow answer"])
def test_whoever_was_shown_the_default_is_not_counted_and_keeps_seeing_it(
    tab, network, counts, account, fault
):
    network.fail(fault)
    assert tab.open(timeout=HASTY).sees() == ("fallback", "default")
    assert tab.buy(5)["status"] == "queued"
    network.heal()
    assert tab.open().sees() == ("fallback", "default")
    tab.flush()
    tab.login(account)
    assert tab.open().sees() == ("fallback", "default")
    assert tab.buy(7)["status"] == "unassigned"
    assert counts() == []


def test_whoever_was_shown_their_own_arm_again_stays_counted(tab, network, counts):
    arm, _ = tab.open().sees()
    network.fail("slow answer")
    assert tab.open(timeout=HASTY).sees() == (arm, "remembered")
    network.heal()
    tab.open().buy(5)
    assert (counts(), network.sent("withdraw")) == ([(arm, 5)], [])


def test_a_withdrawal_reaches_back_to_a_page_that_was_left_before_its_answer(tab, network, counts):
    network.fail("slow answer")
    tab.open().run("void banditd.assign('button', 'fallback')")
    eventually(counts)
    tab.run(
        """const state = JSON.parse(localStorage.banditd_arms);
        state.asked.button -= 3600_000;
        localStorage.banditd_arms = JSON.stringify(state)"""
    )
    tab.open(timeout=HASTY).assign()
    eventually(lambda: not counts())
    assert network.sent("withdraw")[0]["asked_ago"] > 3600


@pytest.mark.parametrize("start", ["block(1100)", "setTimeout(block, 0, 1100)"])
def test_the_pages_own_script_does_not_use_up_the_timeout(tab, network, start):
    network.fail("slow answer")
    tab.open(timeout=1000).run(
        f"() => {{ {BLOCK_FOR} shown = banditd.assign('button', 'fallback'); {start} }}"
    )
    tab.run("new Promise(setTimeout)")
    network.heal()
    assert tab.run("shown")["status"] == "new"


def test_a_new_session_is_not_shown_the_last_ones_arm(tab, network, counts):
    arm, _ = tab.open().sees("visit")
    tab.page.context.clear_cookies(name="banditd_session")
    network.fail("slow answer", only="assign")
    assert tab.open(timeout=HASTY).sees("visit") == ("fallback", "default")
    network.heal()
    tab.flush()
    assert counts("visit") == [(arm, 0)]


def test_a_request_whose_answer_came_too_late_is_withdrawn(tab, network, counts):
    network.fail("slow answer", only="assign")
    assert tab.open(timeout=HASTY).sees("ranking") == ("fallback", "default")
    eventually(lambda: counts("ranking"))
    network.heal()
    eventually(lambda: not counts("ranking"))


def test_a_buyer_in_an_outage_counts_as_a_buyer_however_long_it_lasts(tab, counts, redis_is_away):
    with redis_is_away():
        arm, status = tab.open().sees()
        assert (status, tab.sees("ranking")[1]) == ("degraded", "degraded")
        assert tab.buy(5)["status"] == "queued"
        tab.page.goto(tab.page.url)
        tab.run(AGE_WHAT_IS_KEPT, 3600)
    tab.open().flush()
    assert (counts(), counts("ranking")) == ([(arm, 5)], [])


def test_a_degraded_arm_that_the_service_would_not_store_is_withdrawn(
    tab, service, change, counts, redis_is_away
):
    def pin(arm):
        change(arms=[{"name": name, "share": float(name == arm)} for name in "ab"])
        eventually(lambda: service.assign("changing", "look", enroll=False)["arm"] == arm)

    pin("b")
    with redis_is_away():
        assert tab.open().sees("changing") == ("b", "degraded")
        tab.buy(5)
        tab.page.goto(tab.page.url)
    pin("a")
    tab.open().flush()
    tab.flush()
    assert (tab.sees("changing"), counts("changing")) == (("b", "remembered"), [])


@pytest.mark.parametrize("enrolled", [True, False])
def test_a_winner_reaches_a_visitor_whose_answers_are_always_late(
    tab, network, change, counts, enrolled
):
    arm = tab.open().sees("changing")[0] if enrolled else "fallback"
    winner = "b" if arm == "a" else "a"
    change(winner=winner)
    network.fail("slow answer", only="assign", delay=0.15)
    assert tab.open(timeout=HASTY).sees("changing")[0] == arm
    eventually(lambda: tab.sees("changing") == (winner, "remembered"))
    tab.flush()
    assert counts("changing") == [(arm, 0)] * enrolled


def test_a_kept_reward_does_not_count_for_an_experiment_that_they_entered_later(
    tab, network, counts
):
    network.fail("down", only="reward")
    tab.open().buy(5)
    tab.run(AGE_WHAT_IS_KEPT, 3600)
    arm, _ = tab.sees()
    network.heal()
    tab.flush()
    assert counts() == [(arm, 0)]


@pytest.mark.parametrize(("slow", "named"), [("banner", None), ("button", "button")])
def test_a_reward_does_not_wait_behind_an_assign(tab, network, counts, slow, named):
    arm, _ = tab.open().sees()
    network.fail("slow request", only="assign")
    tab.open().run("name => void banditd.assign(name, 'fallback')", slow)
    tab.buy_and_leave(5, experiment=named)
    eventually(lambda: counts() == [(arm, 5)])


def test_a_request_is_rewarded_before_its_answer_and_after_a_look(tab, counts):
    tab.open().assign("ranking")
    tab.assign("ranking", enroll=False)
    tab.buy(5, experiment="ranking")
    tab.open().run("""Promise.all([
        banditd.assign('ranking', 'fallback'),
        banditd.reward('revenue', { experiment: 'ranking', value: 7 }),
    ])""")
    assert sorted(value for _, value in counts("ranking")) == [5, 7]


def test_a_single_page_retries_its_login_and_reward(tab, network, service, counts, account):
    arm, _ = tab.open().sees()
    network.fail("down")
    tab.buy(5)
    tab.login(account)
    network.heal()
    eventually(lambda: counts() == [(arm, 5)])
    assert webhook(service, account, 2)["status"] == "recorded"


def test_a_withdrawal_that_never_gets_through_holds_up_no_other_call(tab, network, counts):
    arm, _ = tab.open().sees()
    network.fail("down")
    tab.assign("banner")
    tab.buy(5)
    network.fail("bad gateway", only="withdraw")
    assert tab.run("banditd.flush()") is False
    assert counts() == [(arm, 5)]


def test_nothing_overtakes_the_replay_of_someone_who_has_logged_out(
    tab, network, counts, redis_is_away
):
    with redis_is_away():
        arm, _ = tab.open().sees()
        tab.buy(5)
        tab.run("banditd.logout()")
        network.fail("down", only="assign")
    assert tab.run("banditd.flush()") is False
    network.heal()
    tab.flush()
    assert counts() == [(arm, 5)]


def test_a_login_that_redis_refused_is_made_again(tab, service, redis_is_away, account):
    tab.open().assign()
    with redis_is_away():
        tab.login(account)
    tab.open().flush()
    assert webhook(service, account, 2)["status"] == "recorded"


def test_nothing_hangs_on_a_frozen_service(tab, network, account):
    tab.open().assign()
    network.fail("slow request")
    tab.open(timeout=HASTY).login(account)
    assert tab.buy(5)["status"] == "queued"
    assert network.in_flight


def test_a_login_lasts_beyond_its_page(tab, service, counts, account):
    tab.open().login(account)
    arm, _ = tab.open().sees()
    webhook(service, account, 5)
    assert tab.open(userId=account).sees() == (arm, "returning")
    assert counts() == [(arm, 5)]


@pytest.mark.parametrize("pause", ["", "await new Promise(setTimeout);"])
def test_a_login_between_two_assigns_gives_one_unit(tab, network, service, counts, account, pause):
    network.fail("slow request", delay=0.05)
    first, _, second = tab.open().run(f"""async () => {{
        const calls = [banditd.assign('button', 'x'), banditd.login('{account}')];
        {pause}
        return Promise.all([...calls, banditd.assign('button', 'x')]);
    }}""")
    tab.flush()
    webhook(service, account, 5)
    assert counts() == [(first["arm"], 5)] == [(second["arm"], 5)]


def test_a_tab_left_open_after_a_logout_is_the_next_persons(tab, counts, account):
    first, _ = tab.open(userId=account).sees()
    other = tab.another().open()
    other.run("banditd.logout()")
    assert tab.buy(3, experiment="button")["status"] == "unassigned"
    second, status = other.sees()
    tab.buy(5, experiment="button")
    assert (status, counts()) == ("new", sorted([(first, 0), (second, 5)]))


def test_a_lost_id_is_no_login(tab, account):
    arm, _ = tab.open(userId=account).sees()
    lost = ["undefined", "NULL", "None", " ", "00000000-0000-0000-0000-000000000000"]
    tab.run("lost => [...lost, null, NaN, false, {}].forEach(banditd.login)", lost)
    assert tab.sees() == (arm, "returning")


def test_a_forced_arm_lasts_until_it_is_cleared_and_nothing_is_counted(tab, counts):
    tab.open("?banditd.button=b")
    for later in (tab.open(), tab.another().open()):
        assert (later.sees(), later.sees("banner")[1]) == (("b", "forced"), "preview")
        later.buy(5)
    assert tab.open("?banditd.button=typo").sees() == ("fallback", "default")
    assert counts() + counts("banner") == []
    assert tab.open("?banditd.button=").sees()[1] == "new"


def test_no_cookie_is_set_before_the_first_call(tab):
    assert tab.open().page.context.cookies() == []


@pytest.mark.parametrize(
    ("cookie", "options"),
    [(f"3f2a{uuid4()}", {}), (f"3b00%2F{uuid4()}", {}), ("1-2-3-4", {"serverSetsCookie": True})],
    ids=["uuid", "encoded", "echoed"],
)
def test_a_servers_cookie_is_read_whole_and_never_written(tab, network, cookie, options):
    network.page_headers = {"Set-Cookie": f"banditd_id={cookie}; Path=/"}
    tab.open(**options).assign()
    assert network.sent("assign")[0]["user_id"] == cookie.replace("%2F", "/")
    (kept,) = [each for each in tab.page.context.cookies() if each["name"] == "banditd_id"]
    assert kept["expires"] == -1  # as the server left it


def test_a_server_that_changes_the_cookie_ends_the_login(tab, network, account):
    tab.open(userId=account).assign()
    network.page_headers = {"Set-Cookie": f"banditd_id={uuid4()}; Path=/"}
    assert tab.open().sees()[1] == "new"


def test_subdomains_share_the_visitor_the_login_and_the_logout(tab, service, counts, account):
    shared = {"cookieDomain": "shop.localhost"}
    arm, _ = tab.open(host=WWW).sees()  # from before the option was set
    assert tab.open(host=WWW, **shared).sees() == (arm, "returning")
    tab.open(host=CHECKOUT, **shared).login(account)
    webhook(service, account, 5)
    banner, _ = tab.open(host=WWW, **shared).sees("banner")
    webhook(service, account, 2)
    assert (counts(), counts("banner")) == ([(arm, 7)], [(banner, 2)])
    tab.open(host=CHECKOUT, **shared).run("banditd.logout()")
    assert tab.open(host=WWW, **shared).sees()[1] == "new"


def test_a_cookie_domain_of_another_site_falls_back_to_this_host(tab):
    statuses = [tab.open(cookieDomain="shop.localhost").sees()[1] for _ in range(2)]
    assert statuses == ["new", "returning"]


def test_the_released_client_works_with_this_service(tab, service, counts, account):
    arm, status = tab.open(script="/released.js").sees()
    request, _ = tab.sees("ranking")
    tab.buy(5)
    tab.login(account)
    webhook(service, account, 2)
    tab.buy(1, experiment="ranking")
    assert tab.open(script="/released.js", userId=account).sees() == (arm, "returning")
    assert (status, counts(), counts("ranking")) == ("new", [(arm, 7)], [(request, 1)])


def test_what_the_released_client_left_in_a_browser_is_taken_over(
    tab, network, service, counts, account
):
    arm, _ = tab.open(script="/released.js").sees()
    network.fail("down")
    tab.buy(5)
    tab.login(account)
    assert tab.open().sees() == (arm, "remembered")
    network.heal()
    tab.open(userId=account).flush()
    webhook(service, account, 2)
    assert (counts(), network.sent("withdraw")) == ([(arm, 7)], [])
    assert tab.open(script="/released.js").sees() == (arm, "returning")
